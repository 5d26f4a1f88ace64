/*
 * reserved_key.c
 *		Matching a name against reservations by the keys of a source's unique
 *		indexes.
 *
 * If an index drops dots, "ad.min" would conflict with "admin", so reserving
 * "admin" must reserve "ad.min" too.  Case folding already covers an index on
 * the bare column or on lower().  For any other key, a backend computes the key
 * of each exact reservation, and keeps the hashes in an NcListCache.
 *
 * A wildcard has no key, so we compute the key of each piece between its stars.
 * We look for those keys in the name, and replace each with the piece as the
 * wildcard spells it: the name "noreply1" and the wildcard "no.reply*" give
 * "no.reply1".  The name is reserved only if that respelled name has the same
 * key as the original, so an unusual key cannot cause a false match.
 *
 * A key is the table owner's code, and may raise an error for a string that no
 * row has.  We treat such a string as having no key, and the check or the write
 * goes on.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"

#include "namespace/namespace.h"

/*
 * With Subject.by_hash, the search for a wildcard runs the key on the name's
 * substrings, of which there are quadratically many.  After hashing this many
 * bytes the search gives up, and the name counts as reserved.  The limit allows
 * for every substring of a 350-byte name, or every prefix and suffix of a
 * 2,800-byte name.
 */
#define MAX_SEARCH_BYTES (8 * 1024 * 1024)

/* A run of a wildcard's characters before, between or after its stars. */
typedef struct Piece
{
	NcName text;  /* may be empty */
	NcName keyed; /* the value of the key's text_part() for "text", if any */
	uint64 hash;  /* of the whole key for "text" */
} Piece;

/* A wildcard, with the keys of its pieces. */
typedef struct KeyedWildcard
{
	const NcListRow *row;
	List *pieces;	/* of Piece; at least two */
	bool is_usable; /* set by run_key_on_pieces() */
	bool respelled; /* the key changes more than the case of some piece */
} KeyedWildcard;

/* How a key applies to reservations.  It is cached in the NcKey. */
typedef struct NcKeyTraits
{
	bool can_hash;	   /* if false, we ignore this key */
	bool is_common;	   /* some part is the name itself, or its lower() */
	Oid lowered_in;	   /* the collation of that lower(), or InvalidOid */
	bool lowers_ascii; /* that lower() agrees with case folding on ASCII */

	/* Set by keyed_wildcards(). */
	MemoryContext memory;
	List *wildcards;  /* of KeyedWildcard; only the usable ones */
	List *respelled;  /* the subset that has "respelled" set */
	uint64 version;	  /* nc_cache_version when the lists were made */
	uint64 signature; /* hashing_signature() at that time */
} NcKeyTraits;

/* The text that is searched for a wildcard's pieces. */
typedef struct Subject
{
	NcName text;  /* the value of the key's text_part(), or else the name */
	bool by_hash; /* "text" is the name, so we compare its substrings' keys */
	HTAB *hashes; /* of Substring; made on first use */
	int hashed_bytes; /* the total length of the substrings in "hashes" */

	/* Set by respell(). */
	StringInfoData respelled; /* "text", with the pieces spelled as reserved */
	StringInfoData pattern;	  /* the wildcard, with its pieces as in "text" */
} Subject;

/* An entry of Subject.hashes: the hash of one substring's key. */
typedef struct Substring
{
	int bounds[2]; /* its start and end offsets; the hash table's key */
	uint64 hash;   /* 0 if the substring has no key */
} Substring;

/* The state of matching one name by one key.  It is the callbacks' argument. */
typedef struct KeyMatch
{
	NcLists *lists;
	const NcColumn *column;
	NcKey *key;
	NcValues inputs;
	uint64 known; /* a bit for each of the inputs that is set */

	/* The argument and the result of match_name(). */
	NcName name;
	const char *entry;

	/* The arguments of hash_remaining(). */
	NcHashedName *batch;
	int count;
	int next;

	/* The argument of run_key_on_pieces(). */
	KeyedWildcard *wildcard;
} KeyMatch;

/* True if a part of a key reads the watched column. */
static bool
reads_name(const NcKeyPart *part)
{
	return (part->reads & nc_input_bit(NC_NAME_INPUT)) != 0;
}

