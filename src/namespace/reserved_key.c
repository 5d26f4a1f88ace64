/*
 * reserved_key.c
 *		Matching reservations as a source's unique indexes compare names.
 *
 * If an index drops dots, "ad.min" would conflict with "admin", so it must be
 * reserved too.  Case folding already covers the bare column and lower().  For
 * any other key, a backend computes each exact reservation's key, and keeps the
 * hashes in an NcReservedSet.
 *
 * For a wildcard it computes the key of each piece between the stars.  Where it
 * finds those pieces in a name, it substitutes the wildcard's own spelling:
 * "noreply1" and "no.reply*" give "no.reply1".  The name is reserved if this
 * respelled name has the same key, so an odd key cannot cause a false match.
 *
 * A key is the table owner's code, and may fail on a string that no row has.
 * Such a string has no key, and the check or the write goes on.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"

#include "namespace/namespace.h"

/*
 * A search by hash runs the key on substrings of the name, of which there are
 * quadratically many.  Once it has hashed this many bytes it gives up, and the
 * name counts as reserved.  That allows for every substring of a 350-byte name,
 * or every prefix and suffix of a 2,800-byte one.
 */
#define MAX_SEARCH_BYTES (8 * 1024 * 1024)

/* A run of a wildcard's characters before, between or after its stars. */
typedef struct Piece
{
	NcName text;  /* may be empty */
	NcName keyed; /* the key's text for it, if the key has a text_part() */
	uint64 hash;  /* of its key */
} Piece;

/* A wildcard, with the keys of its pieces. */
typedef struct KeyedWildcard
{
	const char *entry; /* as it is stored */
	TimestampTz expires_at;
	List *pieces;	/* at least two */
	bool respelled; /* the key's text differs from some piece, beyond case */
} KeyedWildcard;

/* How a key applies to reservations.  It is cached in the NcKey. */
typedef struct NcKeyTraits
{
	bool can_hash;	   /* if not, the key is not applied at all */
	bool is_common;	   /* some part is the name itself, or its lower() */
	Oid lowered_in;	   /* the collation of that lower(), or InvalidOid */
	bool lowers_ascii; /* it lowers ASCII as case folding does */

	/* Set by keyed_wildcards(). */
	MemoryContext memory;
	List *wildcards;  /* of KeyedWildcard */
	List *respelled;  /* the ones that the key spells differently */
	uint64 version;	  /* nc_cache_version when they were made */
	uint64 signature; /* hash_signature() at that time */
} NcKeyTraits;

/* The text in which a wildcard's pieces are searched for. */
typedef struct Subject
{
	NcName text;
	bool by_hash;	  /* the text is the name, not its key's value */
	HTAB *hashes;	  /* of Substring; made on first use */
	int hashed_bytes; /* the total length of those substrings */

	/* Set by respell(). */
	StringInfoData respelled; /* the text, with the wildcard's spelling */
	StringInfoData pattern;	  /* the wildcard, with the text's spelling */
} Subject;

/* The remembered hash of the key of a part of a Subject. */
typedef struct Substring
{
	int bounds[2]; /* its start and its end; the key of the hash table */
	uint64 hash;   /* 0 if it has no key */
} Substring;

/* The state of matching one name by one key, passed to the callbacks. */
typedef struct Call
{
	NcReservations *reservations;
	const NcColumn *column;
	NcKey *key;
	NcValues inputs;
	uint64 known; /* a bit for each of the inputs that is set */

	/* For match_name(). */
	NcName name;
	const char *entry;

	/* For hash_members(). */
	NcSetMember *members;
	int count;
	int next;

	/* For run_key_on_pieces(). */
	KeyedWildcard *wildcard;
	bool is_usable;
} Call;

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
		const FuncExpr *call = (FuncExpr *) part->expression;

		if (part->input == NC_NAME_INPUT &&
			(part->method == NC_HASH_BYTES ||
			 (nc_part_equality(part) == F_BPCHAREQ &&
			  get_collation_isdeterministic(part->collation))))
		{
			*lowered_in = InvalidOid;
			return true;
		}

		if (part->method == NC_HASH_BYTES && part->lowers_name)
			*lowered_in = call->inputcollid;
		else if (part->input == NC_NAME_INPUT && part->is_citext)
			*lowered_in = DEFAULT_COLLATION_OID;
	}
	return OidIsValid(*lowered_in);
}

/* Returns the set of inputs that are read together with the name. */
static uint64
inputs_beside_name(const NcKey *key)
{
	uint64 inputs = 0;

	for (int i = 0; i < key->nparts; i++)
		inputs |= reads_name(&key->parts[i]) ? key->parts[i].reads : 0;
	return inputs;
}

/* True if some part reads the name, and every part we compute has a hash. */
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

