/*
 * rewrite.c
 *		Rewriting the arguments of a source's triggers, in place.
 *
 * The arguments refer to the column and the index by name, so that they block
 * no DDL.  After a rename we store the new name, and keep the old one beside
 * it; see return_to_former_names() in catalog/definition.c.  The arguments also
 * record two facts that must survive a dump: a refusal, and a custom key.
 */
#include "postgres.h"

#include "catalog/indexing.h"
#include "catalog/pg_attribute.h"

#include "watch/watch.h"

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
 * Records in a table's triggers for one namespace that the namespace has
 * refused the table.  A schema-only dump has the triggers but not the list of
 * admitted tables, so without this its restore would admit the table.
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
 * True if any unique key in the list does more to a name than fold its case.
 * Such a key must be evaluated to tell which spellings a reservation covers.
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
 * Updates has_custom_key in each of a table's triggers.  If a source has lost
 * its index, the flag is left as it was.  From a flag that is still set, a
 * write learns that the key for matching reservations is gone, and so fails
 * closed, however the index was dropped.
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
		 * Two CREATE INDEX commands can run at once, and both try to update the
		 * trigger.  Waiting for the other could deadlock, so we leave the
		 * update to it.  If it rolls back, the table's next DDL corrects the
		 * value.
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

		/* The arguments of a partition's clone are never read or dumped. */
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
