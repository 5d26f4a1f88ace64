/*
 * taken.c
 *		Which taken names a mirror may remember.
 *
 * A mirror may remember a row only if it is sure to hear when the row goes.  A
 * writer sets a tuple's xmax, then appends its hash to the ring, then commits.
 * So if we see no xmax, the hash will reach the ring after this moment, and the
 * mirror will poll it.  nc_taken_add() deals with a poll that arrives first.
 *
 * Any other way for a row to go ends an era.  A poll and a token both state
 * theirs, and a mirror keeps only the names of the era that it is polling.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xlog.h"

#include "mirror/mirror.h"

/*
 * Returns a number for this run of the server, the source's ring, its index and
 * its table stamp.  It is 0 if rows can go unnoticed.  That is so on a standby,
 * since the WAL has only the hashes of new rows.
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

/* An NcRowTest: true if no transaction is deleting or updating a visible tuple.
 */
static bool
is_left_alone(Relation table, TupleTableSlot *row, void *arg)
{
	BufferHeapTupleTableSlot *stored = (BufferHeapTupleTableSlot *) row;
	bool result;

	if (!TTS_IS_BUFFERTUPLE(row) || !BufferIsValid(stored->buffer))
		return false;
	LockBuffer(stored->buffer, BUFFER_LOCK_SHARE);
	result = HeapTupleHeaderIsOnlyLocked(stored->base.tuple->t_data);
	LockBuffer(stored->buffer, BUFFER_LOCK_UNLOCK);
	return result;
}

/* True if a source has a row with the name that nobody is changing. */
static bool
has_settled_row(NcSource *source, NcName name, Jsonb *scope)
{
	List *row = nc_row_with_name(nc_scope_row(source, scope), source, name);
	Relation table = table_open(source->definition.table, NoLock);
	bool found =
		row != NIL && nc_index_search(table, source->key, row, NULL,
									  is_left_alone, NULL) == NC_LOOKUP_FOUND;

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
 * Returns a token for the name's row in one source, or NULL.  The era is tested
 * again after the search, since a partition can be attached during it.
 */
static bytea *
token_in_source(NcSource *known, NcName name, Jsonb *scope)
{
	Oid table = known->definition.table;
	Oid trigger = known->definition.trigger;
	uint64 token[2] = {nc_source_era(known)};
	NcSource *source;
	NcValues inputs;
	bool found;

	if (token[0] == 0)
		return NULL;

	LockRelationOid(table, AccessShareLock);
	source = source_in_era(trigger, token[0]);
	if (source != NULL)
		nc_scope_inputs(source->key, scope, &inputs);
	found = source != NULL &&
			nc_source_hash(source, name, &inputs, &token[1]) &&
			has_settled_row(source, name, scope) &&
			source_in_era(trigger, token[0]) != NULL;
	UnlockRelationOid(table, AccessShareLock);
	return found ? cstring_to_text_with_len((char *) token, sizeof(token)) :
				   NULL;
}

/*
 * Returns the bytes by which a mirror may remember that a name is taken, or
 * NULL.  A transaction that has written gets none, as it may yet roll back.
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