/*
 * True if some part of the key is the name itself, or its lower().  Sets
 * *lowered_in to the collation of that lower(), or to InvalidOid.
 */
static bool
is_common_key(const NcKey *key, Oid *lowered_in)
{
	*lowered_in = InvalidOid;
	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];

		if (part->input == NC_NAME_INPUT &&
			(part->method == NC_HASH_BYTES ||
			 (nc_part_equality(part) == F_BPCHAREQ &&
			  get_collation_isdeterministic(part->collation))))
		{
			*lowered_in = InvalidOid;
			return true;
		}

		if (part->method == NC_HASH_BYTES && part->lowers_name)
			*lowered_in = ((FuncExpr *) part->expression)->inputcollid;
		else if (part->input == NC_NAME_INPUT && part->is_citext)
			*lowered_in = DEFAULT_COLLATION_OID;
	}
	return OidIsValid(*lowered_in);
}

/*
 * Returns a bitmask of the inputs needed by the key parts that read the name.
 */
static uint64
inputs_beside_name(const NcKey *key)
{
	uint64 inputs = 0;

	for (int i = 0; i < key->nparts; i++)
		inputs |= reads_name(&key->parts[i]) ? key->parts[i].reads : 0;
	return inputs;
}

/*
 * True if the key can be hashed without a scope: some part reads the name, and
 * every part that we would compute has a hash method.
 */
static bool
can_hash_names(const NcKey *key)
{
	uint64 known = inputs_beside_name(key);

	for (int i = 0; i < key->nparts; i++)
	{
		if ((key->parts[i].reads & ~known) == 0 &&
			key->parts[i].method == NC_HASH_NONE)
			return false;
	}
	return known != 0 && (key->unsupported == NULL || key->searchable);
}

/* Returns a key's traits, which are computed on first use. */
static const NcKeyTraits *
traits_of(NcKey *key)
{
	if (unlikely(key->traits == NULL))
	{
		NcKeyTraits traits = {.can_hash = can_hash_names(key)};

		traits.is_common = is_common_key(key, &traits.lowered_in);
		traits.lowers_ascii = OidIsValid(traits.lowered_in) &&
							  nc_lowering_of(traits.lowered_in) != NULL;
		key->traits = MemoryContextAlloc(key->memory, sizeof(NcKeyTraits));
		*key->traits = traits;
	}
	return key->traits;
}

/* Returns an arbitrary valid literal of a type, or NULL if we know none. */
static char *
any_value(Oid type)
{
	TYPCATEGORY category = TypeCategory(type);

	if (type == UUIDOID)
		return "00000000-0000-0000-0000-000000000001";
	if (category == TYPCATEGORY_STRING || category == TYPCATEGORY_NUMERIC ||
		category == TYPCATEGORY_BOOLEAN)
		return "1";
	return NULL;
}

/*
 * Sets the key's inputs other than the name.  Reservations apply in every
 * scope, so a scope column is normally left unknown.  But if one expression
 * reads both the name and a scope column, that column gets an arbitrary value.
 */
static void
set_scope_inputs(KeyMatch *match)
{
	const NcKey *key = match->key;
	uint64 needed = inputs_beside_name(key);

	match->known = nc_input_bit(NC_NAME_INPUT);
	match->inputs.nulls[NC_NAME_INPUT] = false;
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		Oid type;
		Oid function;
		Oid parameter;

		if ((needed & nc_input_bit(i)) == 0)
			continue;
		match->inputs.nulls[i] = true;
		match->known |= nc_input_bit(i);
		type = getBaseType(key->inputs[i].type);
		if (any_value(type) == NULL)
			continue;
		getTypeInputInfo(type, &function, &parameter);
		match->inputs.values[i] =
			OidInputFunctionCall(function, any_value(type), parameter, -1);
		match->inputs.nulls[i] = false;
	}
}

/*
 * Computes a name's key.  Returns false if it has none.
 *
 * The column's length limit is lifted for a name that exceeds it, since a long
 * reservation such as "a.d.m.i.n" can have the key of a name that fits.
 */
