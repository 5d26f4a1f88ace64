/*
 * install.c
 *		Creating, finding and dropping a source's triggers.
 *
 * A source is two triggers with the same arguments.  The row trigger does the
 * work.  It has no UPDATE OF and no WHEN, which would block ALTER COLUMN TYPE
 * and miss what a BEFORE trigger changes.  The TRUNCATE trigger requests a
 * rebuild, and still shows that the column is watched if the row trigger is
 * dropped.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "utils/partcache.h"

#include "watch/watch.h"

/*
 * Creates a trigger, or replaces the one of the same name.  Unlike CREATE
 * TRIGGER followed by ALTER TABLE ENABLE ALWAYS, this works on a table with
 * pending deferred constraint checks.  Unlike DROP TRIGGER, replacing does not
 * lock out readers.
 */
void
nc_trigger_create(Oid table, NcTriggerSpec spec, bool replace)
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

/* True if a trigger name is taken on this table or on any watched table. */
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
 * Chooses a trigger name that is unique among our triggers on all tables,
 * because ATTACH PARTITION fails if the new partition has a trigger with the
 * same name as one on the parent.  The numeric suffix starts at the table's
 * OID, so that the first suffix is free even if thousands of schemas have a
 * table of this name.
 *
 * A look-alike source's trigger gets a name that sorts, and so fires, first.
 * Otherwise add_skeletons_early() would add each row before the trigger added
 * it again.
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

/*
 * Opens a partitioned table and its sub-partitioned tables, and loads their
 * partition keys into the relcache under nc_enter_table_code().  Loading a key
 * can run its functions.  If we left that to CREATE TRIGGER, they would run
 * with the caller's rights.  The relcache keeps a key while its table is open.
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
		NcIdentity caller;
		Relation table;

		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			continue;
		table = table_open(lfirst_oid(cell), NoLock);
		caller = nc_enter_table_code(table->rd_rel->relowner);
		RelationGetPartitionKey(table);
		nc_leave(caller);
		opened = lappend(opened, table);
	}
	return opened;
}

/*
 * Returns the events that a new row trigger fires for.  We add DELETE even if
 * the filter does not need it, because a mirror can remember taken names only
 * if it hears of deletes.  Mirrors do not remember names for look-alike sources
 * or on Citus.
 */
static int
wanted_events(const NcDefinition *definition)
{
	return nc_definition_events(definition) |
		   (definition->of_skeletons || nc_table_is_sharded(definition->table) ?
				0 :
				TRIGGER_TYPE_DELETE);
}

/* Creates a source's row or TRUNCATE trigger, in place of "old" if given. */
static void
create_source_trigger(const NcDefinition *definition, bool row,
					  const NcTrigger *old)
{
	List *opened;
	NcTriggerSpec spec = {
		old != NULL ? NameStr(old->name) :
					  choose_name(definition, row ? "row" : "truncate"),
		NC_TRIGGER_FUNCTION,
		(int16) (row ? TRIGGER_TYPE_ROW | wanted_events(definition) :
					   TRIGGER_TYPE_TRUNCATE),
		TRIGGER_FIRES_ALWAYS, nc_definition_args(definition)};
	ListCell *cell;

	if (nc_table_is_sharded(definition->table))
	{
		nc_cluster->create_trigger(definition, spec.name, row);
		return;
	}

	opened = open_partitioned_tables(definition->table);
	nc_trigger_create(definition->table, spec, old != NULL);
	foreach(cell, opened)
		table_close(lfirst(cell), NoLock);
}

/* A source's two triggers.  Either may be NULL. */
typedef struct Triggers
{
	NcTrigger *row;
	NcTrigger *truncate;
} Triggers;

/* Raises an error unless a table exists and the current user owns it. */
void
nc_require_owner(Oid table)
{
	if (!OidIsValid(nc_relation_owner(table)))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", table),
						errhint("It may have just been dropped.")));
	if (!object_ownercheck(RelationRelationId, table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER,
					   get_relkind_objtype(get_rel_relkind(table)),
					   nc_relation_name(table));
}

