/*
 * collation.c
 *		A fingerprint of what a collation does to characters.
 *
 * A collation's version does not always change with its behaviour.  C.UTF-8 has
 * none, nor has any locale of some C libraries, and a locale's files can be
 * replaced under the same library.  So we try the case mappings and the hash
 * function on a sample of characters.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/formatting.h"

#include "index/index.h"

typedef struct Fingerprint
{
	Oid collation;
	uint64 hash;
} Fingerprint;

typedef struct Range
{
	pg_wchar first;
	pg_wchar last; /* 0 ends a list */
} Range;

/*
 * The blocks of Unicode that have letters with a case.  Each new session pays
 * for these, if a key calls lower().  A release of Unicode that gives a case to
 * a new script has so far always added to these too.
 */
static const Range cased_ranges[] = {
	{0x0001, 0x058F},	{0x10A0, 0x10FF},	{0x13A0, 0x13FF},
	{0x1C80, 0x1CBF},	{0x1D70, 0x1D8F},	{0x1E00, 0x1FFF},
	{0x2120, 0x218F},	{0x24B0, 0x24EF},	{0x2C00, 0x2D2F},
	{0xA640, 0xA69F},	{0xA720, 0xA7FF},	{0xAB30, 0xABBF},
	{0xFB00, 0xFB1F},	{0xFF20, 0xFF5F},	{0x10400, 0x104FF},
	{0x10570, 0x105BF}, {0x10C80, 0x10D8F}, {0x118A0, 0x118DF},
	{0x16E40, 0x16EDF}, {0x1E900, 0x1E95F}, {0}};

/* A nondeterministic collation can also equate letters that have no case. */
static const Range collated_ranges[] = {{0x0001, 0x30FF},	{0xA4D0, 0xABFF},
										{0xFB00, 0xFB4F},	{0xFE00, 0xFFEF},
										{0x10400, 0x10DFF}, {0x11800, 0x11DFF},
										{0x16D00, 0x16FFF}, {0x1DF00, 0x1E0FF},
										{0x1E900, 0x1E9FF}, {0}};

/*
 * Returns a sample in the database's encoding.  In a multibyte encoding other
 * than UTF-8 it is ASCII, since a locale may reject any unassigned character.
 */
static StringInfo
make_sample(const Range *ranges)
{
	StringInfo sample = makeStringInfo();

	if (GetDatabaseEncoding() != PG_UTF8)
	{
		int last = pg_database_encoding_max_length() == 1 ? 0xFF : 0x7F;

		for (int code = 1; code <= last; code++)
			appendStringInfoChar(sample, (char) code);
		return sample;
	}

	for (const Range *range = ranges; range->last != 0; range++)
	{
		enlargeStringInfo(sample, (int) (range->last - range->first + 1) *
									  MAX_MULTIBYTE_CHAR_LEN);
		for (pg_wchar code = range->first; code <= range->last; code++)
		{
			unsigned char *end = (unsigned char *) sample->data + sample->len;

			sample->len += pg_utf_mblen(unicode_to_utf8(code, end));
		}
	}
	sample->data[sample->len] = '\0';
	return sample;
}

static uint64
compute_fingerprint(Oid collation)
{
	StringInfo sample = make_sample(cased_ranges);
	const char *lower = str_tolower(sample->data, sample->len, collation);
	const char *upper = str_toupper(sample->data, sample->len, collation);
	uint64 hashes[3] = {nc_hash(lower, strlen(lower)),
						nc_hash(upper, strlen(upper))};

	if (!get_collation_isdeterministic(collation))
		hashes[2] = DatumGetUInt64(DirectFunctionCall2Coll(
			hashtextextended, collation,
			CStringGetTextDatum(make_sample(collated_ranges)->data),
			UInt64GetDatum(0)));
	return nc_hash(hashes, sizeof(hashes));
}

/* A backend loads each locale once, so it computes each fingerprint once. */
uint64
nc_collation_fingerprint(Oid collation)
{
	static List *known;
	Fingerprint *fingerprint;
	MemoryContext scratch;
	MemoryContext caller;
	uint64 hash;
	ListCell *cell;

	foreach(cell, known)
	{
		fingerprint = lfirst(cell);
		if (fingerprint->collation == collation)
			return fingerprint->hash;
	}

	scratch = AllocSetContextCreate(CurrentMemoryContext, "namecheck collation",
									ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	hash = compute_fingerprint(collation);

	MemoryContextSwitchTo(TopMemoryContext);
	fingerprint = palloc(sizeof(Fingerprint));
	*fingerprint = (Fingerprint){collation, hash};
	known = lappend(known, fingerprint);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return hash;
}
