# Alerts on the metrics of queries.yml, for Prometheus's rule_files.
#
# In both cases answers are still right, but every check goes to the index.

groups:
  - name: namecheck
    rules:
      # The minute lets a migration disable a trigger and watch again.
      - alert: NamecheckSourceUnavailable
        expr: namecheck_source_unavailable == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.table_name }}.{{ $labels.column_name }} is unavailable"
          description: "In database {{ $labels.datname }}, namecheck_status.detail has the cause and the cure."

      # Allow for the longest build of your tables.
      - alert: NamecheckFilterNotReady
        expr: namecheck_source_ready == 0 unless namecheck_source_unavailable == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.table_name }}.{{ $labels.column_name }} has had no ready filter for 30 minutes"
          description: "In database {{ $labels.datname }}, namecheck_status has the build's progress, or what is in its way."
