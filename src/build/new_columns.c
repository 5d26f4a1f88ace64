/*
 * new_columns.c
 *		Forgetting a filter that was built on a column which is rolled back.
 *
 * ADD COLUMN gives every row a value, with no trigger and no rewrite.  After a
 * rollback it can be run again with another default, which leads to the same
 * key signature and table stamp.  So a generation that has read the first
 * column must go with it.
 */
#include "postgres.h"

#include "build/build.h"

/* A build whose key reads a column that is not committed. */
typedef struct Build
{
	NcSourceId source;
	SubTransactionId subtransaction; /* in which it ran */
} Build;

/* Those of this transaction, in its memory, the latest last. */
static List *builds;

/* Has this transaction added or altered a column that a key reads? */
static bool
reads_new_column(const NcKey *key)
{
	bool is_new = false;

	for (int i = 0; i < key->ninputs && !is_new; i++)
	{
		HeapTuple column =
			SearchSysCacheAttNum(key->table, key->inputs[i].attnum);

		if (!HeapTupleIsValid(column))
			continue;
		is_new = TransactionIdIsCurrentTransactionId(
			HeapTupleHeaderGetXmin(column->t_data));
		ReleaseSysCache(column);
	}
	return is_new;
}

/* Call this before a session builds a source's filter. */
void
nc_new_columns_note_build(Oid trigger)
{
	NcSource *source;
	Build *build;
	MemoryContext caller;

	nc_cache_refresh();
	source = nc_source_get(trigger);
	if (nc_shmem == NULL || source == NULL || source->key == NULL ||
		!reads_new_column(source->key))
		return;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	build = palloc(sizeof(Build));
	*build = (Build){source->slot.source, GetCurrentSubTransactionId()};
	builds = lappend(builds, build);
	MemoryContextSwitchTo(caller);
}

/* Frees the slots that a subtransaction, or a later one, has built in. */
static void
forget_builds_since(SubTransactionId subtransaction)
{
	while (builds != NIL &&
		   ((Build *) llast(builds))->subtransaction >= subtransaction)
	{
		nc_slot_free(((Build *) llast(builds))->source);
		builds = list_delete_last(builds);
	}
}

/* We would not hear of a prepared transaction's rollback, so we assume it. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
		forget_builds_since(TopSubTransactionId);
	else if (event == XACT_EVENT_COMMIT)
		builds = NIL;
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		forget_builds_since(subtransaction);
}

void
nc_new_columns_install_hooks(void)
{
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}
