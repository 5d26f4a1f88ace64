/*
 * pairs.c
 *		Finding the names of a namespace that look alike, by sorting them.
 *
 * Names are sorted by skeleton and scope, on disk if need be.  Each but the
 * first of a group is then paired with the first, so n names give n - 1 pairs.
 *
 * Tables may have different scope columns.  Those with the same set share a
 * "level".  A table with more columns is also a guest at that level, where its
 * names are paired only with those of the level's own tables.  So a tenant's
 * user is compared with every group, if groups have no tenant.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "check/check.h"
#include "core/unicode.h"

/* As namecheck_set_rules() has them. */
#define DEFAULT_SEPARATORS "._-"

/* The columns that are sorted.  The first two make a group. */
enum
{
	SKELETON,
	SCOPE_HASH, /* of the level and of the row's values at that level */
	IS_GUEST,
	NAME,
	SOURCE, /* its place in the namespace's list */
	SORT_KEYS,
	LEAF = SORT_KEYS, /* with the next, the row that has the name */
	ROW,
	SCOPE,
	COLUMNS
};

static const Oid column_types[COLUMNS] = {
	[SKELETON] = TEXTOID, [SCOPE_HASH] = INT8OID, [IS_GUEST] = BOOLOID,
	[NAME] = TEXTOID,	  [SOURCE] = INT4OID,	  [LEAF] = OIDOID,
	[ROW] = TIDOID,		  [SCOPE] = TEXTOID};

/* How one source's names are sorted at one level. */
typedef struct Placement
{
	int level;
	uint64 inputs; /* of the source's key: the level's columns */
	bool is_guest; /* the key has more */
} Placement;

/* The arguments and the result of hash_scope(). */
typedef struct ScopeHash
{
	NcKey *key;
	const Placement *placement;
	const NcValues *inputs;
	const NcValues *parts;
	uint64 sum;
} ScopeHash;

struct NcPairs
{
	List *sources;
	List **placements; /* for each of those */
	NcName separators;
	TupleDesc desc;
	TupleTableSlot *slot; /* for putting a name in */
	Tuplesortstate *sort;
};

/* Finds one key's scope columns among another's.  False if any is missing. */
static bool
find_columns(const NcKey *wanted, const NcKey *key, uint64 *inputs)
{
	int found = 1;

	*inputs = 0;
	for (int i = NC_NAME_INPUT + 1; i < wanted->nasked; i++)
	{
		for (int j = NC_NAME_INPUT + 1; j < key->nasked; j++)
		{
			if (strcmp(NameStr(wanted->inputs[i].name),
					   NameStr(key->inputs[j].name)) != 0)
				continue;
			*inputs |= nc_input_bit(j);
			found++;
		}
	}
	return found == wanted->nasked;
}

/* Returns one key for each distinct set of scope columns. */
static List *
find_levels(List *sources)
{
	List *levels = NIL;
	ListCell *cell;

	foreach(cell, sources)
	{
		NcKey *key = nc_audited_key(lfirst(cell));
		bool known = false;
		uint64 inputs;

		for (int i = 0; i < list_length(levels) && !known; i++)
		{
			const NcKey *level = list_nth(levels, i);

			known = level->nasked == key->nasked &&
					find_columns(level, key, &inputs);
		}
		if (!known)
			levels = lappend(levels, key);
	}
	return levels;
}

static List *
find_placements(const NcKey *key, List *levels)
{
	List *placements = NIL;

	for (int i = 0; i < list_length(levels); i++)
	{
		const NcKey *level = list_nth(levels, i);
		Placement *placement;
		uint64 inputs;

		if (!find_columns(level, key, &inputs))
			continue;
		placement = palloc(sizeof(Placement));
		*placement = (Placement){i, inputs, key->nasked > level->nasked};
		placements = lappend(placements, placement);
	}
	return placements;
}