static bool
evaluate(KeyMatch *match, NcName name, NcValues *parts, uint64 *hash)
{
	Datum *value = &match->inputs.values[NC_NAME_INPUT];
	NcColumn unlimited = *match->column;

	unlimited.typmod = -1;
	unlimited.max_characters = unlimited.max_bytes;
	if (!(nc_column_value(match->column, name, value) ||
		  nc_column_value(&unlimited, name, value)) ||
		!nc_key_evaluate(match->key, &match->inputs, match->known, parts, hash))
		return false;

	for (int i = 0; i < match->key->nparts; i++)
	{
		if (parts->nulls[i] && reads_name(&match->key->parts[i]))
			return false;
	}
	return true;
}

/*
 * True if the key of the name "other" equals "parts".  We compare only the
 * parts that read the name, by the index's own operators.
 */
static bool
has_key(KeyMatch *match, NcName other, const NcValues *parts)
{
	NcIdentity caller;
	NcValues others;
	bool same = true;

	if (!evaluate(match, other, &others, NULL))
		return false;

	caller = nc_enter_key_code(match->key);
	for (int i = 0; i < match->key->nparts && same; i++)
	{
		NcKeyPart *part = &match->key->parts[i];

		same = !reads_name(part) ||
			   DatumGetBool(FunctionCall2Coll(&part->operators[0].function,
											  part->collation, parts->values[i],
											  others.values[i]));
	}
	nc_leave(caller);
	return same;
}

/*
 * Calls a function that runs the key on reservations.  The current user may
 * have no right to see reservations, and a key could reveal them by a user's
 * function or in an error message.  So such a key runs through
 * nc_key_try_in_secret().  Returns false if the key rejects a value.
 */
static bool
try_key(KeyMatch *match, NcCallback callback)
{
	if (IsInParallelMode() || (match->key->plain && !match->key->can_fail))
		return nc_key_try(match->key, callback, match);
	return nc_key_try_in_secret(match->key, callback, match);
}

/*
 * Hashes the batch, starting at match->next.  If the key raises an error,
 * match->next is left at the reservation that caused it.
 */
static void
hash_remaining(void *arg)
{
	KeyMatch *match = arg;

	for (; match->next < match->count; match->next++)
	{
		NcHashedName *reservation = &match->batch[match->next];
		NcValues parts;

		reservation->has_hash = evaluate(match, nc_case_fold(reservation->name),
										 &parts, &reservation->hash);
	}
}

/* The NcHasher for an index's key.  Skips reservations that the key rejects. */
static void
hash_batch(void *arg, NcHashedName *batch, int count)
{
	KeyMatch *match = arg;

	match->batch = batch;
	match->count = count;
	match->next = 0;
	while (!try_key(match, hash_remaining))
		match->next++;
}

/*
 * Returns a number that changes whenever the key could hash a name differently.
 * For a key that is not plain, that includes a change of role or search_path.
 */
static uint64
hashing_signature(const KeyMatch *match)
{
	uint64 signature = match->key->signature + match->column->fold;

	if (match->key->plain)
		return signature;
	return signature + GetUserId() +
		   nc_hash(namespace_search_path, strlen(namespace_search_path));
}

/* Finds an exact reservation whose key equals "parts", which hash to "hash". */
static const char *
match_exact(KeyMatch *match, const NcValues *parts, uint64 hash)
{
	NcListCacheKey key = {*match->lists->ns, match->lists->reservations,
						  match->key->index, hashing_signature(match),
						  NC_EXACT_NAMES};
	ListCell *cell;

	foreach(cell, nc_list_cache_find(nc_list_cache_get(&key), hash, hash_batch,
									 match))
	{
		NcName stored = nc_name_of_string(lfirst(cell));

		if (has_key(match, nc_case_fold(stored), parts) &&
			nc_if_reserved(match->lists, stored) != NULL)
			return stored.bytes;
	}
	return NULL;
}

/*
 * Returns the number of the key's first part that computes text from the name
 * and compares that text bytewise, or -1 if there is none.
 */
static int
text_part(const NcKey *key)
{
	for (int i = 0; i < key->nparts; i++)
	{
		if (reads_name(&key->parts[i]) && key->parts[i].method == NC_HASH_BYTES)
			return i;
	}
	return -1;
}

static NcName
substring(NcName text, int start, int end)
{
	return (NcName){text.bytes + start, end - start};
}

