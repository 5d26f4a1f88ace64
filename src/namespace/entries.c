/*
 * entries.c
 *		The names and words that are given for a list: validating one, and
 *		comparing sets of them.
 *
 * A set is a List of NcEntry that is sorted by stored form.  It may have the
 * same form several times.
 */
#include "postgres.h"

#include "namespace/namespace.h"

#define MAX_ENTRY_BYTES 1000

/* Makes an entry from a copy of any text, such as a stored row's. */
NcEntry *
nc_entry_of(NcName text)
{
	NcEntry *entry = palloc(sizeof(NcEntry));

	*entry = (NcEntry){{nc_string_of(text), text.length}, nc_case_fold(text)};
	return entry;
}

/* Makes an entry from a user's text, or raises an error about "what". */
NcEntry *
nc_entry_validate(NcName text, const char *what)
{
	if (text.length > MAX_ENTRY_BYTES)
		ereport(ERROR,
				(errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
				 errmsg("%s has more than %d bytes", what, MAX_ENTRY_BYTES),
				 errhint(NC_USE_READ_LIST)));

	text = nc_trim(text);
	if (text.length == 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("%s is empty", what),
			 errhint(
				 "Leave it out. namecheck_read_list() skips a file's blank lines.")));

	if (memchr(text.bytes, '\n', text.length) != NULL ||
		memchr(text.bytes, '\r', text.length) != NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s has several lines", what),
						errhint(NC_USE_READ_LIST)));
	return nc_entry_of(text);
}

/* Returns a copy of an entry that has another stored form. */
NcEntry *
nc_entry_respelled(const NcEntry *entry, NcName stored)
{
	NcEntry *copy = palloc(sizeof(NcEntry));

	*copy = (NcEntry){entry->given, stored};
	return copy;
}

/*
 * Appends a second spelling for the reservations that need one.
 *
 * Most locales lower a dotted capital "I" to a plain "i", which case folding
 * does not.  An index on lower() takes the two for one name, so both are
 * stored.
 */
List *
nc_add_spellings(List *entries)
{
	for (int i = list_length(entries) - 1; i >= 0; i--)
	{
		const NcEntry *entry = list_nth(entries, i);
		NcName lowered = nc_case_fold(nc_fold_by_locale(entry->given));

		CHECK_FOR_INTERRUPTS();
		if (!nc_name_equal(lowered, entry->stored))
			entries = lappend(entries, nc_entry_respelled(entry, lowered));
	}
	return entries;
}

static int
compare_cells(const ListCell *a, const ListCell *b)
{
	CHECK_FOR_INTERRUPTS();
	return nc_name_compare(((NcEntry *) lfirst(a))->stored,
						   ((NcEntry *) lfirst(b))->stored);
}

/* Sorts a list in place, and returns it as a set. */
List *
nc_entries_sorted(List *entries)
{
	list_sort(entries, compare_cells);
	return entries;
}

/* Returns a set's entry that has the same stored form as "entry", or NULL. */
const NcEntry *
nc_entries_find(const List *set, const NcEntry *entry)
{
	const ListCell *found =
		set == NIL ?
			NULL :
			bsearch(&(ListCell){.ptr_value = (void *) entry}, list_head(set),
					list_length(set), sizeof(ListCell),
					(int (*)(const void *, const void *)) compare_cells);

	return found != NULL ? lfirst(found) : NULL;
}

/* Returns the entries that a set lacks, in their order. */
List *
nc_entries_except(const List *entries, const List *set)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		if (nc_entries_find(set, lfirst(cell)) == NULL)
			result = lappend(result, lfirst(cell));
	}
	return result;
}

/* Returns a set with each stored form only once. */
List *
nc_entries_distinct(const List *set)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, set)
	{
		if (result == NIL || compare_cells(cell, list_last_cell(result)) != 0)
			result = lappend(result, lfirst(cell));
	}
	return result;
}
