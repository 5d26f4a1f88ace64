/*
 * install.c
 *		Creating, finding, rewriting and dropping a source's triggers.
 *
 * A source is two triggers with the same arguments.  The row trigger does the
 * work.  It has no UPDATE OF and no WHEN, which would block ALTER COLUMN TYPE
 * and miss what a BEFORE trigger changes.  The TRUNCATE trigger requests a
 * rebuild, and still shows that the column is watched if the row trigger is
 * dropped.
 *
 * The arguments refer to the column and the index by name, so that they block
 * no DDL.  After a rename we store the new name, and keep the old one beside
 * it; see return_to_former_names() in catalog/definition.c.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_attribute.h"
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
 * Chooses a name that none of our triggers has, on any table: ATTACH PARTITION
 * fails if the newcomer has a trigger with the name of one on the parent.
 * Counting from the table's OID finds one at once among thousands of tenants.
 *
 * A skeleton's trigger gets a name that fires first, which saves adding each
 * row twice; see add_skeletons_early().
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
 * Opens the partitioned tables of a tree, and loads each partition key into the
 * relcache as the role for the table's code.  Loading a key can run functions,
 * which creating a row trigger would otherwise do with the caller's rights.
 * The relcache keeps the key while the table is open.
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
 * Returns the events for a new row trigger.  A filter is right without DELETE,
 * but mirrors then remember no taken names.  On Citus they do not anyway.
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

/* Locks a table, and checks its owner, which may change during the wait. */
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
		   has_arguments_of(found.truncate, definition);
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
	if (!has_arguments_of(found.truncate, definition))
		create_source_trigger(definition, false, found.truncate);

	found = find_triggers(definition);
	if (found.row != NULL)
		nc_schedule_at_commit(found.row->oid);
}

#define MAX_FORMER_NAMES 4

/* Writes a trigger's arguments and its state back to pg_trigger. */
void
nc_trigger_update(const NcTrigger *trigger)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple row =
		nc_catalog_row_in(SnapshotSelf, TriggerRelationId, trigger->oid);
	int columns[] = {Anum_pg_trigger_tgnargs, Anum_pg_trigger_tgargs,
					 Anum_pg_trigger_tgenabled};
	Datum values[lengthof(columns)];
	bool nulls[lengthof(columns)] = {0};
	StringInfoData args;
	ListCell *cell;

	initStringInfo(&args);
	foreach(cell, trigger->args)
		appendBinaryStringInfo(&args, lfirst(cell),
							   (int) strlen(lfirst(cell)) + 1);
	values[0] = Int16GetDatum((int16) list_length(trigger->args));
	values[1] = PointerGetDatum(cstring_to_text_with_len(args.data, args.len));
	values[2] = CharGetDatum(trigger->enabled);

	if (row != NULL)
		CatalogTupleUpdate(catalog, &row->t_self,
						   heap_modify_tuple_by_cols(
							   row, RelationGetDescr(catalog),
							   lengthof(columns), columns, values, nulls));
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(trigger->table);
}

/*
 * Stores a refusal in all of a table's triggers for one namespace.  It then
 * survives in a dump that does not list the admitted tables, such as a
 * schema-only dump, whose restore would otherwise admit the table.
 */
void
nc_set_refusal(const NcDefinition *of, NcRefusal refusal)
{
	ListCell *cell;

	foreach(cell, nc_triggers_on(of->table))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition = nc_definition_read(trigger);

		if (definition == NULL || definition->refusal == refusal ||
			OidIsValid(trigger->parent) ||
			strcmp(NameStr(definition->ns), NameStr(of->ns)) != 0)
			continue;
		definition->refusal = refusal;
		trigger->args = nc_definition_args(definition);
		nc_trigger_update(trigger);
	}
	CommandCounterIncrement();
}

/*
 * True if one of these unique keys does more to a name than fold its case.
 * Only such a key can tell which other spellings a reservation covers.
 */
bool
nc_has_custom_key(List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
	{
		const NcKey *key = lfirst(cell);
		bool is_custom = key->unique;

		for (int i = 0; i < key->nparts; i++)
		{
			const NcKeyPart *part = &key->parts[i];

			if ((part->input == NC_NAME_INPUT || part->lowers_name) &&
				(!OidIsValid(part->collation) ||
				 get_collation_isdeterministic(part->collation)))
				is_custom = false;
		}
		if (is_custom)
			return true;
	}
	return false;
}

