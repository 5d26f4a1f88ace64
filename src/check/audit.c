/*
 * audit.c
 *		namecheck_audit(): the names that exist, held to today's policy.
 *
 * The tables are locked as by a SELECT, until the transaction ends, and read
 * with one snapshot.  We scan them ourselves, as the planner would run the
 * functions of their indexes and constraints with the caller's rights.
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
	NcPairs *pairs;
	ReturnSetInfo *result;
} Audit;

/* A constraint, and where its columns are in the table being read. */
typedef struct MappedConstraint
{
	NcConstraint *constraint;
	NcInputMap map;
} MappedConstraint;

/* One source's view of a table or partition that holds rows. */
typedef struct Leaf
{
	int place; /* of the source, in the namespace's list */
	NcSource *source;
	NcInputMap map;	   /* for its key */
	List *constraints; /* of MappedConstraint, from the source's table down */
} Leaf;

/* Raises an error unless the user may see all of a source's names here. */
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

/* Fetches a namespace, and raises an error unless the user may audit it. */
static NcNamespace *
open_namespace(const NameData *name)
{
	NcNamespace *ns;
	ListCell *cell;

	ns = nc_namespace_latest(name);
	nc_namespace_require_sources(ns);
	foreach(cell, ns->sources)
		require_readable(lfirst(cell));
	return ns;
}

/* Lists the tables of a namespace's sources, each once. */
static List *
tables_of(const NcNamespace *ns)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, ns->sources)
		tables = list_append_unique_oid(
			tables, ((NcSource *) lfirst(cell))->definition.table);
	return tables;
}

/* Locks a table and its partitions, and lists those that hold rows. */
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
 * Returns a namespace as it is with all its tables locked.  Rights are checked
 * before each lock, so that a stranger holds up nobody, and again after it.
 */
static NcNamespace *
lock_namespace(const NameData *name)
{
	List *locked = NIL;

	for (;;)
	{
		NcNamespace *ns = open_namespace(name);
		List *unlocked = list_difference_oid(tables_of(ns), locked);
		ListCell *cell;

		if (unlocked == NIL)
			return ns;
		foreach(cell, unlocked)
			lock_leaves(lfirst_oid(cell));
		locked = list_concat(locked, unlocked);
	}
}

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

static void
map_inputs(const NcKey *key, Relation table, NcInputMap *map)
{
	if (!nc_key_map_inputs(key, table, map))
		elog(ERROR, "table \"%s\" lacks a column of its parent",
			 RelationGetRelationName(table));
}

/* Prepares to read one source's names from one of the tables that hold them. */
static Leaf *
make_leaf(NcSource *source, int place, Relation table)
{
	Leaf *leaf = palloc0(sizeof(Leaf));
	Oid oid = RelationGetRelid(table);
	List *constraints = NIL;
	ListCell *cell;

	leaf->source = source;
	leaf->place = place;
	map_inputs(nc_audited_key(source), table, &leaf->map);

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
		leaf->constraints = lappend(leaf->constraints, mapped);
	}
	return leaf;
}

/*
 * Judges a row's name as if it were new.  Even a valid constraint is asked, as
 * a function of it may have been replaced since.
 */
static NcVerdict
judge_row(Audit *audit, Leaf *leaf, TupleTableSlot *row, NcName name)
{
	NcVerdict verdict =
		nc_judge_existing_name(audit->ns, leaf->source, name, NULL, NULL);
	ListCell *cell;

	foreach(cell,
			nc_verdict_reaches_constraints(&verdict) ? leaf->constraints : NIL)
	{
		MappedConstraint *mapped = lfirst(cell);
		const char *violated;
		NcValues inputs;

		nc_key_read_slot(mapped->constraint->key, &mapped->map, row, &inputs);
		violated = nc_constraint_violated(mapped->constraint, &inputs);
		if (violated != NULL)
			return (NcVerdict){NC_BAD_FORMAT, NC_BY_RULES,
							   .constraint = violated};
	}
	return verdict;
}

static void
audit_row(Audit *audit, Leaf *leaf, TupleTableSlot *row)
{
	const NcKey *key = nc_audited_key(leaf->source);
	NcStoredName stored = {leaf->source};
	NcVerdict verdict;
	NcValues inputs;

	nc_key_read_slot(key, &leaf->map, row, &inputs);
	if (inputs.nulls[NC_NAME_INPUT])
		return;

	stored.name =
		nc_column_name(&leaf->source->column, inputs.values[NC_NAME_INPUT]);
	verdict = judge_row(audit, leaf, row, stored.name);
	if (verdict.reason != NC_AVAILABLE)
	{
		stored.scope = nc_scope_as_json(key, &inputs);
		nc_report_refused(audit->result, &stored, &verdict);
	}
	nc_pairs_add(audit->pairs, leaf->place, stored.name, &inputs, row);
}

/* Reads a table once, for all the Leaf in a list. */
static void
scan_table(Audit *audit, Relation table, List *leaves)
{
	SysScanDesc scan =
		systable_beginscan(table, InvalidOid, false, audit->snapshot, 0, NULL);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck audited row", ALLOCSET_DEFAULT_SIZES);

	while (HeapTupleIsValid(systable_getnext(scan)))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		foreach(cell, leaves)
			audit_row(audit, lfirst(cell), scan->slot);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	systable_endscan(scan);
}

/* Audits one leaf of a watched table, for each of that table's sources. */
static void
audit_leaf(Audit *audit, Oid watched, Oid oid)
{
	Relation table = table_open(oid, NoLock);
	List *leaves = NIL;

	require_rows_here(table);
	for (int i = 0; i < list_length(audit->ns->sources); i++)
	{
		NcSource *source = list_nth(audit->ns->sources, i);

		if (source->definition.table == watched)
			leaves = lappend(leaves, make_leaf(source, i, table));
	}
	scan_table(audit, table, leaves);
	table_close(table, NoLock);
}

static void
audit_namespace(const NameData *name, ReturnSetInfo *result)
{
	Audit audit = {lock_namespace(name), .result = result};
	ListCell *table;
	ListCell *leaf;

	nc_cache_pin();

	/* After the locks: a rewrite hides its rows from older snapshots. */
	audit.snapshot = RegisterSnapshot(GetLatestSnapshot());
	audit.pairs = nc_pairs_begin(audit.ns);
	foreach(table, tables_of(audit.ns))
	{
		foreach(leaf, lock_leaves(lfirst_oid(table)))
			audit_leaf(&audit, lfirst_oid(table), lfirst_oid(leaf));
	}
	UnregisterSnapshot(audit.snapshot);
	nc_pairs_finish(audit.pairs, result);
	nc_cache_unpin();
}

Datum
namecheck_audit(PG_FUNCTION_ARGS)
{
	NameData name;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	name = nc_namespace_name(PG_GETARG_TEXT_PP(0));
	InitMaterializedSRF(fcinfo, 0);
	audit_namespace(&name, (ReturnSetInfo *) fcinfo->resultinfo);
	return (Datum) 0;
}
