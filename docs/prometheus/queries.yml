# namecheck's metrics, for postgres_exporter's --extend.query-path.
#
# The label is "ns" because Kubernetes attaches a "namespace" of its own.

namecheck_checks:
  query: |
    SELECT current_database() AS datname, namespace AS ns, reason, decided_by,
           checks AS total
    FROM namecheck_checks
  metrics:
    - datname: {usage: LABEL}
    - ns: {usage: LABEL}
    - reason: {usage: LABEL}
    - decided_by: {usage: LABEL}
    - total: {usage: COUNTER, description: Exact checks that ended in this way}

# With "lookalikes" a column has two rows, and the exporter would refuse a
# second series with the same labels.
namecheck_source:
  query: |
    SELECT current_database() AS datname, namespace AS ns, table_name::text, column_name::text,
           bool_and(state = 'ready')::int AS ready,
           bool_or(state = 'unavailable')::int AS unavailable,
           coalesce(max(names), 0) AS names,
           coalesce(min(capacity), 0) AS capacity,
           coalesce(sum(bytes), 0) AS bytes,
           coalesce(max(estimated_fpr), 0) AS estimated_fpr,
           sum(checks) AS lookups_total,
           sum(maybes) AS maybes_total
    FROM namecheck_status
    GROUP BY namespace, table_name, column_name
  metrics:
    - datname: {usage: LABEL}
    - ns: {usage: LABEL}
    - table_name: {usage: LABEL}
    - column_name: {usage: LABEL}
    - ready: {usage: GAUGE, description: Whether the filter can call names free}
    - unavailable: {usage: GAUGE, description: Whether the source needs a person's attention}
    - names: {usage: GAUGE, description: Names in the filter}
    - capacity: {usage: GAUGE, description: Names that the filter was sized for}
    - bytes: {usage: GAUGE, description: Shared memory that the filter takes}
    - estimated_fpr: {usage: GAUGE, description: The expected false-positive rate}
    - lookups_total: {usage: COUNTER, description: Names that the filter was asked about}
    - maybes_total: {usage: COUNTER, description: Those that it could not call free}
