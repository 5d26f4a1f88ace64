/*
 * release.c
 *		Ending holds, cool-downs and grants before their time.
 *
 * The holder's transaction may be using a hold up, or renewing it, and a
 * migration may be rewriting it for new keys.  Whichever way that transaction
 * ends, the hold must be gone afterwards.  So we wait, and search again.
 */
#include "postgres.h"

#include "holds/holds.h"

/*
 * Deletes the rows of a list, and appends them to *deleted.  Returns false if
 * it had to wait for another transaction, so that the list is out of date.
 */
static bool
try_to_revoke(const NcHolds *holds, List *rows, List **deleted)
{
	TransactionId pending = nc_pending_among(rows).pending;
	ListCell *cell;

	if (TransactionIdIsValid(pending))
	{
		XactLockTableWait(pending, NULL, NULL, XLTW_None);
		return false;
	}
	foreach(cell, rows)
	{
		NcHold *hold = lfirst(cell);

		/* A pending row has expired, and is left to its transaction. */
		if (TransactionIdIsValid(hold->pending) ||
			nc_hold_is_among(hold, *deleted))
			continue;
		if (!nc_hold_revoke(holds, hold))
			return false;
		*deleted = lappend(*deleted, hold);
	}
	return true;
}

/* Deletes the rows that a function finds, and returns them. */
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
	NcName name;
	Datum scope;
	NcNamespace *ns;
	List *claims;
} Release;

/* Computes the keys of a name, which may also be a granted wildcard. */
static void
find_claims(void *arg)
{
	Release *release = arg;
	NcNamespace *ns = release->ns;
	Jsonb *scope = nc_scope_argument(ns, release->scope);
	NcHolder nobody = {false};

	if (nc_has_wildcard(release->name) &&
		release->name.length <= NC_MAX_NAME_BYTES)
		release->claims =
			nc_claims_of_wildcard(ns, release->name, scope, nobody).claims;
	release->claims = list_concat(
		release->claims,
		nc_claims_in_scope(ns, release->name, scope, nobody).claims);
}

/* Keeps the rows that store exactly this name and scope. */
static List *
with_values(List *rows, NcName name, Jsonb *scope)
{
	ListCell *cell;

	foreach(cell, rows)
	{
		const NcHold *hold = lfirst(cell);

		if (!nc_name_equal(hold->name, name) ||
			(hold->scope_values != NULL ?
				 !nc_json_equal(hold->scope_values, scope) :
				 scope->root.header != JB_FOBJECT))
			rows = foreach_delete_current(rows, cell);
	}
	return rows;
}

/*
 * Adds the expired cool-downs of each cool-down's table row.  Nothing shows
 * those, but they store its primary key.
 */
static List *
with_expired_cooldowns(const NcHolds *holds, List *rows)
{
	ListCell *cell;

	for (int i = list_length(rows) - 1; i >= 0; i--)
	{
		const NcHold *hold = list_nth(rows, i);

		foreach(cell,
				hold->kind == NC_COOLDOWN ?
					nc_holds_in_series(holds, &hold->holder, NC_COOLDOWN, 0) :
					NIL)
		{
			if (((NcHold *) lfirst(cell))->expires_at <= GetCurrentTimestamp())
				rows = lappend(rows, lfirst(cell));
		}
	}
	return rows;
}

/*
 * Lists all the rows of the holds on a name.
 *
 * After a migration, a stored name and scope may give no key, or the scope may
 * be invalid.  Such rows must still be erasable, so they are found by value.
 */
static List *
find_released(NcNamespace *ns, void *arg)
{
	NcHolds *holds = &ns->settings->holds;
	Release *release = arg;
	ErrorData *error;
	List *rows;

	release->ns = ns;
	release->claims = NIL;
	nc_holds_follow_keys(ns);
	error = nc_try(find_claims, release);
	rows = nc_claims_rows(
		&(NcCandidate){ns, release->name, .claims = release->claims}, false);
	if (rows == NIL)
		rows = with_values(
			error != NULL ?
				nc_holds_with_layouts(holds, NC_NO_LAYOUT, PG_INT64_MAX) :
				nc_stale_holds(holds),
			release->name, DatumGetJsonbP(release->scope));
	if (rows == NIL && error != NULL)
		ReThrowError(error);
	return with_expired_cooldowns(holds, rows);
}

/* A key that this transaction has released. */
typedef struct ReleasedKey
{
	uint64 key;
	TransactionId subtransaction;
	CommandId command;
} ReleasedKey;

static HTAB *released_keys; /* in the TopTransactionContext of released_in */
static TransactionId released_in;

/*
 * Notes a release whose statement may also rename the row that has the name.
 * Our trigger fires when that statement ends, and must then start no cool-down.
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

/* True if this transaction has released a key while a command was running. */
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

/* Ends every hold, cool-down and grant on a name, and counts those in force. */
int64
nc_release_name(const NameData *ns, NcName name, Datum scope)
{
	Release release = {name, scope};
	List *ended = NIL;
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, nc_revoke_holds(ns, find_released, &release))
	{
		NcHold *hold = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (hold->expires_at > GetCurrentTimestamp() &&
			!nc_has_row_of(ended, hold))
			ended = lappend(ended, hold);
	}
	foreach(cell, release.ns->settings->options.cooldown != NULL ?
					  release.claims :
					  NIL)
		note_release(lfirst(cell));
	nc_cache_unpin();
	CommandCounterIncrement();
	return list_length(ended);
}
