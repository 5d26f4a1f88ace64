/*
 * signature.c
 *		The key signature: one number for everything that decides a key's
 *		hashes.
 *
 * Two backends with the same signature give the same hash to the same row, and
 * leave out the same rows.  The signature does not depend on which index has
 * the key, so REINDEX CONCURRENTLY keeps it, and it is the same on a standby.
 *
 * Signatures are written to the WAL, and a standby may run another release.  So
 * change what goes into a signature only when the rows' hashes change too.
 *
 * A collation's version does not always change with its behaviour.  C.UTF-8 has
 * no version, nor has any locale of some C libraries, and a locale's files can
 * be replaced under the same library.  So the signature includes a fingerprint:
 * the results of the collation's case mappings and hash function on a sample of
 * characters.
 */
#include "postgres.h"

#include "access/transam.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "utils/formatting.h"

#include "index/index.h"

typedef struct Signature
{
	StringInfoData text; /* what will be hashed */
	NcCacheEntry *entry; /* made to depend on each function; may be NULL */
} Signature;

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
 * The blocks of Unicode that have letters with a case.  The list is kept short,
 * since each new backend maps all of it if a key calls lower().  A future cased
 * script may lie outside these blocks.  But so far, each Unicode release with
 * such a script also added letters here, which changes the fingerprint.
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
 * Returns a string of the characters in the given ranges.  In a single-byte
 * encoding we use all its characters instead.  In other multibyte encodings we
 * use only ASCII, since a locale may reject an unassigned character.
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

/*
 * Hashes the results of lower() and upper() on the sample characters, and for a
 * nondeterministic collation, of its hash function.
 */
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

/*
 * Returns a collation's fingerprint, or 0 if its locale is missing.  A backend
 * loads each locale only once, so the fingerprint is kept for its whole life.
 */
static uint64
collation_fingerprint(Oid collation)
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
	if (nc_locale_is_missing(collation))
		return 0;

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

/*
 * Adds a collation to a signature: the version that its library reports now,
 * rather than the one in the catalog, and its fingerprint.
 */
static void
add_collation(Signature *signature, Oid collation)
{
	LOCAL_FCINFO(call, 1);
	bool is_default = collation == DEFAULT_COLLATION_OID;
	uint64 fingerprint =
		OidIsValid(collation) ? collation_fingerprint(collation) : 0;
	Datum version;

	if (fingerprint == 0)
		return;

	/* DirectFunctionCall1() would refuse a null result. */
	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0].value =
		ObjectIdGetDatum(is_default ? MyDatabaseId : collation);
	call->args[0].isnull = false;
	version = is_default ? pg_database_collation_actual_version(call) :
						   pg_collation_actual_version(call);
	appendStringInfo(
		&signature->text, " collation %u %s " UINT64_FORMAT, collation,
		call->isnull ? "" : TextDatumGetCString(version), fingerprint);
}

/*
 * Adds a user's function to a signature by the xmin of its pg_proc tuple, since
 * CREATE OR REPLACE keeps the OID.
 */
static bool
add_function(Oid function, void *context)
{
	Signature *signature = context;
	HeapTuple tuple;

	if (signature->entry != NULL)
		nc_cache_depend_on_row(signature->entry, PROCOID, function);
	if (function < FirstNormalObjectId)
		return false;

	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (HeapTupleIsValid(tuple))
	{
		appendStringInfo(&signature->text, " function %u",
						 HeapTupleHeaderGetRawXmin(tuple->t_data));
		ReleaseSysCache(tuple);
	}
	return false;
}

/* Walker: adds the functions and collations of an expression. */
static bool
add_dependencies(Node *node, Signature *signature)
{
	if (node == NULL)
		return false;

	check_functions_in_node(node, add_function, signature);
	add_collation(signature, exprInputCollation(node));
	return expression_tree_walker(node, add_dependencies, signature);
}

/* Adds an expression to a signature, with its functions and collations. */
static void
add_tree(Signature *signature, Node *tree)
{
	appendStringInfo(&signature->text, " tree %s", nodeToString(tree));
	add_dependencies(tree, signature);
}

/*
 * Sets key->signature.  If "entry" is given, it is made to depend on the key's
 * functions.
 */
void
nc_key_compute_signature(NcKey *key, NcCacheEntry *entry)
{
	Signature signature = {.entry = entry};

	initStringInfo(&signature.text);
	for (int i = 0; i < key->ninputs; i++)
		appendStringInfo(&signature.text, " input %d %u", key->inputs[i].attnum,
						 key->inputs[i].type);

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		appendStringInfo(&signature.text, " part %d", part->input);
		if (part->input == NC_NOT_AN_INPUT)
			add_tree(&signature, (Node *) part->expression);
		if (part->method == NC_HASH_FUNCTION)
		{
			appendStringInfo(&signature.text, " hash %u", part->hash.fn_oid);
			add_collation(&signature, part->collation);
		}
		if (part->is_citext)
		{
			appendStringInfoString(&signature.text, " lowered");
			add_collation(&signature, DEFAULT_COLLATION_OID);
		}
	}
	add_tree(&signature,
			 (Node *) list_copy_tail(key->expressions, key->nparts));
	appendStringInfo(&signature.text, " nulls %d", key->nulls_distinct);

	key->signature = nc_hash(signature.text.data, signature.text.len);
	if (key->signature == NC_NO_SIGNATURE)
		key->signature++;
	pfree(signature.text.data);
}