/*
 * Records in a table's triggers whether each source has a custom key.  A source
 * with no index keeps its last record, so however the index was dropped, a
 * write can tell that reservations have lost the key that they matched by.
 */
void
nc_record_custom_keys(Oid table)
{
	ListCell *cell;

	foreach(cell, nc_triggers_on(table))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition = nc_definition_read(trigger);
		NcSource *source;
		LOCKTAG tag;

		if (definition == NULL || definition->unknown_argument != NULL ||
			definition->of_skeletons || OidIsValid(trigger->parent))
			continue;
		source = nc_source_resolve(NULL, definition);
		if (source->chosen == NIL ||
			definition->has_custom_key == nc_has_custom_key(source->all_keys))
			continue;

		/*
		 * CREATE INDEX does not lock out another that is making the same
		 * change, and waiting for that one could deadlock.  If it rolls back,
		 * the table's next DDL corrects the record.
		 */
		SET_LOCKTAG_OBJECT(tag, MyDatabaseId, TriggerRelationId, trigger->oid,
						   0);
		if (LockAcquire(&tag, ExclusiveLock, false, true) ==
			LOCKACQUIRE_NOT_AVAIL)
			continue;
		definition->has_custom_key = !definition->has_custom_key;
		trigger->args = nc_definition_args(definition);
		nc_trigger_update(trigger);
		CommandCounterIncrement();
		if (!definition->from_truncate_trigger)
			nc_schedule_at_commit(trigger->oid);
	}
}

/* Gives *name a new value, and adds the old one to its former names. */
static void
rename_to(const char *new_name, Name name, List **former)
{
	List *kept = list_make1(pstrdup(NameStr(*name)));
	ListCell *cell;

	foreach(cell, *former)
	{
		if (strcmp(lfirst(cell), new_name) != 0 &&
			strcmp(lfirst(cell), NameStr(*name)) != 0)
			kept = lappend(kept, lfirst(cell));
	}
	*former = list_truncate(kept, MAX_FORMER_NAMES);
	namestrcpy(name, new_name);
}

/*
 * Locks a table if one of our triggers names the given index.  ALTER INDEX does
 * not lock the table, but we must wait for concurrent changes of the triggers
 * before we rewrite them.  RowExclusiveLock does that without blocking writers.
 */
static void
lock_if_index_is_named(Oid table, const char *index)
{
	ListCell *cell;

	foreach(cell, nc_definitions_on(table))
	{
		if (strcmp(NameStr(((NcDefinition *) lfirst(cell))->index), index) == 0)
			LockRelationOid(table, RowExclusiveLock);
	}
}

/* Updates the triggers that name a column or an index being renamed. */
void
nc_follow_rename(Oid table, bool is_index, const char *old_name,
				 const char *new_name)
{
	ListCell *cell;

	if (old_name == NULL || strcmp(old_name, new_name) == 0)
		return;
	if (is_index)
		lock_if_index_is_named(table, old_name);

	foreach(cell, nc_triggers_on(table))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition = nc_definition_read(trigger);
		Name name;

		/* A partition's clones are neither read nor dumped. */
		if (definition == NULL || definition->unknown_argument != NULL ||
			OidIsValid(trigger->parent) || nc_definition_is_our_own(definition))
			continue;

		name = is_index ? &definition->index : &definition->column;
		if (strcmp(NameStr(*name), old_name) != 0)
			continue;
		rename_to(new_name, name,
				  is_index ? &definition->former_indexes :
							 &definition->former_columns);
		trigger->args = nc_definition_args(definition);
		nc_trigger_update(trigger);
		if (!definition->from_truncate_trigger)
			nc_schedule_at_commit(trigger->oid);
	}
}

/*
 * Follows a possible rename of a column.  This is called from the object access
 * hook, where the syscache still has the old pg_attribute tuple and only
 * SnapshotSelf sees the new one.
 */
void
nc_column_was_altered(Oid table, AttrNumber attnum)
{
	ScanKeyData key;
	ListCell *cell;

	if (nc_triggers_on(table) == NIL)
		return;

	ScanKeyInit(&key, Anum_pg_attribute_attrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(table));
	foreach(cell, nc_catalog_search(SnapshotSelf, AttributeRelationId,
									AttributeRelidNumIndexId, 1, &key))
	{
		Form_pg_attribute column =
			(Form_pg_attribute) GETSTRUCT((HeapTuple) lfirst(cell));

		if (column->attnum == attnum && !column->attisdropped)
			nc_follow_rename(table, false, get_attname(table, attnum, true),
							 NameStr(column->attname));
	}
}
