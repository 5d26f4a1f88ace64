/*
 * rewrite.c
 *		Rewriting a namespace's holds after DDL on a watched table.
 *
 * A rewrite waits for no other transaction, so it skips pending tuples.  The
 * tuples that it misses stay in force; see derived_keys.c.
 */
#include "postgres.h"

#include "holds/holds.h"

/* One pass over the tuples of a namespace that store a name. */
typedef struct Rewrite
{
	NcNamespace *ns;

	/*
	 * Given this struct, sets "replacements" to the tuples that are to replace
	 * "hold", or leaves the list empty to keep the stored tuple.
	 */
	NcCallback edit;
	bool runs_keys;	 /* an error in "edit" just keeps the stored tuple */
	bool only_stale; /* skip the tuples of the present layout */

	/* The arguments of "edit".  Each function uses only some. */
	Oid table;
	const char *name; /* of a column or a trigger */
	const char *new_name;
	bool in_scope;		 /* rename the column in the stored scopes */
	bool keep_old_scope; /* but keep the old name too, for another table */
	List *written;		 /* names of the columns that may have new values */
	TimestampTz now;

	NcHold hold; /* a copy of the current tuple, which "edit" may change */
	List *replacements;
} Rewrite;

/*
 * True if the table already has this tuple.  All the stale tuples of one hold
 * produce the same replacements, and we must insert those only once.
 */
static bool
is_stored(const NcHolds *holds, const NcHold *hold)
{
	ListCell *cell;

	foreach(cell, nc_holds_with_key(holds, hold->key))
	{
		const NcHold *other = lfirst(cell);

		if (other->is_live && other->layout == hold->layout &&
			nc_same_hold(other, hold) &&
			nc_json_equal(other->scope_values, hold->scope_values))
			return true;
	}
	return false;
}

/* Replaces one live tuple, or deletes it if it has expired. */
static void
rewrite_tuple(Rewrite *rewrite, const NcHold *stored)
{
	NcHolds *holds = &rewrite->ns->settings->holds;
	ListCell *cell;

	if (nc_hold_has_expired(stored))
	{
		nc_hold_delete(holds, stored);
		return;
	}

	rewrite->hold = *stored;
	rewrite->replacements = NIL;
	if (rewrite->runs_keys)
		nc_try(rewrite->edit, rewrite);
	else
		rewrite->edit(rewrite);
	if (rewrite->replacements == NIL || !nc_hold_delete(holds, stored))
		return;

	foreach(cell, rewrite->replacements)
	{
		if (!rewrite->only_stale || !is_stored(holds, lfirst(cell)))
			nc_hold_insert(holds, lfirst(cell));
	}
}

/* Runs a rewrite, and invalidates the namespace in all backends. */
static void
run_rewrite(Rewrite *rewrite)
{
	NcHolds *holds = &rewrite->ns->settings->holds;
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck hold", ALLOCSET_DEFAULT_SIZES);
	List *tuples;
	ListCell *cell;

	nc_cache_pin();
	tuples = nc_holds_with_names(holds, rewrite->only_stale);
	foreach(cell, tuples)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		if (((NcHold *) lfirst(cell))->is_live)
			rewrite_tuple(rewrite, lfirst(cell));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	if (tuples != NIL)
	{
		nc_change_send(nc_name_of_string(holds->ns), NC_SETTINGS_CHANGED);
		CommandCounterIncrement();
	}
	nc_cache_unpin();
}

/*
 * Replaces a stale tuple with one tuple for each present key.  The tuple stays
 * stale if it applies in every scope, or if another role might compute other
 * keys than we did.
 */
static void
rekey(void *arg)
{
	Rewrite *rewrite = arg;
	List *copies = nc_hold_under_present_keys(rewrite->ns, &rewrite->hold);
	ListCell *cell;

	foreach(cell, copies)
	{
		NcHold *copy = lfirst(cell);

		if (copy->in_any_scope)
			return;
		copy->layout = rewrite->ns->layout;
		copy->stored = NULL;
	}
	if (!OidIsValid(rewrite->ns->settings->holds.derived_by))
		rewrite->replacements = copies;
}

/*
 * Rewrites a namespace's stale tuples, so that no backend need derive their
 * keys.  Does nothing in a read-only transaction.  The caller need not call
 * nc_cache_pin().
 */
void
nc_rekey_local_holds(NcNamespace *ns)
{
	if (XactReadOnly || ns->problem != NULL || ns->is_shared_by_chance)
		return;
	nc_forget_derived_keys(ns);
	run_rewrite(&(Rewrite){ns, rekey, .runs_keys = true, .only_stale = true});
}

/*
 * Calls nc_rekey_local_holds() after DDL, unless the namespace is sharded.  On
 * Citus, the transaction's other connections would see the rewritten tuples as
 * pending, and wait for them.
 */
void
nc_rekey_holds(const NameData *name)
{
	NcNamespace *ns = nc_namespace_latest(name);

	if (!ns->is_sharded)
		nc_rekey_local_holds(ns);
}

/* Renames a column in a tuple's stored scope, and in its row's values. */
static void
rename_column(void *arg)
{
	Rewrite *rewrite = arg;
	NcHold *hold = &rewrite->hold;
	NcHold before = *hold;

	if (rewrite->in_scope)
		hold->scope_values =
			nc_json_rename(hold->scope_values, rewrite->name, rewrite->new_name,
						   rewrite->keep_old_scope);
	if (hold->row_trigger != NULL &&
		OidIsValid(get_trigger_oid(rewrite->table, hold->row_trigger, true)))
	{
		hold->row_key = nc_json_rename(hold->row_key, rewrite->name,
									   rewrite->new_name, false);
		hold->row_values = nc_json_rename(hold->row_values, rewrite->name,
										  rewrite->new_name, false);
	}
	if (hold->scope_values != before.scope_values ||
		hold->row_key != before.row_key ||
		hold->row_values != before.row_values)
		rewrite->replacements = list_make1(hold);
}