static void
begin_sort(NcPairs *pairs)
{
	AttrNumber columns[SORT_KEYS];
	Oid operators[SORT_KEYS];
	Oid collations[SORT_KEYS];
	bool nulls_first[SORT_KEYS] = {0};

	pairs->desc = CreateTemplateTupleDesc(COLUMNS);
	for (int i = 0; i < COLUMNS; i++)
		TupleDescInitEntry(pairs->desc, (AttrNumber) (i + 1), NULL,
						   column_types[i], -1, 0);
	TupleDescFinalize(pairs->desc);

	for (int i = 0; i < SORT_KEYS; i++)
	{
		columns[i] = (AttrNumber) (i + 1);
		operators[i] =
			lookup_type_cache(column_types[i], TYPECACHE_LT_OPR)->lt_opr;
		collations[i] =
			column_types[i] == TEXTOID ? C_COLLATION_OID : InvalidOid;
	}
	pairs->slot = MakeSingleTupleTableSlot(pairs->desc, &TTSOpsVirtual);
	pairs->sort = tuplesort_begin_heap(
		pairs->desc, SORT_KEYS, columns, operators, collations, nulls_first,
		maintenance_work_mem, NULL, TUPLESORT_NONE);
}

/* Starts a search.  The cache must stay pinned until it is finished. */
NcPairs *
nc_pairs_begin(const NcNamespace *ns)
{
	const NcRules *rules = ns->settings->rules;
	NcPairs *pairs = palloc(sizeof(NcPairs));
	List *levels = find_levels(ns->sources);

	pairs->sources = ns->sources;
	pairs->separators = nc_name_of_string(rules != NULL ? rules->separators :
														  DEFAULT_SEPARATORS);
	pairs->placements = palloc(list_length(ns->sources) * sizeof(List *));
	for (int i = 0; i < list_length(ns->sources); i++)
		pairs->placements[i] =
			find_placements(nc_audited_key(list_nth(ns->sources, i)), levels);
	begin_sort(pairs);
	return pairs;
}

/*
 * Hashes what one scope column comes to in a row.  That is how the key's parts
 * see it, so that a citext tenant has no case.  If it is only ever mixed with
 * the name, or has no hash function, it is its text.
 */
static uint64
hash_column(NcKey *key, int input, const NcValues *inputs,
			const NcValues *parts)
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
	text = hashed ? NULL : nc_input_as_text(key, inputs, input);
	return text != NULL ? nc_hash(text, strlen(text)) : hash;
}

/*
 * Hashes a row's scope at a level.  It is a sum, as tables may have the columns
 * in any order.
 */
static void
hash_scope(void *arg)
{
	ScopeHash *call = arg;

	call->sum = call->placement->level;
	for (int i = NC_NAME_INPUT + 1; i < call->key->nasked; i++)
	{
		const char *column = NameStr(call->key->inputs[i].name);
		uint64 both[2];

		if ((call->placement->inputs & nc_input_bit(i)) == 0)
			continue;
		both[0] = nc_hash(column, strlen(column));
		both[1] = hash_column(call->key, i, call->inputs, call->parts);
		call->sum += nc_hash(both, sizeof(both));
	}
}

static Datum
text_of(NcName name)
{
	return PointerGetDatum(cstring_to_text_with_len(name.bytes, name.length));
}

/*
 * Takes in a row's name, unless the index leaves the row out.  "inputs" are
 * those of the source's key.  This leaves garbage in the current context.
 */
