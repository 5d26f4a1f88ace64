/*
 * source_triggers.c
 *		Finding, installing and dropping the two triggers that make a source.
 */
#include "postgres.h"

#include "catalog/dependency.h"

#include "namespace/namespace.h"

/* What the catalog has of one source.  Either may be NULL. */
typedef struct Triggers
{
	NcTrigger *row;
	NcTrigger *truncate;
} Triggers;

/* Locks a table, which may have changed hands while we waited. */
void
nc_lock_own_table(Oid table, LOCKMODE mode)
{
	LockRelationOid(table, mode);
	nc_require_owner(table);
	nc_cache_refresh();
}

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

static bool
row_trigger_is_sound(const NcTrigger *trigger, NcDefinition definition)
{
	if (!has_arguments_of(trigger, &definition))
		return false;
	definition.trigger = trigger->oid;
	return nc_table_tree_problem(&definition).kind == NC_NO_PROBLEM;
}

/* Returns how the source is defined now, or NULL if it has no trigger. */
NcDefinition *
nc_installed_definition(const NcDefinition *wanted)
{
	NcTrigger *trigger = either(find_triggers(wanted));

	return trigger != NULL ? nc_definition_read(trigger) : NULL;
}

/* Are the source's triggers sound, and just as the definition has them? */
bool
nc_source_is_installed(const NcDefinition *definition)
{
	Triggers found = find_triggers(definition);

	return row_trigger_is_sound(found.row, *definition) &&
		   has_arguments_of(found.truncate, definition);
}

/* Creates or replaces those that are not, and asks for a filter if need be. */
void
nc_source_install(const NcDefinition *definition)
{
	Triggers found = find_triggers(definition);

	if (!row_trigger_is_sound(found.row, *definition))
		nc_create_source_trigger(definition, true, found.row);
	if (!has_arguments_of(found.truncate, definition))
		nc_create_source_trigger(definition, false, found.truncate);

	found = find_triggers(definition);
	if (found.row != NULL)
		nc_schedule_at_commit(found.row->oid);
}