static bool
has_scope_column(const NcKey *key, const char *column)
{
	for (int i = NC_NAME_INPUT + 1; key != NULL && i < key->nasked; i++)
	{
		if (strcmp(NameStr(key->inputs[i].name), column) == 0)
			return true;
	}
	return false;
}

/* Renames a column in the stored scopes and primary keys, for RENAME COLUMN. */
void
nc_rename_column_in_holds(const NameData *name, Oid table, const char *old_name,
						  const char *new_name)
{
	Rewrite rewrite = {nc_namespace_latest(name), rename_column, .table = table,
					   .name = old_name, .new_name = new_name};
	ListCell *cell;

	foreach(cell, rewrite.ns->sources)
	{
		const NcSource *source = lfirst(cell);

		if (source->definition.table == table)
			rewrite.in_scope |= source->hold_key == NULL ||
								has_scope_column(source->hold_key, new_name);
		else
			rewrite.keep_old_scope |=
				has_scope_column(source->hold_key, old_name);
	}
	run_rewrite(&rewrite);
}

/* Removes a column from a tuple's stored scope, which makes the tuple stale. */
static void
forget_column(void *arg)
{
	Rewrite *rewrite = arg;
	NcHold *hold = &rewrite->hold;
	Jsonb *scope =
		nc_json_rename(hold->scope_values, rewrite->name, NULL, false);

	if (scope == hold->scope_values)
		return;
	hold->scope_values = scope;
	hold->row_values =
		nc_json_rename(hold->row_values, rewrite->name, NULL, false);
	hold->layout = NC_NO_LAYOUT;
	rewrite->replacements = list_make1(hold);
}

/*
 * Removes a column from the stored scopes, after ALTER TYPE ... USING has given
 * the column other values.  The tuples then keep their names in every scope.
 */
void
nc_forget_column_in_holds(const NameData *name, const char *column)
{
	run_rewrite(
		&(Rewrite){nc_namespace_latest(name), forget_column, .name = column});
}

/*
 * True if a row's values differ from a cool-down's stored primary key, ignoring
 * the columns that the DDL has added or retyped.  The row then merely has the
 * same name as the cool-down's own row, which is gone, as after the TRUNCATE of
 * a partition.
 */
static bool
has_other_primary_key(const Rewrite *rewrite, const NcRow *row)
{
	Jsonb *key = rewrite->hold.row_key;
	ListCell *cell;

	foreach(cell, rewrite->written)
		key = nc_json_rename(key, lfirst(cell), NULL, false);
	return key != NULL && nc_count_equal_columns(row->slot, key) < 0;
}

/* Finds a cool-down's row by its name, and stores the row's new identity. */
static void
identify_row_again(void *arg)
{
	Rewrite *rewrite = arg;
	NcHold *hold = &rewrite->hold;
	NcHold before = *hold;
	NcSource *source = nc_source_with_trigger(rewrite->ns, hold->row_trigger);
	const NcRow *row;

	if (source == NULL || source->definition.table != rewrite->table ||
		source->hold_key == NULL || !source->hold_key->unique)
		return;
	row = nc_row_of_cooldown(&rewrite->ns->settings->holds, source, hold,
							 hold->row_values);
	if (row == NULL ||
		(row->is_ambiguous && has_other_primary_key(rewrite, row)))
		return;

	nc_hold_keep_for_row(hold, row);
	hold->written_at = rewrite->now;
	if (!nc_same_holder(&hold->holder, &before.holder) ||
		!nc_json_equal(hold->row_key, before.row_key) ||
		!nc_json_equal(hold->row_values, before.row_values))
		rewrite->replacements = list_make1(hold);
}

/*
 * Updates the cool-downs of a table's rows after its primary key has changed.
 * The old key's columns may be gone, so each row is found by its present name.
 * "written" lists the names of the columns that the DDL has added or retyped.
 */
void
nc_follow_primary_key_of(const NameData *name, Oid table, List *written)
{
	NcNamespace *ns = nc_namespace_latest(name);

	if (!ns->is_sharded)
		run_rewrite(&(Rewrite){ns, identify_row_again, .runs_keys = true,
							   .table = table, .written = written,
							   .now = GetCurrentTimestamp()});
}

/* Clears a cool-down's holder, if its row was in the given trigger's table. */
static void
forget_row(void *arg)
{
	Rewrite *rewrite = arg;
	NcHold *hold = &rewrite->hold;

	if (!hold->holder.is_somebody || hold->row_trigger == NULL ||
		strcmp(hold->row_trigger, rewrite->name) != 0)
		return;
	hold->holder = (NcHolder){false};
	hold->row_values = NULL;
	rewrite->replacements = list_make1(hold);
}

/*
 * Clears the holders of a truncated table's cool-downs, as a DELETE of each row
 * would.  A new row that reused a primary key would otherwise inherit them.
 * Truncating a single partition fires no trigger of ours; for that case, see
 * NcRow.is_ambiguous.
 */
void
nc_follow_truncate(const NcDefinition *definition)
{
	NcNamespace *ns = nc_namespace_latest(&definition->ns);

	if (!ns->is_sharded &&
		nc_ownership_admits(&ns->settings->ownership, definition))
		run_rewrite(&(Rewrite){ns, forget_row,
							   .name = NameStr(definition->trigger_name)});
}
