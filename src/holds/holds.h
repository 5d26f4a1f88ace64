/*
 * holds.h
 *		Holds, cool-downs and grants, and the race for a name.
 *
 * In this folder, a "row" belongs to a watched table, and a "tuple" to the
 * table namecheck_hold.  One hold, cool-down or grant has a tuple (an NcHold)
 * for each distinct key of its name.  A tuple is "pending" while another
 * transaction is inserting or deleting it.  Lists of tuples include pending and
 * expired tuples, unless a comment says otherwise.
 *
 * The "wanted name" is the name being checked, held or written.  A "written
 * row" is the row for which our trigger has fired.
 *
 * The caller must have called nc_cache_pin() before it passes an NcNamespace,
 * an NcSource or an NcHolds to a function here, unless the function's comment
 * says otherwise.
 */
#ifndef NC_HOLDS_H
#define NC_HOLDS_H

#include "executor/tuptable.h"

#include "namespace/namespace.h"

/*
 * lookalikes.c: the pairwise test, for rows and holds that have the same
 * look-alike key as a wanted name.
 */

/* A wanted name, prepared for the pairwise test. */
typedef struct NcLikeness
{
	NcName name; /* as the column stores it */
	const NcColumn *column;
	const NcRules *rules;
	bool has_appearance; /* "appearance" is computed on first use */
	NcAppearance appearance;

	/* The keys under which release 1.1 may have stored this name's skeleton. */
	int nformer_keys;
	uint64 *former_keys;

	/* We ignore a rival that also resembles one of these, if not NULL. */
	const NcAppearance *present; /* the row's name before the write */
	const NcAppearance *held;	 /* a name that the holder already holds */
} NcLikeness;

extern const NcAppearance *nc_likeness_appearance(NcLikeness *like);
extern bool nc_likeness_is_kept(NcLikeness *like, const NcAppearance *present);
extern bool nc_is_former_key(const NcLikeness *like, uint64 key);
extern bool nc_hold_is_like(NcLikeness *like, const NcHold *hold);
extern bool nc_hold_resembles(const NcLikeness *like, const NcHold *hold,
							  const NcAppearance *appearance);
extern bool nc_hold_covers(NcLikeness *like, const NcHold *own);
extern bool nc_row_is_too_similar(NcLikeness *like, NcName name,
								  bool is_pending);

/*
 * held_name.c: the hashes under which namecheck_hold stores a name.
 */

/* The hashes by which a name's tuples are found, for one index of a source. */
typedef struct NcHeldName
{
	bool has_key;	  /* false if no row could conflict, as with a null key */
	uint64 key;		  /* to compare with NcHold.key */
	uint64 scope;	  /* to compare with NcHold.scope */
	bool of_skeleton; /* "key" is the hash of a look-alike key */
	bool is_wildcard; /* the name is a granted wildcard */
	NcLikeness *like; /* set if of_skeleton, unless the name is null */
	List *bigints;	  /* the scope's bigint values; see nc_hold_is_on() */

	/* The keys of holds that apply in every scope; see derived_keys.c. */
	uint64 unscoped; /* "key", computed without the scope */
	uint64 caseless; /* nc_caseless_key(); set only if such holds exist */
} NcHeldName;

extern List *nc_skeleton_arguments(const NcHolds *holds, const char *skeleton);
extern NcHeldName nc_held_name_of_inputs(const NcHolds *holds, NcSource *source,
										 const NcValues *inputs, uint64 known);
extern NcHeldName nc_held_name(const NcHolds *holds, NcSource *source,
							   NcName name, Jsonb *scope);
extern NcHeldName nc_held_name_in_any_scope(const NcHolds *holds,
											NcSource *source, NcName name);
extern NcHeldName nc_held_wildcard(const NcHolds *holds, NcSource *source,
								   NcName wildcard, Jsonb *scope);
extern NcHeldName nc_held_name_in_other_key(const NcHolds *holds,
											const NcSource *source, NcKey *key,
											List *row, uint64 scope);
extern NcHeldName nc_held_name_copy(NcHeldName held);
extern uint64 nc_caseless_key(const NcHolds *holds, NcName name);
extern bool nc_hold_is_on(const NcHold *hold, const NcHeldName *held);

/*
 * derived_keys.c: finding the holds on a name, including stale holds.
 */

