/*
 * entry_sets.c
 *		The names and words that are given for a list: validating one, and
 *		comparing sets of them.
 *
 * A set is a vector of NcEntry that is sorted by stored form.  It may have the
 * same form several times.
 */
#include "core/document.h"
#include "core/unicode.h"

#define MAX_ENTRY_BYTES 1000

/* Makes an entry from a copy of any text, such as a stored row's. */
NcEntry *
nc_entry_of(NcName text)
{
	NcEntry *entry = nc_alloc(1, sizeof(NcEntry));

	*entry = (NcEntry){{nc_string_of(text), text.length}, nc_case_fold(text)};
	return entry;
}

/* Makes an entry from a user's text, or raises an error about "what". */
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

/* Returns a copy of an entry that has another stored form. */
NcEntry *
nc_entry_respelled(const NcEntry *entry, NcName stored)
{
	NcEntry *copy = nc_alloc(1, sizeof(NcEntry));

	*copy = (NcEntry){entry->given, stored};
	return copy;
}

/*
 * Returns reservations, followed by a second spelling for those that need one.
 *
 * Most locales lower a dotted capital "I" to a plain "i", which case folding
 * does not.  An index on lower() takes the two for one name, so both are
 * stored.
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
	return nc_name_compare((*(NcEntry *const *) a)->stored,
						   (*(NcEntry *const *) b)->stored);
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
	for (int low = 0, high = set.length; low < high;)
	{
		int middle = low + (high - low) / 2;
		int order = compare_items(&entry, &set.items[middle]);

		if (order == 0)
			return set.items[middle];
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	return NULL;
}

/* Returns the entries that a set lacks, in their order. */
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

/* Returns the set of a preset's reserved names.  The preset may be NULL. */
NcVector
nc_set_of_preset(const NcPreset *preset)
{
	NcVector names =
		preset != NULL ? nc_preset_reserved(preset) : (NcVector){0};

	for (int i = 0; i < names.length; i++)
		names.items[i] = nc_entry_of(nc_name_of_string(names.items[i]));
	return nc_set_sorted(names);
}