/* Returns an arbitrary literal of a type, or NULL if we know none. */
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
 * scope, so a scope column is left unknown, unless an expression combines it
 * with the name.  Then it gets an arbitrary value.
 */
static void
set_scope(Call *call)
{
	const NcKey *key = call->key;
	uint64 needed = inputs_beside_name(key);

	call->known = nc_input_bit(NC_NAME_INPUT);
	call->inputs.nulls[NC_NAME_INPUT] = false;
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		Oid type;
		Oid function;
		Oid parameter;

		if ((needed & nc_input_bit(i)) == 0)
			continue;
		call->inputs.nulls[i] = true;
		call->known |= nc_input_bit(i);
		type = getBaseType(key->inputs[i].type);
		if (any_value(type) == NULL)
			continue;
		getTypeInputInfo(type, &function, &parameter);
		call->inputs.values[i] =
			OidInputFunctionCall(function, any_value(type), parameter, -1);
		call->inputs.nulls[i] = false;
	}
}

/*
 * Computes a name's key.  Returns false if it has none.
 *
 * The column's length limit is lifted for a name that exceeds it, since a long
 * reservation such as "a.d.m.i.n" can have the key of a name that fits.
 */
static bool
evaluate(Call *call, NcName name, NcValues *parts, uint64 *hash)
{
	Datum *value = &call->inputs.values[NC_NAME_INPUT];
	NcColumn unlimited = *call->column;

	unlimited.typmod = -1;
	unlimited.max_characters = unlimited.max_bytes;
	if (!(nc_column_value(call->column, name, value) ||
		  nc_column_value(&unlimited, name, value)) ||
		!nc_key_evaluate(call->key, &call->inputs, call->known, parts, hash))
		return false;

	for (int i = 0; i < call->key->nparts; i++)
	{
		if (parts->nulls[i] && reads_name(&call->key->parts[i]))
			return false;
	}
	return true;
}

/*
 * True if another name's key equals these parts, by the index's operators, in
 * each part that reads the name.
 */
static bool
has_key(Call *call, NcName other, const NcValues *parts)
{
	NcIdentity caller;
	NcValues others;
	bool same = true;

	if (!evaluate(call, other, &others, NULL))
		return false;

	caller = nc_enter_key_code(call->key);
	for (int i = 0; i < call->key->nparts && same; i++)
	{
		NcKeyPart *part = &call->key->parts[i];

		same = !reads_name(part) ||
			   DatumGetBool(FunctionCall2Coll(&part->operators[0].function,
											  part->collation, parts->values[i],
											  others.values[i]));
	}
	nc_leave(caller);
	return same;
}

/*
 * Calls a function that runs the key on reservations, which the caller may not
 * see.  Returns false if the key rejects a value.
 */
static bool
try_key(Call *call, NcCallback callback)
{
	if (IsInParallelMode() || (call->key->plain && !call->key->can_fail))
		return nc_key_try(call->key, callback, call);
	return nc_key_try_in_secret(call->key, callback, call);
}

/* Hashes the members from call->next on.  After an error, that one failed. */
static void
hash_remaining(void *arg)
{
	Call *call = arg;

	for (; call->next < call->count; call->next++)
	{
		NcSetMember *member = &call->members[call->next];
		NcValues parts;

		member->has_hash =
			evaluate(call, nc_case_fold(member->name), &parts, &member->hash);
	}
}

/* The NcSetHasher for a key.  It skips a reservation that the key fails on. */
static void
hash_members(void *arg, NcSetMember *members, int count)
{
	Call *call = arg;

	call->members = members;
	call->count = count;
	call->next = 0;
	while (!try_key(call, hash_remaining))
		call->next++;
}

/*
 * Hashes everything that decides a key's hashes.  For a user's function, that
 * includes the role and the search_path.
 */
static uint64
hash_signature(const Call *call)
{
	uint64 signature = call->key->signature + call->column->fold;

	if (call->key->plain)
		return signature;
	return signature + GetUserId() +
		   nc_hash(namespace_search_path, strlen(namespace_search_path));
}

/* Finds an exact reservation with this key. */
static const char *
match_exact(Call *call, const NcValues *parts, uint64 hash)
{
	const NcReservations *reservations = call->reservations;
	NcSetId id = {*reservations->ns, reservations->table, call->key->index,
				  hash_signature(call)};
	ListCell *cell;

	foreach(cell, nc_reserved_set_find(nc_reserved_set_get(&id), hash,
									   hash_members, call))
	{
		NcName stored = nc_name_of_string(lfirst(cell));

		if (has_key(call, nc_case_fold(stored), parts) &&
			nc_is_reserved_as(id.table, NameStr(id.ns), stored))
			return stored.bytes;
	}
	return NULL;
}