/* Splits a wildcard into a List of Piece, without their keys. */
static List *
split_at_stars(NcName pattern)
{
	List *pieces = NIL;
	int start = 0;

	for (int i = 0; i <= pattern.length; i++)
	{
		Piece *piece;

		if (i < pattern.length && pattern.bytes[i] != '*')
			continue;
		piece = palloc(sizeof(Piece));
		*piece = (Piece){substring(pattern, start, i), {"", 0}};
		pieces = lappend(pieces, piece);
		start = i + 1;
	}
	return pieces;
}

/*
 * Computes the keys of match->wildcard's pieces.  Leaves is_usable false if
 * some piece has no key.  Also leaves it false if the key reduces every piece
 * to the empty string, since the wildcard would then match all names.
 */
static void
run_key_on_pieces(void *arg)
{
	KeyMatch *match = arg;
	int part = text_part(match->key);
	bool keeps_some = part < 0;
	ListCell *cell;

	foreach(cell, match->wildcard->pieces)
	{
		Piece *piece = lfirst(cell);
		NcValues parts;

		if (piece->text.length == 0)
			continue;
		if (!evaluate(match, piece->text, &parts, &piece->hash))
			return;
		if (part < 0)
			continue;
		piece->keyed = nc_name_of_text(DatumGetTextPCopy(parts.values[part]));
		keeps_some |= piece->keyed.length > 0;
		match->wildcard->respelled |=
			!nc_name_equal(nc_case_fold(piece->keyed), piece->text);
	}
	match->wildcard->is_usable = keeps_some;
}

/*
 * Returns the key's traits, after rebuilding their wildcards if they are stale.
 */
static const NcKeyTraits *
keyed_wildcards(KeyMatch *match)
{
	NcKeyTraits *traits = match->key->traits;
	NcKeyTraits made = *traits;
	MemoryContext caller;
	ListCell *cell;

	made.version = nc_cache_version;
	made.signature = hashing_signature(match);
	if (traits->version == made.version && traits->signature == made.signature)
		return traits;

	/* Reparent this context only on success, so that an error frees it. */
	made.memory =
		AllocSetContextCreate(CurrentMemoryContext, "namecheck keyed wildcards",
							  ALLOCSET_SMALL_SIZES);
	made.wildcards = made.respelled = NIL;
	caller = MemoryContextSwitchTo(made.memory);
	foreach(cell, nc_read_wildcards(match->lists))
	{
		const NcListRow *row = lfirst(cell);
		KeyedWildcard *wildcard = palloc(sizeof(KeyedWildcard));

		CHECK_FOR_INTERRUPTS();
		*wildcard =
			(KeyedWildcard){row, split_at_stars(nc_case_fold(row->text))};
		match->wildcard = wildcard;
		try_key(match, run_key_on_pieces);
		if (wildcard->is_usable)
			made.wildcards = lappend(made.wildcards, wildcard);
		if (wildcard->is_usable && wildcard->respelled)
			made.respelled = lappend(made.respelled, wildcard);
	}
	MemoryContextSwitchTo(caller);

	if (traits->memory != NULL)
		nc_cache_free_later(traits->memory);
	MemoryContextSetParent(made.memory, match->key->memory);
	*traits = made;
	return traits;
}

