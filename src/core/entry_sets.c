/*
 * entry_sets.c
 *		The names and words that a user gives for a list: validating an entry,
 *		and comparing sets of entries.
 *
 * A "set" is a vector of NcEntry, sorted by stored form.  It may contain the
 * same form more than once.
 */
#include <stdlib.h>

#include "core/document.h"

#define MAX_ENTRY_BYTES 1000

/* Makes an entry from a copy of a text, with no validation. */
NcEntry *
nc_entry_of(NcName text)
{
	NcEntry *entry = nc_alloc(1, sizeof(NcEntry));

	*entry = (NcEntry){{nc_string_of(text), text.length}, nc_case_fold(text)};
	return entry;
}

/*
 * Makes an entry from a user's text, or raises an error.  "what" names the
 * entry in the error's message.
 */
NcEntry *
nc_entry_validate(NcName text, const char *what)
{
	if (text.length > MAX_ENTRY_BYTES)
		nc_host_raise(
			NC_STRING_TOO_LONG,
			nc_sprintf("%s has more than %d bytes", what, MAX_ENTRY_BYTES),
			NC_USE_READ_LIST);

	text = nc_trim(text);
	if (text.length == 0)
		nc_host_raise(
			NC_INVALID_ARGUMENT, nc_sprintf("%s is empty", what),
			"Leave it out. namecheck_read_list() skips a file's blank lines.");

	if (memchr(text.bytes, '\n', text.length) != NULL ||
		memchr(text.bytes, '\r', text.length) != NULL)
		nc_host_raise(NC_INVALID_ARGUMENT,
					  nc_sprintf("%s has several lines", what),
					  NC_USE_READ_LIST);
	return nc_entry_of(text);
}

/* Returns a copy of an entry with a different stored form. */
NcEntry *
nc_entry_respelled(const NcEntry *entry, NcName stored)
{
	NcEntry *copy = nc_alloc(1, sizeof(NcEntry));

	*copy = (NcEntry){entry->given, stored};
	return copy;
}

/*
 * Returns the given reservations, followed by a second spelling for each one
 * that the locale lowers differently from case folding.
 *
 * Most locales lower a dotted capital "I" to a plain "i", and case folding does
 * not.  An index on lower() treats those two spellings as one name, so both
 * must be reserved.
 */
NcVector
nc_set_with_spellings(NcVector entries, NcLocaleLower lower)
{
	NcVector result = nc_set_except(entries, (NcVector){0});

	for (int i = entries.length - 1; i >= 0; i--)
	{
		const NcEntry *entry = entries.items[i];
		NcName lowered = nc_case_fold(lower(entry->given));

		nc_host_check_interrupts();
		if (!nc_name_equal(lowered, entry->stored))
			nc_vector_append(&result, nc_entry_respelled(entry, lowered));
	}
	return result;
}

static int
compare_items(const void *a, const void *b)
{
	NcName x = (*(NcEntry *const *) a)->stored;
	NcName y = (*(NcEntry *const *) b)->stored;
	int order = memcmp(x.bytes, y.bytes, NC_MIN(x.length, y.length));

	return order != 0 ? order : x.length - y.length;
}

/* Sorts entries in place, and returns them as a set. */
NcVector
nc_set_sorted(NcVector entries)
{
	nc_sort(entries.items, entries.length, sizeof(void *), compare_items);
	return entries;
}

/* Returns a set's entry that has the same stored form as "entry", or NULL. */
const NcEntry *
nc_set_find(NcVector set, const NcEntry *entry)
{
	void **found = set.length == 0 ? NULL :
									 bsearch(&entry, set.items, set.length,
											 sizeof(void *), compare_items);

	return found != NULL ? *found : NULL;
}

/* Returns those of "entries" that are not in "set", in their original order. */
NcVector
nc_set_except(NcVector entries, NcVector set)
{
	NcVector result = {0};

	for (int i = 0; i < entries.length; i++)
	{
		nc_allow_cancel(i);
		if (nc_set_find(set, entries.items[i]) == NULL)
			nc_vector_append(&result, entries.items[i]);
	}
	return result;
}
