/*
 * create_triggers.c
 *		Creating our triggers, on watched tables and on the extension's own.
 *
 * A source is two triggers with the same arguments.  The row trigger does the
 * work.  It has no UPDATE OF and no WHEN, which would block ALTER COLUMN TYPE
 * and miss what a BEFORE trigger changes.  The TRUNCATE trigger asks for a
 * rebuild, and still shows that the column is watched should someone drop the
 * other.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/partcache.h"

#include "namespace/namespace.h"

#define BEFORE_ROW (TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_ROW)
#define WRITES (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE)

/* What a trigger is to be. */
typedef struct TriggerSpec
{
	const char *name;
	const char *function;
	int16 type;	  /* TRIGGER_TYPE_* bits */
	char enabled; /* TRIGGER_FIRES_* */
	List *args;	  /* of C strings */
} TriggerSpec;

/*
 * Creates a trigger, or replaces its namesake.  Unlike CREATE TRIGGER and then
 * ALTER TABLE, this works on a table with deferred constraint checks pending.
 * Unlike DROP TRIGGER, replacing one does not lock out readers.
 */
static void
create_trigger(Oid table, TriggerSpec spec, bool replace)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	ListCell *cell;

	statement->replace = replace;
	statement->trigname = pstrdup(spec.name);
	statement->funcname = list_make1(makeString(pstrdup(spec.function)));
	statement->row = TRIGGER_FOR_ROW(spec.type) != 0;
	statement->timing = (int16) (spec.type & TRIGGER_TYPE_TIMING_MASK);
	statement->events = (int16) (spec.type & TRIGGER_TYPE_EVENT_MASK);
	foreach(cell, spec.args)
		statement->args = lappend(statement->args, makeString(lfirst(cell)));

	CreateTriggerFiringOn(statement, NULL, table, InvalidOid, InvalidOid,
						  InvalidOid, nc_own_function(spec.function),
						  InvalidOid, NULL, false, false, spec.enabled);
	CommandCounterIncrement();
}

static bool
name_is_in_use(const char *name, Oid on_table)
{
	ListCell *cell;

	foreach(cell, nc_tables_with_trigger(NC_BY_TRIGGER_NAME, name))
	{
		if (OidIsValid(get_trigger_oid(lfirst_oid(cell), name, true)))
			return true;
	}
	return OidIsValid(get_trigger_oid(on_table, name, true));
}

/*
 * Chooses a name that none of our triggers has, on any table: ATTACH PARTITION
 * fails if the newcomer has a trigger with the name of one on the parent.
 * Counting from the table's OID finds one at once among thousands of tenants.
 *
 * Triggers fire in the order of their names.  A skeleton must be in its filter
 * before the column's other trigger looks for rivals.
 */
static char *
choose_name(const NcDefinition *definition, const char *label)
{
	char *table =
		psprintf("%snamecheck_%s", definition->of_skeletons ? "lookalike_" : "",
				 get_rel_name(definition->table));
	char *name = makeObjectName(table, NameStr(definition->column), label);

	for (Oid number = definition->table;
		 name_is_in_use(name, definition->table); number++)
		name = makeObjectName(table, NameStr(definition->column),
							  psprintf("%s%u", label, number));
	return name;
}

static void
fetch_partition_key(void *table)
{
	RelationGetPartitionKey(table);
}

/*
 * Opens the partitioned tables of a tree, and fetches the partition key of each
 * as its owner.  That runs the key's functions, which creating a row trigger
 * would otherwise do as the caller.  A table keeps its key while it is open.
 */
static List *
open_partitioned_tables(Oid root)
{
	List *opened = NIL;
	ListCell *cell;

	if (get_rel_relkind(root) != RELKIND_PARTITIONED_TABLE)
		return NIL;

	foreach(cell, find_all_inheritors(root, ShareRowExclusiveLock, NULL))
	{
		Relation table;

		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			continue;
		table = table_open(lfirst_oid(cell), NoLock);
		nc_run_table_code(table->rd_rel->relowner, fetch_partition_key, table);
		opened = lappend(opened, table);
	}
	return opened;
}

/* Creates a source's row or TRUNCATE trigger, in place of "old" if given. */
void
nc_create_source_trigger(const NcDefinition *definition, bool row,
						 const NcTrigger *old)
{
	List *opened;
	TriggerSpec spec = {
		old != NULL ? NameStr(old->name) :
					  choose_name(definition, row ? "row" : "truncate"),
		NC_TRIGGER_FUNCTION,
		(int16) (row ? TRIGGER_TYPE_ROW | nc_definition_events(definition) :
					   TRIGGER_TYPE_TRUNCATE),
		row ? TRIGGER_FIRES_ALWAYS : TRIGGER_FIRES_ON_ORIGIN,
		nc_definition_args(definition)};
	ListCell *cell;

	if (nc_table_is_sharded(definition->table))
	{
		nc_cluster->create_trigger(definition, spec.name, row);
		return;
	}

	opened = open_partitioned_tables(definition->table);
	create_trigger(definition->table, spec, old != NULL);
	foreach(cell, opened)
		table_close(lfirst(cell), NoLock);
}