void
nc_pairs_add(NcPairs *pairs, int source, NcName name, const NcValues *inputs,
			 const TupleTableSlot *row)
{
	NcKey *key = nc_audited_key(list_nth(pairs->sources, source));
	Datum *values = pairs->slot->tts_values;
	const char *scope;
	NcValues parts;
	ListCell *cell;

	if (name.length > NC_MAX_NAME_BYTES ||
		((key->nconditions > 0 || key->nasked > 1) &&
		 !nc_key_evaluate(key, inputs, NC_ALL_INPUTS, &parts, NULL)))
		return;

	scope = nc_scope_as_json(key, inputs);
	values[SKELETON] = text_of(nc_skeleton(name, pairs->separators));
	values[NAME] = text_of(name);
	values[SOURCE] = Int32GetDatum(source);
	values[LEAF] = ObjectIdGetDatum(row->tts_tableOid);
	values[ROW] = PointerGetDatum(&row->tts_tid);
	values[SCOPE] = scope != NULL ? CStringGetTextDatum(scope) : 0;
	memset(pairs->slot->tts_isnull, false, COLUMNS * sizeof(bool));
	pairs->slot->tts_isnull[SCOPE] = scope == NULL;

	foreach(cell, pairs->placements[source])
	{
		const Placement *placement = lfirst(cell);
		ScopeHash scope_hash = {key, placement, inputs, &parts};

		nc_key_run_code(key, hash_scope, &scope_hash);
		values[SCOPE_HASH] = UInt64GetDatum(scope_hash.sum);
		values[IS_GUEST] = BoolGetDatum(placement->is_guest);
		tuplesort_puttupleslot(pairs->sort, ExecStoreVirtualTuple(pairs->slot));
		ExecClearTuple(pairs->slot);
	}
}

static NcName
name_in(const TupleTableSlot *sorted, int column)
{
	return nc_name_of_text(DatumGetTextPP(sorted->tts_values[column]));
}

static bool
same_group(const TupleTableSlot *a, const TupleTableSlot *b)
{
	return DatumGetInt64(a->tts_values[SCOPE_HASH]) ==
			   DatumGetInt64(b->tts_values[SCOPE_HASH]) &&
		   nc_name_equal(name_in(a, SKELETON), name_in(b, SKELETON));
}

/* Two watched columns of one row may well look alike. */
static bool
same_row(const TupleTableSlot *a, const TupleTableSlot *b)
{
	return DatumGetObjectId(a->tts_values[LEAF]) ==
			   DatumGetObjectId(b->tts_values[LEAF]) &&
		   ItemPointerEquals((ItemPointer) DatumGetPointer(a->tts_values[ROW]),
							 (ItemPointer) DatumGetPointer(b->tts_values[ROW]));
}

static void
report_pair(const NcPairs *pairs, ReturnSetInfo *result,
			const TupleTableSlot *next, const TupleTableSlot *first)
{
	NcStoredName stored = {
		list_nth(pairs->sources, DatumGetInt32(next->tts_values[SOURCE])),
		name_in(next, NAME)};
	NcStoredName other = {
		list_nth(pairs->sources, DatumGetInt32(first->tts_values[SOURCE])),
		name_in(first, NAME)};

	if (!next->tts_isnull[SCOPE])
		stored.scope = TextDatumGetCString(next->tts_values[SCOPE]);
	nc_report_pair(result, &stored, &other);
}

/* Sorts the names, and reports the pairs. */
void
nc_pairs_finish(NcPairs *pairs, ReturnSetInfo *result)
{
	TupleTableSlot *first =
		MakeSingleTupleTableSlot(pairs->desc, &TTSOpsMinimalTuple);
	TupleTableSlot *next =
		MakeSingleTupleTableSlot(pairs->desc, &TTSOpsMinimalTuple);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck pair", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	tuplesort_performsort(pairs->sort);
	while (tuplesort_gettupleslot(pairs->sort, true, false, next, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(next);
		if (TTS_EMPTY(first) || !same_group(first, next))
			slot_getallattrs(ExecCopySlot(first, next));
		else if (!DatumGetBool(first->tts_values[IS_GUEST]) &&
				 !same_row(first, next))
			report_pair(pairs, result, next, first);
		MemoryContextReset(scratch);
	}

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	ExecDropSingleTupleTableSlot(first);
	ExecDropSingleTupleTableSlot(next);
	ExecDropSingleTupleTableSlot(pairs->slot);
	tuplesort_end(pairs->sort);
}