extern bool nc_derive_keys(NcNamespace *ns);
extern void nc_forget_derived_keys(NcNamespace *ns);
extern List *nc_hold_under_present_keys(NcNamespace *ns, const NcHold *hold);
extern List *nc_stale_holds_for(const NcHolds *holds, const NcHeldName *held);
extern List *nc_with_derived_keys(const NcHolds *holds, List *tuples);
extern List *nc_holds_on(const NcHolds *holds, const NcHeldName *held);
extern List *nc_holds_of(const NcHolds *holds, const NcHolder *holder,
						 NcHoldKind kind, const NcHeldName *held);

/*
 * Makes sure that this backend has derived the keys of any stale holds.  Call
 * this before searching a namespace's holds.  Returns false if there are stale
 * holds and we are in a parallel query, where their keys cannot be derived.
 */
static inline bool
nc_holds_follow_keys(NcNamespace *ns)
{
	const NcHolds *holds = &ns->settings->holds;

	return likely(holds->followed_at == ns->version &&
				  (!OidIsValid(holds->derived_by) ||
				   holds->derived_by == GetUserId())) ||
		   nc_derive_keys(ns);
}

/*
 * Returns false if the filter on namecheck_hold proves that there is no tuple
 * on the name, not even a pending one.
 */
static inline bool
nc_may_be_held(NcHolds *holds, const NcHeldName *held)
{
	for (int i = 0; held->like != NULL && i < held->like->nformer_keys; i++)
	{
		if (nc_holds_maybe_have(holds, held->like->former_keys[i]))
			return true;
	}
	return held->has_key && (nc_holds_maybe_have(holds, held->key) ||
							 (unlikely(holds->derived != NULL) &&
							  nc_stale_holds_for(holds, held) != NIL));
}

/*
 * rewrite.c: rewriting a namespace's holds after DDL on a watched table.
 */

extern void nc_rekey_local_holds(NcNamespace *ns);
extern void nc_rekey_holds(const NameData *name);
extern void nc_rename_column_in_holds(const NameData *name, Oid table,
									  const char *old_name,
									  const char *new_name);
extern void nc_forget_column_in_holds(const NameData *name, const char *column);
extern void nc_follow_primary_key_of(const NameData *name, Oid table,
									 List *written);
extern void nc_follow_truncate(const NcDefinition *definition);

/*
 * row_values.c: a row's columns by name, and storing them as a JSON object.
 */

extern AttrNumber nc_slot_column(const TupleTableSlot *row, const char *name);
extern bool nc_column_changed(const TriggerData *event, AttrNumber attnum);
extern char *nc_column_as_text(TupleTableSlot *row, AttrNumber attnum);
extern Jsonb *nc_columns_as_json(TupleTableSlot *row, List *names);
extern int nc_count_equal_columns(TupleTableSlot *row, Jsonb *values);
extern char *nc_json_member(Jsonb *values, const char *name);
extern bool nc_json_equal(Jsonb *a, Jsonb *b);
extern Jsonb *nc_json_rename(Jsonb *values, const char *old_name,
							 const char *new_name, bool keep_old);

/*
 * holder.c: computing the holder for a secret, or for a row.
 */

#define NC_MAX_HOLDER_BYTES 1000

/* The setting namecheck.holder. */
extern char *nc_holder_setting;

/*
 * Limits which cool-downs a version of a row owns, by when they were written.
 *
 * Rows A and B can swap their names or primary keys in one command.  Our
 * trigger then transfers A's cool-downs to A's new identity, which is also B's
 * old identity, and B must not take them for its own.  So a row's old version
 * owns only tuples written before the command, and its new version only tuples
 * written since the command began.
 */
typedef enum NcRowTime
{
	NC_AT_ANY_TIME,
	NC_BEFORE_COMMAND,
	NC_SINCE_COMMAND
} NcRowTime;

/* The identity of one version of a row, as the owner of cool-downs. */
typedef struct NcRow
{
	NcHolder holder;
	const NcSource *source;
	List *key_columns;	  /* names of the columns for NcHold.row_key */
	TupleTableSlot *slot; /* NULL if only the holder is known */
	bool is_deleted;
	NcRowTime time;
	CommandId command; /* the command that "time" refers to */

	/*
	 * True if another row may have, or may have had, the same primary key.  A
	 * deferrable key allows temporary duplicates, and a key can be reused after
	 * its partition is truncated or dropped, which fires none of our triggers.
	 * A cool-down then belongs to this row only if its row_values also match
	 * the row's present name and scope.
	 */
	bool is_ambiguous;
	bool is_known_by_key;		/* "holder" depends only on the primary key */
	NcHolder former_holders[2]; /* release 1.1's possible holders */
} NcRow;

