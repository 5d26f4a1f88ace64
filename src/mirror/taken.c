/*
 * taken.c
 *		Which taken names a mirror may remember.
 *
 * A mirror may remember a name as taken only if it is sure to learn when the
 * name is freed.  A writer that frees a name sets the tuple's xmax, then
 * appends the name's hash to the ring, then commits.  So if the tuple has no
 * xmax when we read it, a writer that frees the name has yet to append the
 * hash, and a later poll will report it.  If that poll reaches the client
 * before our reply does, nc_taken_add() ignores the reply.
 *
 * Anything else that can free a name, such as TRUNCATE, changes a number called
 * the source's era.  We give the mirror a "token" with the era and the name's
 * hash.  Each poll also reports the era, and the mirror forgets all names when
 * the era changes.
 *
 * A token also has the hashes of the tuple's neighbours on the heap page.
 * People try popular names, which were taken early and so share pages.  The
 * neighbours thus save later queries, and cost no further page read.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xlog.h"

#include "mirror/mirror.h"

/* Neighbours come from an aligned group of this many line pointers. */
#define GROUP_ROWS 8

/* A token that is being built. */
typedef struct Token
{
	NcKey *key;
	int count; /* of the words in use */
	uint64
		words[2 + GROUP_ROWS]; /* the era, the name's hash, its neighbours' */
} Token;

/*
 * Returns a source's era, which is a hash of NcShmem.server and the source's
 * ring ID, index, key signature and table stamp.  Returns 0 if a name could be
 * freed without its hash reaching the ring.  That is always so on a standby,
 * since the WAL has only the hashes of new tuples.
 */
uint64
nc_source_era(NcSource *source)
{
	uint64 traits[5];

	if (source->is_tagged || source->definition.of_skeletons ||
		source->definition.shard != 0 || RecoveryInProgress() ||
		nc_source_problem(source).kind != NC_NO_PROBLEM ||
		nc_source_tree(source)->hides_deletes)
		return 0;

	traits[0] = nc_ring_id(&source->slot);
	traits[1] = nc_shmem->server;
	traits[2] = source->key->index;
	traits[3] = source->key->signature;
	traits[4] = nc_source_tree(source)->stamp;
	return traits[0] != 0 ? nc_hash(traits, sizeof(traits)) | 1 : 0;
}

/*
 * Returns copies of the other tuples in the same GROUP_ROWS line pointers as
 * "place", if they are visible and no transaction is deleting or updating them.
 * The caller must hold the buffer lock.
 */
static List *
settled_neighbours(Relation table, Buffer buffer, ItemPointer place)
{
	Page page = BufferGetPage(buffer);
	int own = ItemPointerGetOffsetNumber(place);
	int first = own - (own - FirstOffsetNumber) % GROUP_ROWS;
	int last = Min(first + GROUP_ROWS - 1, PageGetMaxOffsetNumber(page));
	List *rows = NIL;

	for (int offset = first; offset <= last; offset++)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleData row = {ItemIdGetLength(item), *place,
							 RelationGetRelid(table)};

		if (offset == own || !ItemIdIsNormal(item))
			continue;
		row.t_data = (HeapTupleHeader) PageGetItem(page, item);
		ItemPointerSetOffsetNumber(&row.t_self, offset);
		if (HeapTupleSatisfiesVisibility(&row, GetActiveSnapshot(), buffer) &&
			HeapTupleHeaderIsOnlyLocked(row.t_data))
			rows = lappend(rows, heap_copytuple(&row));
	}
	return rows;
}

/*
 * True if a tuple's scope has a bigint that does not fit in 32 bits.  Such a
 * value has the same hash as some 32-bit value: 4294967296 hashes like 1.  A
 * mirror that remembered the name would call it taken in both scopes.
 */
static bool
has_wide_scope(const NcKey *key, const NcValues *inputs)
{
	for (int i = 0; i < key->nparts; i++)
	{
		int input = key->parts[i].input;

		if (nc_part_is_bigint(&key->parts[i]) && !inputs->nulls[input] &&
			DatumGetInt64(inputs->values[input]) !=
				DatumGetInt32(inputs->values[input]))
			return true;
	}
	return false;
}

/*
 * Adds to a token the hashes of the tuples that satisfy the index's predicate,
 * and that can be hashed without detoasting or running a user's code.
 */
