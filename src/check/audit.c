/*
 * audit.c
 *		namecheck_audit(): applying the current policy to the existing names.
 *
 * The tables are locked as by a SELECT, until the transaction ends, and read
 * with one snapshot.  We scan them directly, because no role could safely run a
 * query.  If the query ran as the caller, the planner would run the owner's
 * index expressions and constraints with the caller's rights.  If it ran as the
 * owner, forced row-level security would hide rows that the caller is entitled
 * to audit.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/xlog.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "funcapi.h"
#include "utils/rls.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(namecheck_audit);

typedef struct Audit
{
	NcNamespace *ns;
	Snapshot snapshot;
	NcPairSearch *pairs;
	ReturnSetInfo *result;
} Audit;

/* A constraint, and where its columns are in the table being read. */
typedef struct MappedConstraint
{
	NcConstraint *constraint;
	NcInputMap map;
} MappedConstraint;

/* The state for reading one source's names from one table or leaf partition. */
typedef struct Reader
{
	int source;			 /* position in the namespace's list of sources */
	NcInputMap map;		 /* where the key's columns are in this table */
	List *constraints;	 /* of MappedConstraint, ancestors' first */
	TupleTableSlot *row; /* the current row */
} Reader;

/* Raises an error unless the user may see all of a source's names. */
static void
require_readable(NcSource *source)
{
	Oid table = source->definition.table;

	nc_require_owner(table);
	if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "an audit would reveal rows of table %s that row-level security hides",
				 nc_relation_name(table)),
			 errhint(
				 "Use a role with BYPASSRLS, or ALTER TABLE ... NO FORCE ROW LEVEL SECURITY in a transaction that you roll back.")));
	nc_source_require_exact(source);
}

/* Locks a table and its partitions, and lists the ones that store rows. */
static List *
lock_leaves(Oid table)
{
	List *leaves = NIL;
	ListCell *cell;

	LockRelationOid(table, AccessShareLock);
	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(table);

	foreach(cell, find_all_inheritors(table, AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	}
	return leaves;
}

/*
 * Locks all of a namespace's tables, lists them in *tables, and returns the
 * namespace.  Privileges are checked before locking, so that a role without
 * them cannot block others.  They are checked again afterwards, since the
 * sources may have changed while we waited.
 */
static NcNamespace *
lock_namespace(const NameData *name, List **tables)
{
	List *locked = NIL;

	for (;;)
	{
		NcNamespace *ns = nc_namespace_latest(name);
		List *unlocked;
		ListCell *cell;

		nc_namespace_require_sources(ns);
		*tables = NIL;
		foreach(cell, ns->sources)
		{
			NcSource *source = lfirst(cell);

			require_readable(source);
			*tables = list_append_unique_oid(*tables, source->definition.table);
		}
		unlocked = list_difference_oid(*tables, locked);
		if (unlocked == NIL)
			return ns;
		foreach(cell, unlocked)
			lock_leaves(lfirst_oid(cell));
		locked = list_concat(locked, unlocked);
	}
}

/* Raises an error if this server cannot read a table's rows. */
static void
require_rows_here(Relation table)
{
	if (table->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot audit foreign table \"%s\"",
						RelationGetRelationName(table)),
				 errhint("Run the audit on the server that holds its rows.")));
	if (!RelationIsPermanent(table) && RecoveryInProgress())
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot audit unlogged table \"%s\" during recovery",
						RelationGetRelationName(table)),
				 errhint("Run the audit on the primary.")));
}

/* Returns a row's scope as a JSON object, or "" if the key has no scope. */
static const char *
scope_as_json(const NcKey *key, const NcValues *inputs)
{
	NcBuffer *json;

	if (key->nasked == 1)
		return "";
	json = nc_json_begin("{}");
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(key->inputs[i].type, &output, &is_varlena);
		nc_json_add_string(json, NameStr(key->inputs[i].name),
						   inputs->nulls[i] ? NULL :
											  OidOutputFunctionCall(
												  output, inputs->values[i]));
	}
	return json->bytes;
}

/* Emits a result row.  The column and any scope are added to "detail". */
static void
report(Audit *audit, NcAuditedName name, NcReason reason, NcBuffer *detail)
{
	const NcSource *source = list_nth(audit->ns->sources, name.source);
	Datum values[4];
	bool nulls[4] = {0};

	nc_json_add_string(detail, "column", NameStr(source->definition.column));
	if (name.scope[0] != '\0')
		nc_json_add(detail, "scope", name.scope);

	values[0] = ObjectIdGetDatum(source->definition.table);
	values[1] = CStringGetTextDatum(nc_string_of(name.name));
	values[2] = CStringGetTextDatum(nc_reason_name(reason));
	values[3] = nc_jsonb_datum(detail->bytes);
	tuplestore_putvalues(audit->result->setResult, audit->result->setDesc,
						 values, nulls);
}

/* Emits the result row for a name that looks like an earlier name. */
static void
report_pair(void *arg, NcAuditedName name, NcAuditedName earlier)
{
	Audit *audit = arg;
	const NcSource *other = list_nth(audit->ns->sources, earlier.source);
	Datum table = DirectFunctionCall1(
		regclassout, ObjectIdGetDatum(other->definition.table));
	NcBuffer *detail = nc_json_begin("{}");

	nc_json_add_string(detail, "other_name", nc_string_of(earlier.name));
	nc_json_add_string(detail, "other_table", DatumGetCString(table));
	nc_json_add_string(detail, "other_column",
					   NameStr(other->definition.column));
	report(audit, name, NC_TOO_SIMILAR, detail);
}

