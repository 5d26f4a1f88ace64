# For "promtool test rules".  Each series has a value a minute.

rule_files:
  - ../../docs/prometheus/alerts.yml

tests:
  - name: a source that becomes unavailable, and is cured after an hour
    interval: 1m
    input_series:
      - series: sql_namecheck_source{col="ready", database="app", ns="default", table_name="users", column_name="name"}
        values: 1x4 0x59 1x9
      - series: sql_namecheck_source{col="unavailable", database="app", ns="default", table_name="users", column_name="name"}
        values: 0x4 1x59 0x9
    alert_rule_test:
      - {eval_time: 5m, alertname: NamecheckSourceUnavailable, exp_alerts: []}
      - eval_time: 6m
        alertname: NamecheckSourceUnavailable
        exp_alerts:
          - exp_labels: {severity: critical, col: unavailable, database: app, ns: default, table_name: users, column_name: name}
            exp_annotations:
              summary: users.name is unavailable
              description: In database app, namecheck_status.detail has the cause and the cure.
      - {eval_time: 60m, alertname: NamecheckFilterNotReady, exp_alerts: []}
      - {eval_time: 65m, alertname: NamecheckSourceUnavailable, exp_alerts: []}

  - name: a build of 20 minutes, and then one that never ends, beside an unavailable source
    interval: 1m
    input_series:
      - series: sql_namecheck_source{col="ready", database="app", ns="default", table_name="users", column_name="name"}
        values: 0x19 1x4 0x39
      - series: sql_namecheck_source{col="unavailable", database="app", ns="default", table_name="users", column_name="name"}
        values: 0x64
      - series: sql_namecheck_source{col="ready", database="app", ns="default", table_name="teams", column_name="name"}
        values: 0x64
      - series: sql_namecheck_source{col="unavailable", database="app", ns="default", table_name="teams", column_name="name"}
        values: 1x64
    alert_rule_test:
      - {eval_time: 19m, alertname: NamecheckFilterNotReady, exp_alerts: []}
      - {eval_time: 54m, alertname: NamecheckFilterNotReady, exp_alerts: []}
      - eval_time: 55m
        alertname: NamecheckFilterNotReady
        exp_alerts:
          - exp_labels: {severity: warning, col: ready, database: app, ns: default, table_name: users, column_name: name}
            exp_annotations:
              summary: users.name has had no ready filter for 30 minutes
              description: In database app, namecheck_status has the build's progress, or what is in its way.

  - name: an exporter whose query fails
    interval: 1m
    input_series:
      - series: sql_exporter_last_scrape_failed{sql_job="namecheck", query="namecheck_source", database="app"}
        values: 0x4 1x9
    alert_rule_test:
      - {eval_time: 9m, alertname: NamecheckMetricsStale, exp_alerts: []}
      - eval_time: 10m
        alertname: NamecheckMetricsStale
        exp_alerts:
          - exp_labels: {severity: warning, sql_job: namecheck, query: namecheck_source, database: app}
            exp_annotations:
              summary: sql_exporter cannot read namecheck_source in database app