/* The arguments of replace_trigger(). */
typedef struct Replacement
{
	Oid table;
	TriggerSpec spec;
} Replacement;

static void
replace_trigger(void *arg)
{
	Replacement *replacement = arg;

	create_trigger(replacement->table, replacement->spec, true);
}

/* Creates one of the triggers of our own tables again, unless it is sound. */
static void
mend(Oid table, TriggerSpec spec)
{
	NcTrigger *trigger = nc_trigger_named(table, spec.name);

	if (trigger != NULL && trigger->enabled == spec.enabled &&
		trigger->function == nc_own_function(spec.function) &&
		trigger->unconditional && trigger->type == spec.type &&
		nc_trigger_has_args(trigger, spec.args))
		return;

	nc_run_as(nc_relation_owner(table), replace_trigger,
			  &(Replacement){table, spec});
}

/* The trigger that makes one of our own tables a source. */
static TriggerSpec
filter_trigger(char *ns, char *column, char *index)
{
	return (TriggerSpec){NC_FILTER_TRIGGER, NC_TRIGGER_FUNCTION,
						 TRIGGER_TYPE_ROW | WRITES, TRIGGER_FIRES_ALWAYS,
						 list_make5("1", ns, column, index, "rate=0.001")};
}

static bool
is_doorway(Oid oid)
{
	const char *name = get_rel_name(oid);

	for (NcTable table = 0; name != NULL && table < NC_POLICY_TABLES; table++)
	{
		if (strcmp(name, nc_table_name(table)) == 0)
			return nc_catalog() >= NC_CATALOG_1_2 &&
				   oid == nc_public_relation(name) &&
				   nc_table_verify(table, oid, nc_catalog()) == NULL;
	}
	return false;
}

/*
 * Keeps a doorway's trigger enabled, or does nothing for another table.
 * pg_restore --disable-triggers would otherwise make a restore fail.
 */
void
nc_mend_doorway(Oid oid)
{
	if (is_doorway(oid))
		mend(oid, (TriggerSpec){"restore", "namecheck_restore_row",
								BEFORE_ROW | TRIGGER_TYPE_INSERT,
								TRIGGER_FIRES_ALWAYS});
}

/*
 * Lets only a doorway's owner put a trigger on it.  GRANT ALL ON ALL TABLES
 * would let any role see, and run code in, the restore of every namespace.
 */
void
nc_protect_doorway(Oid oid)
{
	if (is_doorway(oid))
		nc_require_owner(oid);
}

static void
mend_policy_table(NcTable table, Oid oid)
{
	NcCatalog catalog = nc_catalog();

	if (catalog >= NC_CATALOG_1_2)
		nc_mend_doorway(nc_public_relation(nc_table_name(table)));
	else
		mend(oid, (TriggerSpec){"guard", "namecheck_guard_insert",
								BEFORE_ROW | (catalog == NC_CATALOG_1_0 ?
												  TRIGGER_TYPE_INSERT :
												  WRITES),
								TRIGGER_FIRES_ON_ORIGIN});

	mend(oid, (TriggerSpec){"invalidate", "namecheck_invalidate",
							TRIGGER_TYPE_ROW | WRITES | TRIGGER_TYPE_DELETE,
							TRIGGER_FIRES_ALWAYS});
	if (table == NC_RESERVATIONS)
		mend(oid, filter_trigger(
					  catalog == NC_CATALOG_1_0 ? "" : NC_RESERVATIONS_TABLE,
					  "name", "index=namecheck_reservation_name"));
	if (table == NC_HOLDS)
		mend(oid,
			 filter_trigger(NC_HOLDS_TABLE, "key", "index=namecheck_hold_key"));
}

/*
 * Creates the triggers of the extension's tables, or puts them back as they
 * were.  Rails fixtures leave them enabled, but no longer ALWAYS.
 */
void
nc_mend_own_triggers(void)
{
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		Oid oid;

		nc_table_find(table, &oid);
		if (OidIsValid(oid) && table < NC_POLICY_TABLES)
			mend_policy_table(table, oid);
		else if (OidIsValid(oid))
			mend(oid, (TriggerSpec){"local", "namecheck_skip_replicated",
									BEFORE_ROW | WRITES | TRIGGER_TYPE_DELETE,
									TRIGGER_FIRES_ALWAYS});
	}
}