static void
add_neighbours(Token *token, Relation table, List *rows)
{
	NcKey *key = token->key;
	TupleTableSlot *slot;
	NcInputMap map;
	ListCell *cell;

	if (rows == NIL || !key->valid || !nc_key_map_inputs(key, table, &map))
		return;
	slot = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsHeapTuple);
	foreach(cell, rows)
	{
		NcValues inputs;

		ExecStoreHeapTuple(lfirst(cell), slot, false);
		nc_key_read_slot(key, &map, slot, &inputs);
		if (nc_row_is_quick(key, &inputs) && !has_wide_scope(key, &inputs) &&
			nc_key_hash(key, &inputs, NC_ALL_INPUTS,
						&token->words[token->count]))
			token->count++;
	}
	ExecDropSingleTupleTableSlot(slot);
}

/*
 * The NcRowTest for has_settled_row().  Given a visible tuple, returns true if
 * no transaction is deleting or updating it, and in that case adds its
 * neighbours' hashes to the token.
 */
static bool
is_left_alone(Relation table, TupleTableSlot *row, void *token)
{
	BufferHeapTupleTableSlot *stored = (BufferHeapTupleTableSlot *) row;
	List *neighbours = NIL;
	bool result;

	if (!TTS_IS_BUFFERTUPLE(row) || !BufferIsValid(stored->buffer))
		return false;
	LockBuffer(stored->buffer, BUFFER_LOCK_SHARE);
	result = HeapTupleHeaderIsOnlyLocked(stored->base.tuple->t_data);
	if (result)
		neighbours = settled_neighbours(table, stored->buffer, &row->tts_tid);
	LockBuffer(stored->buffer, BUFFER_LOCK_UNLOCK);
	add_neighbours(token, table, neighbours);
	return result;
}

/*
 * True if a source has a tuple with the name that no transaction is deleting or
 * updating.  Adds the hashes to the token.
 */
static bool
has_settled_row(NcSource *source, NcName name, Jsonb *scope, Token *token)
{
	List *row = nc_row_with_name(nc_scope_row(source, scope), source, name);
	Relation table = table_open(source->definition.table, NoLock);
	NcValues inputs;
	bool found;

	token->key = source->key;
	nc_scope_inputs(source->key, scope, &inputs);
	found =
		row != NIL && !has_wide_scope(source->key, &inputs) &&
		nc_source_hash(source, name, &inputs, &token->words[token->count++]) &&
		nc_index_search(table, source->key, row, NULL, is_left_alone, token) ==
			NC_LOOKUP_FOUND;
	table_close(table, NoLock);
	return found;
}

/* Refreshes the cache, and returns a trigger's source if it has this era. */
static NcSource *
source_in_era(Oid trigger, uint64 era)
{
	NcSource *source;

	nc_cache_refresh();
	source = nc_source_get(trigger);
	return source != NULL && nc_source_era(source) == era ? source : NULL;
}

/*
 * Returns a token for a name's tuple in one source, or NULL.  We test the era
 * again after the search, since a partition can be attached meanwhile.
 */
static bytea *
token_in_source(NcSource *known, NcName name, Jsonb *scope)
{
	Oid table = known->definition.table;
	Oid trigger = known->definition.trigger;
	uint64 era = nc_source_era(known);
	Token token = {.count = 1, .words = {era}};
	NcSource *source;
	bool found;

	if (era == 0)
		return NULL;

	LockRelationOid(table, AccessShareLock);
	source = source_in_era(trigger, era);
	found = source != NULL && has_settled_row(source, name, scope, &token) &&
			source_in_era(trigger, era) != NULL;
	UnlockRelationOid(table, AccessShareLock);
	return found ?
			   cstring_to_text_with_len((char *) token.words,
										token.count * (int) sizeof(uint64)) :
			   NULL;
}

/*
 * Returns a token by which a mirror may remember that a name is taken, or NULL.
 * A transaction that has written gets no token, since it may see its own tuples
 * and then roll back.
 */
bytea *
nc_taken_token(const NcQuestion *question)
{
	NcNamespace *ns = nc_namespace_for_check(question->ns);
	bytea *token = NULL;
	Jsonb *scope;

	if (ns->is_sharded || TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		!nc_may_mirror(ns))
		return NULL;

	nc_cache_pin();
	scope = nc_scope_argument(ns, question->scope);
	for (int i = 0; token == NULL && i < list_length(ns->sources); i++)
		token =
			token_in_source(list_nth(ns->sources, i), question->name, scope);
	nc_cache_unpin();
	return token;
}
