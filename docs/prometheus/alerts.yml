# Alerts on the metrics of sql_exporter.yml, for Prometheus's rule_files.
#
# In the first two cases answers are still right, but every check goes to the index.

groups:
  - name: namecheck
    rules:
      # The minute lets a migration disable a trigger and watch again.
      - alert: NamecheckSourceUnavailable
        expr: sql_namecheck_source{col="unavailable"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.table_name }}.{{ $labels.column_name }} is unavailable"
          description: "In database {{ $labels.database }}, namecheck_status.detail has the cause and the cure."

      # Allow for the longest build of your tables.
      - alert: NamecheckFilterNotReady
        expr: sql_namecheck_source{col="ready"} == 0 unless ignoring (col) sql_namecheck_source{col="unavailable"} == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.table_name }}.{{ $labels.column_name }} has had no ready filter for 30 minutes"
          description: "In database {{ $labels.database }}, namecheck_status has the build's progress, or what is in its way."

      # After a failed query the exporter repeats its last values, which would hide the alerts above.
      - alert: NamecheckMetricsStale
        expr: sql_exporter_last_scrape_failed{sql_job="namecheck"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "sql_exporter cannot read {{ $labels.query }} in database {{ $labels.database }}"
