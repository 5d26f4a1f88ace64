/*
 * lower.c
 *		Computing lower() from a lookup table, which is several times faster
 *		than the locale's function.
 *
 * A backend fills in a collation's table lazily, by calling the real function
 * the first time that it meets a character.  The table is used for a name only
 * if each of its characters lowers to one character of the same length,
 * whatever its neighbours.  All other names go to the real function.
 *
 * Unicode has three rules that depend on neighbours: for a final sigma, for an
 * "I" in Turkish, and for an accent above an "I" or a "J" in Lithuanian.  A
 * Turkish collation gets no table.  We detect the other two rules by lowering
 * each character both alone and after an "I".
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#include "index/index.h"

#define TABLE_CODES 0x10000
#define PAGE_CODES 256

/* A table's entry is the lowered code point, or one of these values. */
#define NOT_LEARNT 0
#define IRREGULAR 1

struct NcLowering
{
	Oid collation;
	bool is_regular; /* ASCII is lowered as lower_ascii() does */
	NcLowering *next;
	uint16 *pages[TABLE_CODES / PAGE_CODES]; /* NULL until they are needed */
};

static inline char
lower_ascii(char c)
{
	return (char) (c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

/* True if a collation lowers every ASCII character as lower_ascii() does. */
static bool
lowers_ascii(Oid collation)
{
	char ascii[HIGHBIT - 1];
	char lowered[HIGHBIT] = {0};

	for (int i = 0; i < (int) sizeof(ascii); i++)
	{
		ascii[i] = (char) (i + 1);
		lowered[i] = lower_ascii(ascii[i]);
	}
	return strcmp(str_tolower(ascii, sizeof(ascii), collation), lowered) == 0;
}

/*
 * Returns a collation's table, or NULL if it has none.  The table lasts as long
 * as the backend, as does the server's own copy of the locale.
 */
NcLowering *
nc_lowering_of(Oid collation)
{
	static NcLowering *first;
	NcLowering *lowering = first;

	while (lowering != NULL && lowering->collation != collation)
		lowering = lowering->next;
	if (lowering == NULL)
	{
		bool is_regular;

		if (nc_locale_is_missing(collation))
			return NULL;
		is_regular = lowers_ascii(collation);
		lowering = MemoryContextAlloc(TopMemoryContext, sizeof(NcLowering));
		*lowering = (NcLowering){collation, is_regular, first};
		first = lowering;
	}
	return lowering->is_regular ? lowering : NULL;
}

/* Computes a character's entry, by lowering it alone and after an "I". */
static uint16
learn(Oid collation, NcName character)
{
	char *pair = psprintf("I%.*s", character.length, character.bytes);
	char *alone = str_tolower(character.bytes, character.length, collation);
	char *after = str_tolower(pair, strlen(pair), collation);
	NcName lowered = nc_name_of_string(alone);
	NcCharacter first = nc_read_utf8(lowered);
	bool is_regular = first.text.length == lowered.length &&
					  lowered.length == character.length &&
					  first.code < TABLE_CODES && after[0] == 'i' &&
					  strcmp(after + 1, alone) == 0;

	pfree(pair);
	pfree(alone);
	pfree(after);
	return is_regular ? (uint16) first.code : IRREGULAR;
}

/*
 * Computes and stores a character's entry.  In an encoding other than UTF-8,
 * every character beyond ASCII is irregular, even if its bytes are valid UTF-8.
 */
static pg_noinline uint16
add_entry(NcLowering *lowering, NcCode code, NcName character)
{
	uint16 **page = &lowering->pages[code / PAGE_CODES];
	uint16 entry = IRREGULAR;

	if (*page == NULL)
		*page = MemoryContextAllocZero(TopMemoryContext,
									   PAGE_CODES * sizeof(uint16));
	if (GetDatabaseEncoding() == PG_UTF8)
		entry = learn(lowering->collation, character);
	(*page)[code % PAGE_CODES] = entry;
	return entry;
}

/* Returns the entry of a character beyond ASCII. */
static inline uint16
entry_of(NcLowering *lowering, NcCharacter character)
{
	NcCode code = character.code;
	const uint16 *page;

	if (code >= TABLE_CODES)
		return IRREGULAR;
	page = lowering->pages[code / PAGE_CODES];
	return likely(page != NULL && page[code % PAGE_CODES] != NOT_LEARNT) ?
			   page[code % PAGE_CODES] :
			   add_entry(lowering, code, character.text);
}

/*
 * Points *name at its lower(), which is written to the buffer.  Returns false,
 * and leaves *name alone, if the real function is needed.  "lowering" may be
 * NULL.
 */
bool
nc_lower_by_table(NcLowering *lowering, NcName *name, NcKeyBuffer *buffer)
{
	NcName text = *name;
	char *lowered = buffer->bytes;

	if (lowering == NULL || text.length > (int) sizeof(NcKeyBuffer))
		return false;

	memcpy(lowered, text.bytes, text.length);
	for (int i = 0, next; i < text.length; i = next)
	{
		NcCharacter character = nc_read_utf8(nc_name_after(text, i));
		uint16 entry;

		next = i + character.text.length;
		if (character.code < NC_ASCII_CODES)
		{
			lowered[i] = lower_ascii(text.bytes[i]);
			continue;
		}
		entry = entry_of(lowering, character);
		if (entry == IRREGULAR)
			return false;
		if (entry != character.code)
			nc_write_utf8(entry, &lowered[i]);
	}
	name->bytes = lowered;
	return true;
}

/* Returns a name's lower() in new memory. */
NcName
nc_lower(NcName name, Oid collation)
{
	NcKeyBuffer buffer;

	if (nc_lower_by_table(nc_lowering_of(collation), &name, &buffer))
		return (NcName){nc_string_of(name), name.length};
	return nc_name_of_string(str_tolower(name.bytes, name.length, collation));
}