extern NcHolder nc_holder_of_secret(const NcHolds *holds, NcName secret);
extern const char *nc_holder_token(List *all_holds, NcName secret);
extern NcName nc_secret_argument(FunctionCallInfo fcinfo, int argument);
extern NcRow nc_identify_row(const NcHolds *holds, const NcSource *source,
							 Relation table, TupleTableSlot *slot);
extern NcRow nc_identify_copy(const NcHolds *holds, const NcSource *source,
							  Relation table, TupleTableSlot *slot);
extern bool nc_primary_key_changed(const TriggerData *event);
extern void nc_hold_keep_for_row(NcHold *hold, const NcRow *row);
extern bool nc_hold_is_of_rows_time(const NcHold *hold, const NcRow *row);
extern bool nc_hold_is_for_other_row(const NcHold *hold, const NcRow *row);
extern bool nc_hold_is_for_row(const NcHold *hold, const NcRow *row);

/*
 * race.c: choosing one winner for a name where no single index decides.
 */

/* The result of one search for a conflicting hold or row. */
typedef struct NcRival
{
	NcVerdict verdict;	   /* our verdict if we lose, or NC_AVAILABLE */
	TransactionId pending; /* XID to wait for, if the rival is uncommitted */
} NcRival;

typedef NcRival (*NcLookForRival)(void *arg);

extern NcVerdict nc_race(NcLookForRival look, void *arg);

static inline bool
nc_rival_found(const NcRival *rival)
{
	return rival->verdict.reason != NC_AVAILABLE;
}

/* Returns a counter that advances whenever a writing transaction ends. */
static inline uint64
nc_transactions_ended(void)
{
	return GetLatestSnapshot()->snapXactCompletionCount;
}

/*
 * candidate.c: comparing the name in a check with the holds.
 */

/* The arguments of an exact check, a hold or a grant. */
typedef struct NcQuestion
{
	NcName name;
	const text *ns;
	Datum scope;				/* a jsonb */
	const NcName *current_name; /* of the row to be renamed, or NULL */
	const NcName *secret;		/* the holder's; NULL for namecheck.holder */
	bool uncounted;				/* leave this check out of namecheck_checks */
} NcQuestion;

/* A candidate's hashes in one source, computed by the source's shortcut. */
typedef struct NcHashes
{
	const NcSource *source;
	bool are_known; /* false if the shortcut does not apply to the name */
	uint64 for_filter;
	NcLastingHash for_holds;
	NcValues *scope; /* the inputs of the key; NULL if it has no scope */
} NcHashes;

/*
 * A wanted name, and who wants it.  A check, a hold and a grant each have one
 * candidate.  A write has one for each version of the row.
 */
typedef struct NcCandidate
{
	NcNamespace *ns;
	NcName name;
	Jsonb *scope;				/* NULL if there is none */
	const NcName *current_name; /* of the row to be renamed, or NULL */
	const NcName *secret;		/* the holder's; NULL for namecheck.holder */

	/* The next fields cost index scans, so they are set only when needed. */
	bool is_identified; /* the next three fields are set */
	bool is_granted;	/* the holder has a grant for this name */
	NcHolder holder;	/* its holds and grants are the candidate's own */
	List *rows;			/* of NcRow, whose cool-downs are its own */

	bool has_the_key; /* current_name has the key that is being checked */
	List *claims;	  /* of NcClaim; a check has none */
	NcHashes hashes;  /* see nc_candidate_hashes() */
} NcCandidate;

extern const NcHashes *nc_candidate_hashes(NcCandidate *candidate,
										   NcSource *source);
extern bool nc_candidate_is_granted(NcCandidate *candidate);
extern bool nc_only_own_row_has_name(NcCandidate *candidate, NcSource *source);
extern NcLookup nc_look_up_similar(NcCandidate *candidate, NcSource *source,
								   List *row, NcName *similar_to);
extern bool nc_is_held_for_another(NcCandidate *candidate, List *sources,
								   NcVerdict *verdict);
extern bool nc_is_maybe_held(NcCandidate *candidate, List *sources);

static inline NcHolds *
nc_claims_holds(const NcCandidate *candidate)
{
	return &candidate->ns->settings->holds;
}

/*
 * holds.c: which holds, cool-downs and grants conflict with a candidate.
 */

