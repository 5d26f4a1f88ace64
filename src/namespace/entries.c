/*
 * entries.c
 *		The core's sets of NcEntry, as Lists.  See core/entry_sets.c.
 */
#include "postgres.h"

#include "namespace/namespace.h"

List *
nc_preset_entries(const NcPreset *preset)
{
	return nc_list_of_vector(nc_set_of_preset(preset));
}

List *
nc_add_spellings(List *entries)
{
	return nc_list_of_vector(
		nc_set_with_spellings(nc_vector_of_list(entries), nc_fold_by_locale));
}

/* Sorts a list in place, and returns it as a set. */
List *
nc_entries_sorted(List *entries)
{
	nc_set_sorted(nc_vector_of_list(entries));
	return entries;
}

const NcEntry *
nc_entries_find(const List *set, const NcEntry *entry)
{
	return nc_set_find(nc_vector_of_list(set), entry);
}

List *
nc_entries_except(const List *entries, const List *set)
{
	return nc_list_of_vector(
		nc_set_except(nc_vector_of_list(entries), nc_vector_of_list(set)));
}

/* Returns a set with each stored form only once. */
List *
nc_entries_distinct(const List *set)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, set)
	{
		if (result == NIL ||
			!nc_name_equal(((NcEntry *) lfirst(cell))->stored,
						   ((NcEntry *) llast(result))->stored))
			result = lappend(result, lfirst(cell));
	}
	return result;
}