/*
 * Returns the first part that computes text from the name and compares it
 * bytewise, or -1.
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

/* Returns a wildcard's list of Piece. */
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
 * Computes the keys of a wildcard's pieces.  The wildcard is not usable if one
 * has no key, or if the key drops them all, as it would then match every name.
 */
static void
run_key_on_pieces(void *arg)
{
	Call *call = arg;
	int part = text_part(call->key);
	bool keeps_some = part < 0;
	ListCell *cell;

	foreach(cell, call->wildcard->pieces)
	{
		Piece *piece = lfirst(cell);
		NcValues parts;

		if (piece->text.length == 0)
			continue;
		if (!evaluate(call, piece->text, &parts, &piece->hash))
			return;
		if (part < 0)
			continue;
		piece->keyed = nc_name_of_text(DatumGetTextPCopy(parts.values[part]));
		keeps_some |= piece->keyed.length > 0;
		call->wildcard->respelled |=
			!nc_name_equal(nc_case_fold(piece->keyed), piece->text);
	}
	call->is_usable = keeps_some;
}

/* Brings the wildcards in a key's traits up to date, and returns the traits. */
static const NcKeyTraits *
keyed_wildcards(Call *call)
{
	NcKeyTraits *traits = call->key->traits;
	NcKeyTraits made = *traits;
	MemoryContext caller;
	ListCell *cell;

	made.version = nc_cache_version;
	made.signature = hash_signature(call);
	if (traits->version == made.version && traits->signature == made.signature)
		return traits;

	/* Reparent this only on success, so that an error frees it. */
	made.memory =
		AllocSetContextCreate(CurrentMemoryContext, "namecheck keyed wildcards",
							  ALLOCSET_SMALL_SIZES);
	made.wildcards = made.respelled = NIL;
	caller = MemoryContextSwitchTo(made.memory);
	foreach(cell, nc_reservations_wildcards(call->reservations))
	{
		const NcWildcard *stored = lfirst(cell);
		KeyedWildcard *wildcard = palloc(sizeof(KeyedWildcard));

		CHECK_FOR_INTERRUPTS();
		*wildcard = (KeyedWildcard){stored->entry, stored->expires_at,
									split_at_stars(stored->pattern)};
		call->wildcard = wildcard;
		call->is_usable = false;
		if (list_length(wildcard->pieces) > 1)
			try_key(call, run_key_on_pieces);
		if (call->is_usable)
			made.wildcards = lappend(made.wildcards, wildcard);
		if (call->is_usable && wildcard->respelled)
			made.respelled = lappend(made.respelled, wildcard);
	}
	MemoryContextSwitchTo(caller);

	if (traits->memory != NULL)
		nc_cache_free_later(traits->memory);
	MemoryContextSetParent(made.memory, call->key->memory);
	*traits = made;
	return traits;
}

/* Returns the hash of a substring's key, which is computed only once. */
static uint64
hash_substring(Call *call, Subject *subject, int start, int end)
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
	if (!evaluate(call, substring(subject->text, start, end), &parts,
				  &entry->hash))
		entry->hash = 0;
	return entry->hash;
}

/* Returns the offset of the next character; past the end, one more. */
static int
next_character(NcName text, int offset)
{
	return offset +
		   (offset < text.length ?
				pg_encoding_mblen(GetDatabaseEncoding(), text.bytes + offset) :
				1);
}

/*
 * Returns where a piece ends if it starts at this offset of the subject, or
 * else -1.  A wildcard's last piece must end where the subject does.
 */
static int
piece_end(Call *call, Subject *subject, const Piece *piece, int start,
		  bool is_last)
{
	NcName text = subject->text;
	int end = start + piece->keyed.length;

	if (!subject->by_hash || piece->text.length == 0)
		return (is_last ? end == text.length : end <= text.length) &&
					   nc_name_equal(substring(text, start, end),
									 piece->keyed) ?
				   end :
				   -1;

	for (end = is_last ? text.length : next_character(text, start);
		 end > start && end <= text.length &&
		 subject->hashed_bytes <= MAX_SEARCH_BYTES;
		 end = next_character(text, end))
	{
		if (hash_substring(call, subject, start, end) == piece->hash)
			return end;
	}
	return -1;
}

/* Finds a wildcard's pieces in the subject, each as early as it can be. */
static bool
respell(Call *call, Subject *subject, List *pieces)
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

		while ((end = piece_end(call, subject, piece, start, is_last)) < 0)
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
 * Returns the wildcard that a respelled subject matches, or NULL.  An allowed
 * word excuses the match in either spelling.
 */
