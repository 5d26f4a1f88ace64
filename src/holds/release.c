/*
 * release.c
 *		Ending holds, cool-downs and grants before they expire.
 *
 * Another transaction may be deleting or replacing a hold's tuples, because it
 * is using the hold, renewing it or rewriting it after DDL.  The hold must be
 * gone when we return, whether that transaction commits or aborts.  So we wait
 * for the transaction, and then search again.
 */
#include "postgres.h"

#include "holds/holds.h"

/*
 * Deletes the tuples of a list, and appends them to *deleted.  Returns false if
 * we had to wait for another transaction, which makes the list out of date.
 */
static bool
try_to_revoke(const NcHolds *holds, List *tuples, List **deleted)
{
	TransactionId pending = nc_pending_among(tuples).pending;
	ListCell *cell;

	if (TransactionIdIsValid(pending))
	{
		XactLockTableWait(pending, NULL, NULL, XLTW_None);
		return false;
	}
	foreach(cell, tuples)
	{
		NcHold *hold = lfirst(cell);

		/* Any pending tuple here has expired, or we would have waited above. */
		if (TransactionIdIsValid(hold->pending) ||
			nc_has_same_tuple(*deleted, hold))
			continue;
		if (!nc_hold_revoke(holds, hold))
			return false;
		*deleted = lappend(*deleted, hold);
	}
	return true;
}

/*
 * Deletes the tuples that "find" lists, and returns them.  The search is
 * repeated after a wait, or if the namespace's keys changed during the search.
 */
List *
nc_revoke_holds(const NameData *name, NcFindHolds find, void *arg)
{
	List *deleted = NIL;
	bool is_done;

	do
	{
		NcNamespace *ns = nc_namespace_latest(name);

		CHECK_FOR_INTERRUPTS();
		nc_cache_pin();
		is_done =
			try_to_revoke(&ns->settings->holds, find(ns, arg), &deleted) &&
			nc_namespace_latest(name)->layout == ns->layout;
		nc_cache_unpin();
	} while (!is_done);
	return deleted;
}

/* The state of nc_release_name(). */
typedef struct Release
{
	NcQuestion question; /* the name and the scope */
	NcNamespace *ns;
	List *claims;
} Release;

/* Computes the claims of a name, both as a name and as a granted wildcard. */
static void
find_claims(void *arg)
{
	Release *release = arg;
	const NcQuestion *question = &release->question;

	if (nc_has_wildcard(question->name) &&
		question->name.length <= NC_MAX_NAME_BYTES)
		release->claims = nc_claims_of_wildcard(release->ns, question).claims;
	release->claims = list_concat(
		release->claims, nc_claims_of_question(release->ns, question).claims);
}

/* Removes from a list the tuples that store another name or another scope. */
static List *
with_values(List *tuples, NcName name, Jsonb *scope)
{
	ListCell *cell;

	foreach(cell, tuples)
	{
		const NcHold *hold = lfirst(cell);

		if (!nc_name_equal(hold->name, name) ||
			(hold->scope_values != NULL ?
				 !nc_json_equal(hold->scope_values, scope) :
				 scope->root.header != JB_FOBJECT))
			tuples = foreach_delete_current(tuples, cell);
	}
	return tuples;
}

/*
 * For each cool-down in a list, appends the expired cool-downs of the same row.
 * No view shows an expired tuple, but it still stores the row's primary key and
 * an old name, so erasing a person must delete it too.
 */
static List *
with_expired_cooldowns(const NcHolds *holds, List *tuples)
{
	ListCell *cell;

	for (int i = list_length(tuples) - 1; i >= 0; i--)
	{
		const NcHold *hold = list_nth(tuples, i);

		if (hold->kind != NC_COOLDOWN)
			continue;
		foreach(cell, nc_holds_with_kind(holds, &hold->holder, NC_COOLDOWN, 0))
		{
			if (nc_hold_has_expired(lfirst(cell)))
				tuples = lappend(tuples, lfirst(cell));
		}
	}
	return tuples;
}

/*
 * Lists all the tuples of the holds, cool-downs and grants on a name.
 *
 * After a migration, computing the key for a stored name and scope may give no
 * key or raise an error.  It must still be possible to delete such tuples.  So
 * if the search by key finds nothing, we compare the stored names and scopes.
 */
static List *
find_released(NcNamespace *ns, void *arg)
{
	NcHolds *holds = &ns->settings->holds;
	Release *release = arg;
	NcName name = release->question.name;
	ErrorData *error;
	List *tuples;

	release->ns = ns;
	release->claims = NIL;
	nc_holds_follow_keys(ns);
	error = nc_try(find_claims, release);
	tuples = nc_claims_tuples(
		&(NcCandidate){ns, name, .claims = release->claims}, false);
	if (tuples == NIL)
		tuples = with_values(nc_holds_with_names(holds, error == NULL), name,
							 DatumGetJsonbP(release->question.scope));
	if (tuples == NIL && error != NULL)
		ReThrowError(error);
	return with_expired_cooldowns(holds, tuples);
}

/* A key that this transaction has released. */
typedef struct ReleasedKey
{
	uint64 key;
	TransactionId subtransaction;
	CommandId command;
} ReleasedKey;

static HTAB *released_keys; /* valid only in transaction released_in */
static TransactionId released_in;

/*
 * Remembers that a key was released, in case the same statement also renames
 * the row that has the name.  Our trigger fires at the end of the statement,
 * and must not then start a new cool-down on the name.
 */
static void
note_release(const NcClaim *claim)
{
	HASHCTL control = {.keysize = sizeof(uint64),
					   .entrysize = sizeof(ReleasedKey),
					   .hcxt = TopTransactionContext};
	ReleasedKey *note;

	if (released_in != GetTopTransactionId())
		released_keys = hash_create("namecheck releases", 8, &control,
									HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	released_in = GetTopTransactionId();
	note = hash_search(released_keys, &claim->held.key, HASH_ENTER, NULL);
	*note = (ReleasedKey){claim->held.key, GetCurrentTransactionId(),
						  GetCurrentCommandId(true)};
}

/* True if this transaction has released a key since a command began. */
bool
nc_was_released_since(const NcHeldName *held, CommandId command)
{
	const ReleasedKey *note =
		released_in == GetTopTransactionId() ?
			hash_search(released_keys, &held->key, HASH_FIND, NULL) :
			NULL;

	return note != NULL && note->command >= command &&
		   TransactionIdIsCurrentTransactionId(note->subtransaction);
}

/*
 * Ends every hold, cool-down and grant on a name, and returns how many had not
 * expired.
 */
int64
nc_release_name(const NameData *ns, NcName name, Datum scope)
{
	Release release = {{name, .scope = scope}};
	List *ended = NIL;
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, nc_revoke_holds(ns, find_released, &release))
	{
		NcHold *hold = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (!nc_hold_has_expired(hold) && !nc_has_same_hold(ended, hold))
			ended = lappend(ended, hold);
	}
	if (release.ns->settings->options.cooldown != NULL)
	{
		foreach(cell, release.claims)
			note_release(lfirst(cell));
	}
	nc_cache_unpin();
	CommandCounterIncrement();
	return list_length(ended);
}
