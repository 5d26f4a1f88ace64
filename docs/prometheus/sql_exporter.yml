# namecheck's metrics, for the sql_exporter that Debian packages as prometheus-sql-exporter.
#
# The metrics are sql_namecheck_checks and sql_namecheck_source, and their label
# "col" names one of the query's "values".  The exporter calls every metric a gauge,
# but rate() works on the counts.  A column that is no longer watched has no metrics,
# and so raises no alert.
#
# The label is "ns" because Kubernetes attaches a "namespace" of its own.

jobs:
  - name: namecheck
    interval: 15s
    connections:
      # libpq's variables, such as PGHOST and PGPASSWORD, give what this leaves out.
      - postgres://prometheus@/app?sslmode=disable
    queries:
      - name: namecheck_checks
        help: Exact checks that ended in this way
        allow_zero_rows: true
        labels: [ns, reason, decided_by]
        values: [checks]
        query: SELECT namespace AS ns, reason, decided_by, checks FROM namecheck_checks

      # With "lookalikes" a column has two rows, and the exporter would refuse a
      # second series with the same labels.
      - name: namecheck_source
        help: A watched column's filter; the label "col" says which figure
        allow_zero_rows: true
        labels: [ns, table_name, column_name]
        values: [ready, unavailable, names, capacity, bytes, estimated_fpr, checks, maybes]
        query: |
          SELECT namespace AS ns, table_name::text, column_name::text,
                 bool_and(state = 'ready')::int AS ready,
                 bool_or(state = 'unavailable')::int AS unavailable,
                 coalesce(max(names), 0) AS names,
                 coalesce(min(capacity), 0) AS capacity,
                 coalesce(sum(bytes), 0) AS bytes,
                 coalesce(max(estimated_fpr), 0) AS estimated_fpr,
                 sum(checks) AS checks,
                 sum(maybes) AS maybes
          FROM namecheck_status
          GROUP BY namespace, table_name, column_name