static const char *
match_respelled(Call *call, const Subject *subject, const NcValues *parts)
{
	NcName respelled = {subject->respelled.data, subject->respelled.len};
	const char *entry = NULL;
	NcMatching matching;
	NcLoose text;

	if (has_key(call, respelled, parts))
		entry =
			nc_reservations_match_plainly(call->reservations, respelled, true);
	if (entry == NULL)
		return NULL;
	matching = nc_plain_matching(call->reservations);
	nc_loose_skim(&text, subject->text);
	return nc_reservation_matches(
			   (NcName){subject->pattern.data, subject->pattern.len}, &text,
			   &matching) ?
			   entry :
			   NULL;
}

/*
 * Finds a wildcard that matches some name with this key.
 *
 * If the key's value is text, and is its own key, we search that text.  A
 * digest is not its own key, and a collation gives no text, so then we compare
 * the hashes of the keys of the name's substrings with those of the pieces.  If
 * that search gives up, the name is taken to match.
 */
static const char *
match_pattern(Call *call, const NcValues *parts)
{
	const NcKeyTraits *traits = keyed_wildcards(call);
	int part = text_part(call->key);
	Subject subject = {call->name, true};
	List *wildcards = traits->wildcards;
	const char *entry = NULL;

	if (part >= 0)
	{
		NcName keyed = nc_name_of_text(DatumGetTextPP(parts->values[part]));

		if (nc_name_equal(keyed, call->name) || has_key(call, keyed, parts))
		{
			subject = (Subject){keyed, false};
			wildcards = traits->respelled;
			entry =
				nc_reservations_match_plainly(call->reservations, keyed, true);
		}
	}

	if (entry != NULL || wildcards == NIL)
		return entry;

	initStringInfo(&subject.respelled);
	initStringInfo(&subject.pattern);
	for (int i = 0; i < list_length(wildcards) && entry == NULL; i++)
	{
		const KeyedWildcard *wildcard = list_nth(wildcards, i);

		if (respell(call, &subject, wildcard->pieces))
			entry = match_respelled(call, &subject, parts);
		if (entry == NULL && subject.hashed_bytes > MAX_SEARCH_BYTES &&
			wildcard->expires_at > GetCurrentTimestamp())
			entry = wildcard->entry;
	}
	pfree(subject.respelled.data);
	pfree(subject.pattern.data);
	hash_destroy(subject.hashes);
	return entry;
}

/* Sets call->entry to a reservation that has the key of call->name, if any. */
static void
match_name(void *arg)
{
	Call *call = arg;
	NcValues parts;
	uint64 hash;

	if (!evaluate(call, call->name, &parts, &hash))
		return;
	if (call->reservations->has_exact)
		call->entry = match_exact(call, &parts, hash);
	if (call->entry == NULL && call->reservations->has_patterns)
		call->entry = match_pattern(call, &parts);
}

/* Matches a name by running a key, on the name as it is and case-folded. */
static pg_noinline const char *
match_by_running(NcReservations *reservations, const NcColumn *column,
				 NcKey *key, NcName name)
{
	Call call = {reservations, column, key, .name = name};
	NcName stored = nc_column_fold(column, name);

	/* The name is too long to be stored, and is refused for that. */
	if (!nc_column_fit(column, &stored))
		return NULL;

	/* The key's own function is checking a name; evaluate.c will raise. */
	if (key->running)
		return NULL;

	/* A parallel query cannot catch errors, but it may answer maybe. */
	if (IsInParallelMode() && (key->can_fail || !key->parallel_safe))
		return "";

	nc_cache_pin();
	set_scope(&call);
	try_key(&call, match_name);
	call.name = nc_case_fold(name);
	if (call.entry == NULL && !nc_name_equal(call.name, name))
		try_key(&call, match_name);
	nc_cache_unpin();
	return call.entry;
}

/* Matches a name's lower(), which in Turkish differs from its case folding. */
static const char *
match_lowered(NcReservations *reservations, NcName name, Oid collation)
{
	NcName lowered = nc_lower(name, collation);

	if (nc_name_equal(lowered, name) ||
		nc_name_equal(lowered, nc_case_fold(name)))
		return NULL;
	return nc_reservations_match_plainly(reservations, lowered, false);
}

/*
 * Returns a reservation that conflicts with the name in any of the source's
 * unique indexes, or NULL.  Call nc_reservations_match() first, as its matches
 * may be missed here.  In a parallel query that cannot run a key, returns "".
 */
const char *
nc_reservations_match_key(NcReservations *reservations, NcSource *source,
						  const NcLoose *name)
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
			entry = match_by_running(reservations, &source->column, key,
									 name->text);
		else if (OidIsValid(traits->lowered_in) &&
				 (name->contents & NC_MAY_HAVE_CAPITAL) != 0 &&
				 (!traits->lowers_ascii ||
				  (name->contents & NC_HAS_NON_ASCII) != 0))
			entry = match_lowered(reservations, name->text, traits->lowered_in);
		if (entry != NULL)
			break;
	}
	return entry;
}
