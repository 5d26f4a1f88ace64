/*
 * audit_pairs.c
 *		Finding the pairs of existing names that look alike, for the audit.
 *
 * We sort the names into groups that have the same look-alike key and scope.
 * Within a group, each name is paired with the first name that it resembles, so
 * n names give at most n - 1 pairs.  We call tuplesort directly, since an
 * equivalent query with a window function takes longer than the whole audit
 * does.
 *
 * Tables may have different scope columns.  If users have a tenant and teams
 * have none, each user must be compared with every team, but not with the users
 * of other tenants.  So a user's name is sorted twice: with its tenant, and
 * with no scope, like a team's.  In general, a name has a copy for each source
 * whose scope columns are a subset of its own.  The extra copies are marked
 * "narrower", and two narrower copies are never compared with each other.
 */
#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "check/check.h"

struct NcPairSearch
{
	const NcNamespace *ns;
	List **scopes;		  /* for each source, the result of wider_scopes() */
	Tuplesortstate *sort; /* of bytea values made by encode_name() */

	/* The group that the sort is returning now. */
	MemoryContext group_memory;
	bytea *first;	/* the group's first name */
	HTAB *readings; /* of Reading; NULL while the group has one name */
	int64 count;	/* of the names entered in "readings" */
};

/* The location of a row. */
typedef struct RowId
{
	Oid table;
	BlockNumber block;
	uint32 offset;
} RowId;

/* A name as the sort returns it.  The fields point into the sorted value. */
typedef struct SortedName
{
	NcName group; /* the look-alike key and the hash of the scope */
	bool is_narrower;
	NcAuditedName audited;
	const char *row; /* an unaligned RowId */
} SortedName;

/*
 * A hash table entry that maps one hash of an NcAppearance to the group's first
 * name with that hash.
 */
typedef struct Reading
{
	uint64 hash; /* see reading_hash() */
	int64 position;
	const bytea *name;
} Reading;

/*
 * Sets *inputs to a bitmap of the inputs of "key" that are scope columns of
 * "wider".  Returns false if "key" lacks one of those columns.
 */
static bool
find_columns(const NcKey *wider, const NcKey *key, uint64 *inputs)
{
	int found = 1;

	*inputs = 0;
	for (int i = NC_NAME_INPUT + 1; i < wider->nasked; i++)
	{
		for (int j = NC_NAME_INPUT + 1; j < key->nasked; j++)
		{
			if (strcmp(NameStr(wider->inputs[i].name),
					   NameStr(key->inputs[j].name)) != 0)
				continue;
			*inputs |= nc_input_bit(j);
			found++;
		}
	}
	return found == wider->nasked;
}

/*
 * Lists the scopes in which a key's names must be compared: the key's own, and
 * any other source's scope whose columns are a subset of the key's.  Each is a
 * uint64 bitmap of the key's inputs, and is listed once.
 */
static List *
wider_scopes(const NcKey *key, List *sources)
{
	List *scopes = NIL;
	ListCell *cell;

	foreach(cell, sources)
	{
		uint64 inputs;
		bool is_new = find_columns(nc_audited_key(lfirst(cell)), key, &inputs);

		for (int i = 0; is_new && i < list_length(scopes); i++)
			is_new = inputs != *(uint64 *) list_nth(scopes, i);
		if (is_new)
			scopes = lappend(scopes, memcpy(palloc(sizeof(inputs)), &inputs,
											sizeof(inputs)));
	}
	return scopes;
}

/* Starts a search.  The cache must stay pinned until nc_pairs_report() ends. */
NcPairSearch *
nc_pairs_begin(const NcNamespace *ns)
{
	NcPairSearch *search = palloc0(sizeof(NcPairSearch));

	search->ns = ns;
	search->scopes = palloc(list_length(ns->sources) * sizeof(List *));
	for (int i = 0; i < list_length(ns->sources); i++)
		search->scopes[i] =
			wider_scopes(nc_audited_key(list_nth(ns->sources, i)), ns->sources);
	search->sort = tuplesort_begin_datum(
		BYTEAOID, lookup_type_cache(BYTEAOID, TYPECACHE_LT_OPR)->lt_opr,
		InvalidOid, false, maintenance_work_mem, NULL, TUPLESORT_NONE);
	return search;
}

/*
 * Hashes a row's value of one scope column.  We hash the index columns that are
 * computed from it, so that values are equal when the index finds them equal;
 * for example, a citext tenant ignores case.  If each such index column also
 * reads the name or has no hash function, we hash the value's text instead.
 */