static void
map_inputs(const NcKey *key, Relation table, NcInputMap *map)
{
	if (!nc_key_map_inputs(key, table, map))
		elog(ERROR, "table \"%s\" lacks a column of its parent",
			 RelationGetRelationName(table));
}

/* Prepares to read one source's names from a table or leaf partition. */
static Reader *
make_reader(const Audit *audit, int position, Relation table)
{
	NcSource *source = list_nth(audit->ns->sources, position);
	Reader *reader = palloc0(sizeof(Reader));
	Oid oid = RelationGetRelid(table);
	List *constraints = NIL;
	ListCell *cell;

	reader->source = position;
	map_inputs(nc_audited_key(source), table, &reader->map);

	foreach(cell, lcons_oid(oid, get_partition_ancestors(oid)))
	{
		constraints = list_concat(
			nc_source_constraints(source, lfirst_oid(cell)), constraints);
		if (lfirst_oid(cell) == source->definition.table)
			break;
	}
	foreach(cell, constraints)
	{
		MappedConstraint *mapped = palloc(sizeof(MappedConstraint));

		mapped->constraint = lfirst(cell);
		map_inputs(mapped->constraint->key, table, &mapped->map);
		reader->constraints = lappend(reader->constraints, mapped);
	}
	return reader;
}

/*
 * Returns the name of a constraint that a Reader's current row violates, or
 * NULL. Even a validated constraint is evaluated, because a function that it
 * calls may have been replaced since.
 */
static const char *
violated_constraint(void *arg)
{
	Reader *reader = arg;
	ListCell *cell;

	foreach(cell, reader->constraints)
	{
		MappedConstraint *mapped = lfirst(cell);
		const char *violated;
		NcValues inputs;

		nc_key_read_slot(mapped->constraint->key, &mapped->map, reader->row,
						 &inputs);
		violated = nc_constraint_violated(mapped->constraint, &inputs);
		if (violated != NULL)
			return violated;
	}
	return NULL;
}

/*
 * Reports a row's name if it would be refused as a new name, and adds it to the
 * search for look-alikes.
 */
static void
audit_row(Audit *audit, Reader *reader, TupleTableSlot *row)
{
	NcSource *source = list_nth(audit->ns->sources, reader->source);
	const NcKey *key = nc_audited_key(source);
	NcAuditedName name = {reader->source};
	NcVerdict verdict;
	NcValues inputs;

	reader->row = row;
	nc_key_read_slot(key, &reader->map, row, &inputs);
	if (inputs.nulls[NC_NAME_INPUT])
		return;

	name.name = nc_column_name(&source->column, inputs.values[NC_NAME_INPUT]);
	name.scope = scope_as_json(key, &inputs);
	verdict = nc_judge_existing_name(audit->ns, source, name.name,
									 violated_constraint, reader);
	if (verdict.reason != NC_AVAILABLE)
	{
		NcBuffer *detail = nc_json_begin("{}");

		nc_json_add_string(detail, "message",
						   nc_verdict_message(&verdict, nc_language_setting));
		if (verdict.constraint != NULL)
			nc_json_add_string(detail, "constraint", verdict.constraint);
		report(audit, name, verdict.reason, detail);
	}
	nc_pairs_add(audit->pairs, &name, row, &inputs);
}

/* Scans one leaf of a watched table once, for all of that table's sources. */
static void
audit_leaf(Audit *audit, Oid watched, Oid leaf)
{
	Relation table = table_open(leaf, NoLock);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck audited row", ALLOCSET_DEFAULT_SIZES);
	List *readers = NIL;
	SysScanDesc scan;
	ListCell *cell;

	require_rows_here(table);
	foreach(cell, audit->ns->sources)
	{
		if (((NcSource *) lfirst(cell))->definition.table == watched)
			readers =
				lappend(readers,
						make_reader(audit, foreach_current_index(cell), table));
	}

	scan =
		systable_beginscan(table, InvalidOid, false, audit->snapshot, 0, NULL);
	while (HeapTupleIsValid(systable_getnext(scan)))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		foreach(cell, readers)
			audit_row(audit, lfirst(cell), scan->slot);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	systable_endscan(scan);
	MemoryContextDelete(scratch);
	table_close(table, NoLock);
}

/* Returns a namespace's refused names, and then its pairs of look-alikes. */
Datum
namecheck_audit(PG_FUNCTION_ARGS)
{
	Audit audit = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	NameData name;
	List *tables;
	ListCell *table;
	ListCell *leaf;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	name = nc_namespace_name(PG_GETARG_TEXT_PP(0));
	InitMaterializedSRF(fcinfo, 0);
	audit.ns = lock_namespace(&name, &tables);
	nc_cache_pin();

	/* A snapshot from before the locks would miss a rewritten table's rows. */
	audit.snapshot = RegisterSnapshot(GetLatestSnapshot());
	audit.pairs = nc_pairs_begin(audit.ns);
	foreach(table, tables)
	{
		foreach(leaf, lock_leaves(lfirst_oid(table)))
			audit_leaf(&audit, lfirst_oid(table), lfirst_oid(leaf));
	}
	UnregisterSnapshot(audit.snapshot);
	nc_pairs_report(audit.pairs, report_pair, &audit);
	nc_cache_unpin();
	return (Datum) 0;
}