/* Returns the hash of the key of one of the subject's substrings, memoized. */
static uint64
hash_substring(KeyMatch *match, Subject *subject, int start, int end)
{
	Substring *entry;
	NcValues parts;
	bool found;

	if (subject->hashes == NULL)
		subject->hashes =
			hash_create("namecheck substrings", 32,
						&(HASHCTL){.keysize = sizeof(entry->bounds),
								   .entrysize = sizeof(Substring),
								   .hcxt = CurrentMemoryContext},
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	entry =
		hash_search(subject->hashes, (int[]){start, end}, HASH_ENTER, &found);
	if (found)
		return entry->hash;

	subject->hashed_bytes += end - start;
	if (!evaluate(match, substring(subject->text, start, end), &parts,
				  &entry->hash))
		entry->hash = 0;
	return entry->hash;
}

/* Returns the offset of the next character, or offset + 1 at the text's end. */
static int
next_character(NcName text, int offset)
{
	return offset +
		   (offset < text.length ?
				pg_encoding_mblen(GetDatabaseEncoding(), text.bytes + offset) :
				1);
}

/*
 * Tests whether a piece occurs at offset "start" of the subject.  Returns the
 * offset of its end, or -1.  A wildcard's last piece must end where the subject
 * ends.
 */
static int
piece_end(KeyMatch *match, Subject *subject, const Piece *piece, int start,
		  bool is_last)
{
	NcName text = subject->text;
	int end = start + piece->keyed.length;

	if (!subject->by_hash || piece->text.length == 0)
	{
		bool fits = is_last ? end == text.length : end <= text.length;

		return fits && nc_name_equal(substring(text, start, end),
									 piece->keyed) ?
				   end :
				   -1;
	}

	/* A substring of any length could have the piece's key, so try each. */
	for (end = is_last ? text.length : next_character(text, start);
		 end > start && end <= text.length &&
		 subject->hashed_bytes <= MAX_SEARCH_BYTES;
		 end = next_character(text, end))
	{
		if (hash_substring(match, subject, start, end) == piece->hash)
			return end;
	}
	return -1;
}

/*
 * Searches the subject for a wildcard's pieces, in order, taking the earliest
 * occurrence of each.  If all are found, sets subject->respelled and
 * subject->pattern, and returns true.
 */
static bool
respell(KeyMatch *match, Subject *subject, List *pieces)
{
	const char *text = subject->text.bytes;
	int done = 0;
	ListCell *cell;

	resetStringInfo(&subject->respelled);
	resetStringInfo(&subject->pattern);
	foreach(cell, pieces)
	{
		const Piece *piece = lfirst(cell);
		bool is_last = lnext(pieces, cell) == NULL;
		int start = done;
		int end;

		while ((end = piece_end(match, subject, piece, start, is_last)) < 0)
		{
			CHECK_FOR_INTERRUPTS();
			start = next_character(subject->text, start);
			if (cell == list_head(pieces) || start > subject->text.length)
				return false;
		}
		appendBinaryStringInfo(&subject->respelled, text + done, start - done);
		appendBinaryStringInfo(&subject->respelled, piece->text.bytes,
							   piece->text.length);
		appendBinaryStringInfo(&subject->pattern, text + start, end - start);
		if (!is_last)
			appendStringInfoChar(&subject->pattern, '*');
		done = end;
	}
	return true;
}

/*
 * Confirms what respell() found, and returns the matching wildcard or NULL.
 * The respelled text must have the name's key, and must match a wildcard.
 * There is no match if an allowed word makes an exception, in either the
 * respelled or the original text.
 */
static const char *
match_respelled(KeyMatch *match, const Subject *subject, const NcValues *parts)
{
	NcName respelled = {subject->respelled.data, subject->respelled.len};
	const char *entry = NULL;
	NcMatching matching;
	NcLoose text;

	if (has_key(match, respelled, parts))
		entry = nc_match_reserved_plainly(match->lists, respelled, true);
	if (entry == NULL)
		return NULL;
	matching = nc_lists_matching(match->lists, false);
	nc_loose_skim(&text, subject->text);
	return nc_reservation_matches(
			   (NcName){subject->pattern.data, subject->pattern.len}, &text,
			   &matching) ?
			   entry :
			   NULL;
}

/*
 * Finds a wildcard that matches some name whose key equals "parts".
 *
 * If the key yields text whose own key is the same, as when it drops dots, we
 * search that text for the wildcards' pieces.  That does not work for a digest
 * such as md5(), nor for a nondeterministic collation, which yields no text.
 * For such keys we compare the hash of each piece's key with the hashes of the
 * keys of the name's substrings.
 */
static const char *
match_pattern(KeyMatch *match, const NcValues *parts)
{
	const NcKeyTraits *traits = keyed_wildcards(match);
	int part = text_part(match->key);
	Subject subject = {match->name, true};
	List *wildcards = traits->wildcards;
	const char *entry = NULL;

	if (part >= 0)
	{
		NcName keyed = nc_name_of_text(DatumGetTextPP(parts->values[part]));

		if (nc_name_equal(keyed, match->name) || has_key(match, keyed, parts))
		{
			subject = (Subject){keyed, false};
			wildcards = traits->respelled;
			entry = nc_match_reserved_plainly(match->lists, keyed, true);
		}
	}

	if (entry != NULL || wildcards == NIL)
		return entry;

	initStringInfo(&subject.respelled);
	initStringInfo(&subject.pattern);
	for (int i = 0; i < list_length(wildcards) && entry == NULL; i++)
	{
		const KeyedWildcard *wildcard = list_nth(wildcards, i);

		if (respell(match, &subject, wildcard->pieces))
			entry = match_respelled(match, &subject, parts);
		if (entry == NULL && subject.hashed_bytes > MAX_SEARCH_BYTES &&
			wildcard->row->expires_at > GetCurrentTimestamp())
			entry = wildcard->row->text.bytes;
	}
	pfree(subject.respelled.data);
	pfree(subject.pattern.data);
	hash_destroy(subject.hashes);
	return entry;
}

/*
 * Sets match->entry to a reservation that has the key of match->name, if any.
 */
static void
match_name(void *arg)
{
	KeyMatch *match = arg;
	NcValues parts;
	uint64 hash;

	if (!evaluate(match, match->name, &parts, &hash))
		return;
	if (match->lists->has_exact)
		match->entry = match_exact(match, &parts, hash);
	if (match->entry == NULL && match->lists->has_patterns)
		match->entry = match_pattern(match, &parts);
}

/*
 * Matches a name by evaluating one key, first on the name as given and then on
 * the name case-folded.
 */
static pg_noinline const char *
match_by_key(NcLists *lists, const NcColumn *column, NcKey *key, NcName name)
{
	KeyMatch match = {lists, column, key, .name = name};
	NcName stored = nc_column_fold(column, name);

	/* A name that is too long for the column is refused by another stage. */
	if (!nc_column_fit(column, &stored))
		return NULL;

	/*
	 * We were called from one of this key's own functions.  Do not recurse
	 * here; evaluate.c raises the error for that.
	 */
	if (key->running)
		return NULL;

	/*
	 * A parallel query cannot catch the key's errors.  Return "", which counts
	 * as a match, so that the check answers "maybe".
	 */
	if (IsInParallelMode() && (key->can_fail || !key->parallel_safe))
		return "";

	nc_cache_pin();
	set_scope_inputs(&match);
	try_key(&match, match_name);
	match.name = nc_case_fold(name);
	if (match.entry == NULL && !nc_name_equal(match.name, name))
		try_key(&match, match_name);
	nc_cache_unpin();
	return match.entry;
}

/*
 * Matches a name's lower() in a collation, if that differs from the name's case
 * folding, as it can in Turkish.
 */
static const char *
match_lowered(NcLists *lists, NcName name, Oid collation)
{
	NcName lowered = nc_lower(name, collation);

	if (nc_name_equal(lowered, name) ||
		nc_name_equal(lowered, nc_case_fold(name)))
		return NULL;
	return nc_match_reserved_plainly(lists, lowered, false);
}

/*
 * Returns a reservation that would conflict with the name in one of the
 * source's unique indexes, or NULL.  Returns "" if we are in a parallel query
 * and cannot evaluate some key.
 *
 * Call nc_match_reserved() first, since we skip keys that it already covers.
 */
const char *
nc_match_reserved_by_keys(NcLists *lists, NcSource *source, const NcLoose *name)
{
	List *keys = source->chosen;
	const char *entry = NULL;
	ListCell *cell;

	if (!nc_source_key_covers_all(source))
		keys = list_concat_copy(keys, nc_source_other_keys(source));
	foreach(cell, keys)
	{
		NcKey *key = lfirst(cell);
		const NcKeyTraits *traits = traits_of(key);

		if (!traits->can_hash)
			continue;
		if (!traits->is_common)
			entry = match_by_key(lists, &source->column, key, name->text);
		else if (OidIsValid(traits->lowered_in) &&
				 (name->contents & NC_MAY_HAVE_CAPITAL) != 0 &&
				 (!traits->lowers_ascii ||
				  (name->contents & NC_HAS_NON_ASCII) != 0))
			entry = match_lowered(lists, name->text, traits->lowered_in);
		if (entry != NULL)
			break;
	}
	return entry;
}