extern const char *nc_hold_kind_name(NcHoldKind kind);
extern bool nc_hold_has_expired(const NcHold *hold);
extern bool nc_hold_is_in_force(const NcHold *hold, NcHoldKind kind);
extern List *nc_grants_on(NcHolds *holds, const NcHolder *holder,
						  const NcHeldName *held);
extern bool nc_has_grant(NcHolds *holds, const NcHolder *holder,
						 const NcHeldName *held, NcName name);
extern NcRival nc_rival_hold(const NcCandidate *candidate,
							 const NcHeldName *held, bool in_race);
extern bool nc_has_same_tuple(List *tuples, const NcHold *hold);
extern bool nc_has_same_hold(List *tuples, const NcHold *hold);
extern NcHold *nc_find_hold(List *tuples, const NcHeldName *held);
extern int nc_holds_drop(const NcHolds *holds, List *tuples);
extern NcRival nc_pending_among(List *tuples);
extern TimestampTz nc_time_from_now(const Interval *duration);

/*
 * row_search.c: searching a watched table for a row that has a name.
 */

/* Which of the rows that have the key count as rivals. */
typedef enum NcRivalRows
{
	NC_NO_ROWS,	   /* none; only holds conflict */
	NC_OTHER_ROWS, /* all but the row that we have just written */
	NC_NEW_ROWS,   /* rows that we have written since "command" began */
	NC_ALL_ROWS
} NcRivalRows;

typedef struct NcRowSearch
{
	NcSource *source;
	List *scope_row; /* of NcKnownColumn */
	NcRivalRows rivals;
	CommandId command; /* for NC_NEW_ROWS */
	bool in_any_scope; /* columns that scope_row lacks match any value */
	bool was_held;	   /* we held the key; ignore other transactions' inserts */
	NcKey *other_key;  /* see watch/hold_keys.c; NULL for the hold_key */
	NcLikeness *like;  /* set for a source of look-alike keys */

	/*
	 * The candidate's own row, if any.  That row is not a rival, even if it has
	 * the name in another column.
	 */
	const TupleTableSlot *own_row;

	/*
	 * True if our AFTER trigger is making the search.  The filter then lacks
	 * the statement's later rows, whose triggers have not fired.  We may still
	 * trust it, because each of those rows will search in turn, and find ours.
	 */
	bool for_trigger;
} NcRowSearch;

extern NcLookup nc_committed_rival_row(const NcRowSearch *search, List *row,
									   NcName *similar_to);
extern NcRival nc_rival_row(const NcRowSearch *search, NcName name);
extern bool nc_is_taken_in_other_index(const NcRowSearch *search, NcName name);
extern NcRow *nc_row_by_name(const NcHolds *holds, NcSource *source,
							 NcName name, Jsonb *scope);
extern NcSource *nc_source_with_trigger(const NcNamespace *ns,
										const char *trigger);
extern NcRow *nc_row_of_cooldown(const NcHolds *holds, NcSource *source,
								 const NcHold *cooldown, Jsonb *scope);

/*
 * claims.c: computing the keys that a hold, a grant or a written row wants.
 */

/* One key of a candidate's name, in one source. */
typedef struct NcClaim
{
	NcHeldName held;	/* how to find conflicting holds */
	NcRowSearch search; /* how to find conflicting rows */
} NcClaim;

extern void nc_claims_add(NcCandidate *candidate, NcRowSearch search);
extern void nc_claims_add_written(NcCandidate *candidate,
								  const NcRowTrigger *trigger,
								  TupleTableSlot *row);
extern void nc_claims_add_other_keys(NcCandidate *candidate,
									 TupleTableSlot *written);
extern NcCandidate nc_claims_of_question(NcNamespace *ns,
										 const NcQuestion *question);
extern NcCandidate nc_claims_of_wildcard(NcNamespace *ns,
										 const NcQuestion *question);
extern Jsonb *nc_claims_scope(const NcCandidate *candidate,
							  TupleTableSlot *row);

/*
 * take.c: racing for a candidate's claims, and storing or using its holds.
 */

extern bool nc_claims_are_granted(const NcCandidate *candidate);
extern NcVerdict nc_claims_race(NcCandidate *candidate);
extern List *nc_claims_holder_has(const NcCandidate *candidate, List *except);
extern List *nc_claims_tuples(const NcCandidate *candidate, bool own_grants);
extern List *nc_claims_store(const NcCandidate *candidate, NcHold model);
extern void nc_take_hold(NcCandidate candidate, TimestampTz until, bool in_turn,
						 NcVerdict *verdict);
