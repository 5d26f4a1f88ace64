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

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "filter/hash.h"
#include "key/collation.h"

typedef struct Fingerprint
{
	Oid collation;
	uint64 hash;
} Fingerprint;

/*
 * The blocks of Unicode with letters that have a case, and their neighbours,
 * where new scripts are added.  All of Unicode would slow each new session.
 */
static const pg_wchar sampled_ranges[][2] = {
	{0x0001, 0x30FF},	{0xA4D0, 0xABFF},	{0xFB00, 0xFB4F},
	{0xFE00, 0xFFEF},	{0x10400, 0x10DFF}, {0x11800, 0x11DFF},
	{0x16D00, 0x16FFF}, {0x1DF00, 0x1E0FF}, {0x1E900, 0x1E9FF}};

/*
 * Returns the sample in the database's encoding.  In a multibyte encoding other
 * than UTF-8 it is ASCII, since a locale may reject any unassigned character.
 */
static StringInfo
make_sample(void)
{
	StringInfo sample = makeStringInfo();

	if (GetDatabaseEncoding() != PG_UTF8)
	{
		int last = pg_database_encoding_max_length() == 1 ? 0xFF : 0x7F;

		for (int code = 1; code <= last; code++)
			appendStringInfoChar(sample, (char) code);
		return sample;
	}

	for (size_t i = 0; i < lengthof(sampled_ranges); i++)
	{
		const pg_wchar *range = sampled_ranges[i];

		enlargeStringInfo(sample, (int) (range[1] - range[0] + 1) *
									  MAX_MULTIBYTE_CHAR_LEN);
		for (pg_wchar code = range[0]; code <= range[1]; code++)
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
	StringInfo sample = make_sample();
	const char *lower = str_tolower(sample->data, sample->len, collation);
	const char *upper = str_toupper(sample->data, sample->len, collation);
	uint64 hashes[3] = {nc_hash(lower, strlen(lower)),
						nc_hash(upper, strlen(upper))};

	if (!get_collation_isdeterministic(collation))
		hashes[2] = DatumGetUInt64(DirectFunctionCall2Coll(
			hashtextextended, collation, CStringGetTextDatum(sample->data),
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