static uint64
hash_column(NcKey *key, int input, TupleTableSlot *row, const NcValues *parts)
{
	uint64 hash = 0;
	bool hashed = false;
	const char *text;

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		if ((part->reads & nc_input_bit(input)) == 0 ||
			(part->reads & nc_input_bit(NC_NAME_INPUT)) != 0 ||
			part->method == NC_HASH_NONE)
			continue;
		hash += parts->nulls[i] ? 0 : nc_hash_part(part, parts->values[i]);
		hashed = true;
	}
	if (hashed)
		return hash;
	text = nc_column_as_text(
		row, nc_slot_column(row, NameStr(key->inputs[input].name)));
	return text != NULL ? nc_hash(text, strlen(text)) : 0;
}

/*
 * Hashes the names and values of the scope columns in the bitmap "inputs".  The
 * hashes are summed, because tables may have the columns in any order.
 */
static uint64
hash_scope(NcKey *key, uint64 inputs, TupleTableSlot *row,
		   const NcValues *parts)
{
	NcIdentity caller = nc_enter_key_code(key);
	uint64 sum = 0;

	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		const char *column = NameStr(key->inputs[i].name);
		uint64 both[2];

		if ((inputs & nc_input_bit(i)) == 0)
			continue;
		both[0] = nc_hash(column, strlen(column));
		both[1] = hash_column(key, i, row, parts);
		sum += nc_hash(both, sizeof(both));
	}
	nc_leave(caller);
	return sum;
}

static void
send_terminated(StringInfo buffer, NcName string)
{
	pq_sendbytes(buffer, string.bytes, string.length);
	pq_sendbyte(buffer, '\0');
}

/*
 * Packs a name into a bytea.  The fields are laid out so that the byteas sort
 * by group, then with narrower copies last, then by name and source.
 */
static bytea *
encode_name(const NcAuditedName *name, uint64 scope_hash, bool is_narrower,
			TupleTableSlot *slot)
{
	RowId row = {slot->tts_tableOid, ItemPointerGetBlockNumber(&slot->tts_tid),
				 ItemPointerGetOffsetNumber(&slot->tts_tid)};
	NcKeyBuffer key;
	StringInfoData buffer;

	pq_begintypsend(&buffer);
	send_terminated(&buffer, nc_lookalike_key(name->name, &key));
	pq_sendint64(&buffer, scope_hash);
	pq_sendbyte(&buffer, is_narrower);
	send_terminated(&buffer, name->name);
	pq_sendint32(&buffer, name->source);
	pq_sendbytes(&buffer, (const char *) &row, sizeof(row));
	send_terminated(&buffer, nc_name_of_string(name->scope));
	return pq_endtypsend(&buffer);
}

/* Unpacks what encode_name() made. */
static SortedName
decode_name(const bytea *value)
{
	StringInfoData buffer = {VARDATA(value), (int) VARSIZE(value) - VARHDRSZ};
	SortedName name;

	pq_getmsgrawstring(&buffer);
	pq_getmsgint64(&buffer);
	name.group = (NcName){buffer.data, buffer.cursor};
	name.is_narrower = pq_getmsgbyte(&buffer);
	name.audited.name = nc_name_of_string(pq_getmsgrawstring(&buffer));
	name.audited.source = (int) pq_getmsgint(&buffer, sizeof(int32));
	name.row = pq_getmsgbytes(&buffer, sizeof(RowId));
	name.audited.scope = pq_getmsgrawstring(&buffer);
	return name;
}

/*
 * Adds a row's name to the search, unless a partial index omits the row.
 * "inputs" has the row's values for the source's nc_audited_key().
 */
void
nc_pairs_add(NcPairSearch *search, const NcAuditedName *name,
			 TupleTableSlot *row, const NcValues *inputs)
{
	NcKey *key = nc_audited_key(list_nth(search->ns->sources, name->source));
	uint64 own = nc_first_inputs(key->nasked) & ~nc_input_bit(NC_NAME_INPUT);
	NcValues parts;
	ListCell *cell;

	if (name->name.length > NC_MAX_NAME_BYTES ||
		((key->nconditions > 0 || key->nasked > 1) &&
		 !nc_key_evaluate(key, inputs, NC_ALL_INPUTS, &parts, NULL)))
		return;

	foreach(cell, search->scopes[name->source])
	{
		uint64 scope = *(uint64 *) lfirst(cell);
		bytea *value = encode_name(name, hash_scope(key, scope, row, &parts),
								   scope != own, row);

		tuplesort_putdatum(search->sort, PointerGetDatum(value), false);
	}
}