extern void nc_claims_use_holds(NcCandidate *candidate);

/*
 * release.c: ending holds, cool-downs and grants before they expire.
 */

/* Lists the tuples to delete.  It is called again after each wait. */
typedef List *(*NcFindHolds)(NcNamespace *ns, void *arg);

extern List *nc_revoke_holds(const NameData *name, NcFindHolds find, void *arg);
extern int64 nc_release_name(const NameData *ns, NcName name, Datum scope);
extern bool nc_was_released_since(const NcHeldName *held, CommandId command);

/*
 * sweep.c: deleting expired tuples as new ones are written.
 */

extern void nc_holds_sweep(const NcHolds *holds);

/*
 * move.c: following a row from one partition to another.
 */

/* Keys beyond this many are forgotten, and count as new after the move. */
#define NC_MAX_MOVED_KEYS 64

/* What the DELETE half of a move passes on to the INSERT half. */
typedef struct NcRowMove
{
	NcHolder holder;		   /* owns the row's cool-downs meanwhile */
	TimestampTz cooling_until; /* expiry of the DELETE's new cool-down */
	int nkeys;
	Oid sources[NC_MAX_MOVED_KEYS]; /* the trigger of each key's source */
	uint64 keys[NC_MAX_MOVED_KEYS]; /* of the old version's claims */
	NcAppearance appearance; /* of the old name, if it has a look-alike key */
} NcRowMove;

extern bool nc_is_stored_here(const TriggerData *event);
extern bool nc_row_is_leaving(const TriggerData *event);
extern void nc_row_move_begin(const NcRowTrigger *trigger,
							  const TriggerData *event, List *claims,
							  NcHolder holder, TimestampTz cooling_until);
extern const NcRowMove *nc_row_move_end(const NcRowTrigger *trigger,
										const TriggerData *event);
extern bool nc_row_move_has(const NcRowMove *move, const NcClaim *claim);
extern bool nc_row_moved_with_name(const NcRowTrigger *trigger,
								   const TriggerData *event, NcName name);
extern void nc_follow_row_move(const NcRowTrigger *trigger,
							   const TriggerData *event);

/*
 * write.c: the effect of a written row on holds, grants and other tables.
 */

/* A row event of a watched table's trigger. */
typedef struct NcWrittenRow
{
	const NcRowTrigger *trigger;
	const TriggerData *event;
	bool enforce;		/* false if no name is to be refused */
	bool is_replicated; /* by a subscription; see check/replicated.c */

	/* Results of nc_settle_write(). */
	bool takes_key;		   /* the row has a key that it lacked before */
	NcCandidate contested; /* the claims to pass to nc_recheck_at_commit() */
} NcWrittenRow;

/* The old or the new version of a written row. */
typedef struct NcRowVersion
{
	TupleTableSlot *slot;  /* NULL if the event has no such version */
	NcCandidate candidate; /* has no claims if the index omits the row */
	NcRow row;			   /* set only if the namespace uses holds */
} NcRowVersion;

/* The state of nc_settle_write(). */
typedef struct NcRowChange
{
	NcNamespace *ns;
	const NcRowTrigger *trigger;
	const TriggerData *event;
	bool has_keys; /* false if the versions' claims could not be computed */
	NcRowVersion before;
	NcRowVersion after;
	const NcRowMove *move; /* set for the INSERT half of a move */
} NcRowChange;

/* Fetches a row's name.  Returns false if the name is null or "row" is NULL. */
static inline bool
nc_row_trigger_name(const NcRowTrigger *trigger, TupleTableSlot *row,
					NcName *name)
{
	bool isnull = true;
	Datum value = row != NULL && AttributeNumberIsValid(trigger->column) ?
					  slot_getattr(row, trigger->column, &isnull) :
					  0;

	if (!isnull)
		*name = nc_column_name(&trigger->source->column, value);
	return !isnull;
}

extern bool nc_changes_a_scope(const NcNamespace *ns, const TriggerData *event);
extern bool nc_write_is_granted(NcNamespace *ns, const NcWrittenRow *write);
extern NcVerdict nc_settle_write(NcNamespace *ns, NcWrittenRow *write);
extern void nc_follow_primary_key(NcNamespace *ns, const NcRowTrigger *trigger,
								  const TriggerData *event);

/*
 * cooldown.c: starting cool-downs, and keeping them with their rows.
 */

extern void nc_identify_versions(NcRowChange *change);
extern void nc_update_cooldowns(NcRowChange *change, NcCandidate lost);

#endif