/*
 * Locks a table, and raises an error unless the current user owns it.  The
 * check follows the lock, as the owner may change while we wait.
 */
void
nc_lock_own_table(Oid table, LOCKMODE mode)
{
	LockRelationOid(table, mode);
	nc_require_owner(table);
	nc_cache_refresh();
}

/* Finds a source's row trigger and TRUNCATE trigger. */
static Triggers
find_triggers(const NcDefinition *wanted)
{
	Triggers found = {0};
	ListCell *cell;

	foreach(cell, nc_triggers_on(wanted->table))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition = nc_definition_read(trigger);

		if (definition == NULL || OidIsValid(trigger->parent) ||
			!nc_definition_same_source(definition, wanted))
			continue;
		if (definition->from_truncate_trigger)
			found.truncate = trigger;
		else
			found.row = trigger;
	}
	return found;
}

static NcTrigger *
either(Triggers found)
{
	return found.row != NULL ? found.row : found.truncate;
}

/* Drops all of a source's triggers.  Returns false if it had none. */
bool
nc_source_uninstall(const NcDefinition *definition)
{
	bool dropped = false;
	NcTrigger *trigger;

	while ((trigger = either(find_triggers(definition))) != NULL)
	{
		ObjectAddress address;

		ObjectAddressSet(address, TriggerRelationId, trigger->oid);
		if (nc_table_is_sharded(trigger->table))
			nc_cluster->drop_trigger(trigger);
		else
			performDeletion(&address, DROP_RESTRICT, 0);
		CommandCounterIncrement();
		dropped = true;
	}
	return dropped;
}

static bool
has_arguments_of(const NcTrigger *trigger, const NcDefinition *definition)
{
	return trigger != NULL &&
		   nc_trigger_has_args(trigger, nc_definition_args(definition));
}

/* True if a row trigger matches its definition and sees every write. */
static bool
row_trigger_is_sound(const NcTrigger *trigger, NcDefinition definition)
{
	if (!has_arguments_of(trigger, &definition) ||
		(wanted_events(&definition) & ~trigger->type) != 0)
		return false;
	definition.trigger = trigger->oid;
	return nc_table_tree_problem(&definition).kind == NC_NO_PROBLEM;
}

/*
 * True if a TRUNCATE trigger matches its definition, and fires for a
 * subscription's TRUNCATE too.  On Citus it is not set to ENABLE ALWAYS.
 */
static bool
truncate_trigger_is_sound(const NcTrigger *trigger,
						  const NcDefinition *definition)
{
	return has_arguments_of(trigger, definition) &&
		   (trigger->enabled == TRIGGER_FIRES_ALWAYS ||
			nc_table_is_sharded(definition->table));
}

/* Returns a source's stored definition, or NULL if it has no trigger. */
NcDefinition *
nc_installed_definition(const NcDefinition *wanted)
{
	NcTrigger *trigger = either(find_triggers(wanted));

	return trigger != NULL ? nc_definition_read(trigger) : NULL;
}

/* True if both of a source's triggers work and match the definition. */
bool
nc_source_is_installed(const NcDefinition *definition)
{
	Triggers found = find_triggers(definition);

	return row_trigger_is_sound(found.row, *definition) &&
		   truncate_trigger_is_sound(found.truncate, definition);
}

/*
 * Creates or replaces whichever of a source's triggers is missing or wrong, and
 * schedules a build at commit.
 */
void
nc_source_install(const NcDefinition *definition)
{
	Triggers found = find_triggers(definition);

	if (!row_trigger_is_sound(found.row, *definition))
		create_source_trigger(definition, true, found.row);
	if (!truncate_trigger_is_sound(found.truncate, definition))
		create_source_trigger(definition, false, found.truncate);

	found = find_triggers(definition);
	if (found.row != NULL)
		nc_schedule_at_commit(found.row->oid);
}