/* Makes a key for search->readings from one of an appearance's hashes. */
static uint64
reading_hash(uint64 hash, NcReading reading, int variant)
{
	return hash + (uint64) reading * NC_LOOK_VARIANTS + variant;
}

/*
 * Returns the group's first name that looks like "name", or NULL.  This has the
 * effect of calling nc_appear_alike() on every earlier name, in constant time.
 * A name in another column of the same row does not count.
 */
static const Reading *
find_lookalike(const NcPairSearch *search, const SortedName *name,
			   const NcAppearance *appearance)
{
	const Reading *first = NULL;

	for (NcReading reading = 0; reading < NC_READINGS; reading++)
	{
		for (int i = 0; i < NC_LOOK_VARIANTS; i++)
		{
			uint64 hash = reading_hash(appearance->hashes[reading][i],
									   nc_opposite_reading(reading), i);
			const Reading *found =
				hash_search(search->readings, &hash, HASH_FIND, NULL);

			if (found != NULL &&
				(first == NULL || found->position < first->position) &&
				memcmp(decode_name(found->name).row, name->row,
					   sizeof(RowId)) != 0)
				first = found;
		}
	}
	return first;
}

static bytea *
copy_into_group(NcPairSearch *search, const bytea *value)
{
	return memcpy(MemoryContextAlloc(search->group_memory, VARSIZE(value)),
				  value, VARSIZE(value));
}

/* Enters a name in its group, under each hash that no earlier name has. */
static void
add_readings(NcPairSearch *search, const bytea *value,
			 const NcAppearance *appearance)
{
	const bytea *copy = NULL;

	for (NcReading reading = 0; reading < NC_READINGS; reading++)
	{
		for (int i = 0; i < NC_LOOK_VARIANTS; i++)
		{
			uint64 hash =
				reading_hash(appearance->hashes[reading][i], reading, i);
			bool found;
			Reading *entry =
				hash_search(search->readings, &hash, HASH_ENTER, &found);

			if (found)
				continue;
			copy = copy != NULL ? copy : copy_into_group(search, value);
			*entry = (Reading){hash, search->count, copy};
		}
	}
	search->count++;
}

/*
 * Takes the next name from the sort, and returns an earlier name of its group
 * that it resembles, or NULL.  Most groups have only one name, so appearances
 * are computed only from a group's second name on.
 */
static const bytea *
join_group(NcPairSearch *search, const bytea *value)
{
	const NcRules *rules = search->ns->settings->rules;
	SortedName name = decode_name(value);
	SortedName first =
		search->first != NULL ? decode_name(search->first) : name;
	NcAppearance appearance;
	const Reading *found;

	if (search->first == NULL || !nc_name_equal(first.group, name.group))
	{
		MemoryContextReset(search->group_memory);
		search->first = copy_into_group(search, value);
		search->readings = NULL;
		return NULL;
	}
	if (first.is_narrower)
		return NULL;

	if (search->readings == NULL)
	{
		HASHCTL control = {.keysize = sizeof(uint64),
						   .entrysize = sizeof(Reading),
						   .hcxt = search->group_memory};

		search->readings = hash_create("namecheck readings", 16, &control,
									   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		appearance = nc_appearance(first.audited.name, rules);
		add_readings(search, search->first, &appearance);
	}

	appearance = nc_appearance(name.audited.name, rules);
	found = find_lookalike(search, &name, &appearance);
	if (!name.is_narrower)
		add_readings(search, value, &appearance);
	return found != NULL ? found->name : NULL;
}

/* Sorts the names, calls "report" for each pair, and ends the search. */
void
nc_pairs_report(NcPairSearch *search, NcReportPair report, void *arg)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck pair", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Datum value;
	bool isnull;

	search->group_memory = AllocSetContextCreate(caller, "namecheck group",
												 ALLOCSET_DEFAULT_SIZES);
	tuplesort_performsort(search->sort);
	while (nc_tuplesort_getdatum(search->sort, &value, &isnull))
	{
		const bytea *next = DatumGetByteaP(value);
		const bytea *earlier = join_group(search, next);

		CHECK_FOR_INTERRUPTS();
		if (earlier != NULL)
			report(arg, decode_name(next).audited,
				   decode_name(earlier).audited);
		MemoryContextReset(scratch);
	}

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	MemoryContextDelete(search->group_memory);
	tuplesort_end(search->sort);
}
