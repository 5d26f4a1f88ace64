/*
 * holds.h
 *		Holds, cool-downs and grants, and the race for a name.
 */
#ifndef NC_HOLDS_H
#define NC_HOLDS_H

#include "executor/tuptable.h"

#include "namespace/namespace.h"

/*
 * lookalikes.c: the pairwise test, for rows and holds with a name's key.
 */

/* A name that is being compared with others in a source of look-alikes. */
typedef struct NcLikeness
{
	NcName name; /* as the column stores it */
	const NcColumn *column;
	const NcRules *rules;
	bool has_appearance;
	NcAppearance appearance;

	/* Other names with the same key, whose look-alikes are excused; or NULL. */
	const NcAppearance *present; /* the row's name until now */
	const NcAppearance *held;	 /* the name that the holder holds */
} NcLikeness;

extern NcLikeness *nc_likeness(const NcHolds *holds, const NcSource *source,
							   NcName name);
extern const NcAppearance *nc_likeness_appearance(NcLikeness *like);
extern bool nc_likeness_is_kept(NcLikeness *like, const NcAppearance *before);
extern bool nc_hold_is_like(NcLikeness *like, const NcHold *hold);
extern bool nc_hold_resembles(const NcLikeness *like, const NcHold *hold,
							  const NcAppearance *appearance);
extern bool nc_row_is_in_the_way(NcLikeness *like, NcName name,
								 bool is_pending);

/*
 * holds.c: the hashes under which namecheck_hold stores a name.
 */

/* A name as one source compares it. */
typedef struct NcHeldName
{
	bool has_key; /* false if no row could conflict, as with a null */
	uint64 key;
	uint64 scope;
	bool of_skeleton;
	NcLikeness *like; /* set if it is that, and the name is known */
	List *bigints;	  /* of the scope; see nc_hold_has_bigints() */

	/* For finding a hold whose scope is unknown; see derived_keys.c. */
	uint64 unscoped; /* the key without its scope */
	uint64 caseless; /* of the case-folded name, if such holds exist */
} NcHeldName;

extern NcHeldName nc_held_name_of_inputs(const NcHolds *holds, NcSource *source,
										 const NcValues *inputs, uint64 known);
extern bool nc_hold_has_bigints(const NcHold *hold, List *bigints);
extern NcHeldName nc_held_name(const NcHolds *holds, NcSource *source,
							   NcName name, Jsonb *scope);
extern NcHeldName nc_held_name_in_any_scope(const NcHolds *holds,
											NcSource *source, NcName name);
extern NcHeldName nc_held_wildcard(const NcHolds *holds, NcSource *source,
								   NcName wildcard, Jsonb *scope);
extern NcHeldName nc_held_name_in_other_key(const NcHolds *holds,
											const NcSource *source, NcKey *key,
											List *row, uint64 scope);
extern uint64 nc_caseless_key(const NcHolds *holds, NcName name);

/* True if a row of namecheck_hold is for this name. */
static inline bool
nc_hold_is_on(const NcHold *hold, const NcHeldName *held)
{
	return (hold->key == held->key ||
			(hold->in_any_scope &&
			 (hold->key == held->unscoped || hold->key == held->caseless))) &&
		   (held->like == NULL || nc_hold_is_like(held->like, hold)) &&
		   (held->bigints == NIL || nc_hold_has_bigints(hold, held->bigints));
}

extern bool nc_hold_covers(const NcHeldName *held, const NcHold *own);

/*
 * derived_keys.c: keeping holds in force when a namespace's keys change.
 */

typedef void (*NcRewriteHold)(NcNamespace *ns, NcHold *hold, const void *arg);

extern bool nc_derive_keys(NcNamespace *ns);
extern bool nc_has_derived_key(const NcHolds *holds, const NcHeldName *held);
extern List *nc_holds_on(const NcHolds *holds, const NcHeldName *held);
extern List *nc_holds_of(const NcHolds *holds, const NcHolder *holder,
						 NcHoldKind kind, const NcHeldName *held);
extern List *nc_with_derived_keys(const NcHolds *holds, List *rows);
extern List *nc_stale_holds(const NcHolds *holds);
extern void nc_rewrite_holds(NcNamespace *ns, List *rows, NcRewriteHold rewrite,
							 const void *arg);
extern void nc_rekey_local_holds(NcNamespace *ns);
extern void nc_rekey_holds(const NameData *name);
extern void nc_forget_column_in_holds(const NameData *name, const char *column);
extern void nc_rename_column_in_holds(const NameData *name, Oid table,
									  const char *old_name,
									  const char *new_name);

/*
 * Call this, with the cache pinned, before looking at a namespace's holds.  It
 * returns false only in a parallel query, where stale keys cannot be derived.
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

/* False only if namecheck_hold has no row for the name, even uncommitted. */
static inline bool
nc_may_be_held(NcHolds *holds, const NcHeldName *held)
{
	return held->has_key && (nc_holds_maybe_have(holds, held->key) ||
							 (unlikely(holds->derived != NULL) &&
							  nc_has_derived_key(holds, held)));
}

/*
 * holder.c: identifying the owner of a secret, or a row, as a holder.
 */

#define NC_MAX_HOLDER_BYTES 1000

/* The setting namecheck.holder. */
extern char *nc_holder_setting;

/*
 * Rows can exchange their names or primary keys in one command, and our trigger
 * then moves their cool-downs one row at a time.  So a row's old identity owns
 * only the cool-downs that were written before the command, and its new
 * identity only those written since.
 */
typedef enum NcRowTime
{
	NC_AT_ANY_TIME,
	NC_BEFORE_COMMAND,
	NC_SINCE_COMMAND
} NcRowTime;

/* A version of a watched table's row, for which a name can be cooling down. */
typedef struct NcRow
{
	NcHolder holder;
	const NcSource *source;
	List *key_columns;	  /* names of the columns that identify the row */
	TupleTableSlot *slot; /* NULL if only the holder is known */
	bool is_deleted;
	NcRowTime time;
	CommandId command; /* for "time" */

	/*
	 * True if another row may have, or may have had, the same holder.  A
	 * deferrable key can be duplicated, and a partition can be truncated or
	 * dropped without firing our triggers.  A cool-down is then this row's only
	 * if it also stores the row's primary key, name and scope.
	 */
	bool is_ambiguous;
	NcHolder key_hash; /* the holder that release 1.1 gave the row */
} NcRow;

extern NcHolder nc_holder_of_secret(const NcHolds *holds, NcName secret);
extern const char *nc_holder_token(List *all_holds, NcName secret);
extern NcName nc_secret_argument(FunctionCallInfo fcinfo, int argument);
extern NcHolder nc_session_holder(const NcHolds *holds);
extern NcRow nc_identify_row(const NcHolds *holds, const NcSource *source,
							 Relation table, TupleTableSlot *slot);
extern bool nc_primary_key_changed(const TriggerData *event);
extern void nc_hold_keep_for_row(NcHold *hold, const NcRow *row);
extern bool nc_hold_is_of_rows_time(const NcHold *hold, const NcRow *row);
extern bool nc_hold_is_for_other_row(const NcHold *hold, const NcRow *row);
extern bool nc_hold_is_for_row(const NcHold *hold, const NcRow *row);

/* Some columns of a row as a JSON object. */
extern AttrNumber nc_slot_column(const TupleTableSlot *row, const char *name);
extern char *nc_column_as_text(TupleTableSlot *row, AttrNumber attnum);
extern Jsonb *nc_columns_as_json(TupleTableSlot *row, List *names);
extern int nc_count_equal_columns(TupleTableSlot *row, Jsonb *values);
extern char *nc_json_member(Jsonb *values, const char *name);
extern bool nc_json_equal(Jsonb *a, Jsonb *b);
extern Jsonb *nc_json_rename(Jsonb *values, const char *old_name,
							 const char *new_name, bool keep_old);

/*
 * race.c: one winner for a name, where no single index decides.
 */

/* A conflicting hold or row of someone else, as one search found it. */
typedef struct NcRival
{
	NcVerdict verdict; /* ours if the rival wins; NC_AVAILABLE for no rival */
	TransactionId
		pending; /* transaction to wait for, if the rival is undecided */
} NcRival;

typedef NcRival (*NcLookForRival)(void *arg);

extern NcVerdict nc_race(NcLookForRival look, void *arg);

static inline bool
nc_rival_found(const NcRival *rival)
{
	return rival->verdict.reason != NC_AVAILABLE;
}

/*
 * holds.c: which holds, cool-downs and grants conflict with a candidate.
 */

/* A candidate's hashes in one source, by its shortcut. */
typedef struct NcHashes
{
	const NcSource *source;
	bool are_known; /* the shortcut applies to the name */
	uint64 for_filter;
	NcLastingHash for_holds;
	NcValues *scope; /* the inputs of the key; NULL if it has no scope */
} NcHashes;

/*
 * A name that someone wants, with all that the stages need to know about who
 * wants it.  Checks, holds, grants and both versions of a written row use it.
 */
typedef struct NcCandidate
{
	NcNamespace *ns;
	NcName name;
	Jsonb *scope;				/* NULL if there is none */
	const NcName *current_name; /* the name that the row has now, or NULL */
	const NcName *secret;		/* the holder's; NULL for namecheck.holder */

	/* A check fills in the rest only if it meets a hold or a listed name. */
	bool is_identified;
	bool is_granted;  /* the holder has a grant for this name */
	bool has_the_key; /* current_name has the key that is being checked */
	NcHolder holder;  /* for holds and grants */
	List *rows;		  /* of NcRow: the row being renamed, for its cool-downs */

	List *claims;	 /* of NcClaim; a check has none */
	NcHashes hashes; /* see nc_candidate_hashes() */
} NcCandidate;

extern const char *nc_hold_kind_name(NcHoldKind kind);
extern List *nc_grants_on(const NcHolds *holds, const NcHolder *holder,
						  const NcHeldName *held);
extern bool nc_has_grant(NcHolds *holds, const NcHolder *holder,
						 const NcHeldName *held, NcName name);
extern NcRival nc_rival_hold(const NcHolds *holds, const NcHeldName *held,
							 const NcCandidate *candidate, bool in_race);
extern bool nc_hold_is_among(const NcHold *hold, List *holds);
extern NcHold *nc_find_hold(List *rows, const NcHeldName *held);
extern int nc_holds_drop(const NcHolds *holds, List *rows);
extern NcRival nc_pending_among(List *rows);
extern bool nc_has_row_of(List *rows, const NcHold *hold);
extern TimestampTz nc_time_from_now(const Interval *duration);

/*
 * The arguments of an exact check.
 */

typedef struct NcQuestion
{
	NcName name;
	const text *ns;
	Datum scope; /* a jsonb */
	const NcName
		*current_name;	  /* the name that the caller's row has, or NULL */
	const NcName *secret; /* the holder's; NULL for the session's */
	bool uncounted;		  /* leave this check out of namecheck_checks */
} NcQuestion;

/*
 * race.c: searching for a row that has a name, even an uncommitted row.
 */

/* The rows of a source that count as conflicts. */
typedef enum NcRivalRows
{
	NC_NO_ROWS,	   /* none; only holds conflict */
	NC_OTHER_ROWS, /* all but the one that we have just written with the name */
	NC_NEW_ROWS,   /* those that we have written since "command" began */
	NC_ALL_ROWS
} NcRivalRows;

typedef struct NcRowSearch
{
	NcSource *source;
	List *scope_row; /* of NcKnownColumn */
	NcRivalRows rivals;
	CommandId command; /* for NC_NEW_ROWS */
	bool in_any_scope; /* columns that scope_row lacks match any value */
	bool was_held;	   /* we held the key, so ignore others' uncommitted rows */

	/* A row that has the name in another column, and may have it here too. */
	const TupleTableSlot *own_row;

	NcKey *other_key; /* see watch/hold_keys.c; NULL for the hold_key */

	NcLikeness *like; /* set for a source of look-alikes */
	bool for_trigger; /* our statement's later rows will search for this one */
} NcRowSearch;

extern NcLookup nc_committed_rival_row(const NcRowSearch *search, List *row,
									   NcName *similar_to);
extern NcLookup nc_look_up_similar(NcCandidate *candidate, NcSource *source,
								   List *row, NcName *similar_to);

extern NcRival nc_rival_row(const NcRowSearch *search, NcName name);
extern bool nc_is_taken_in_other_index(const NcRowSearch *search, NcName name);
extern NcRow *nc_row_by_name(const NcHolds *holds, NcSource *known, NcName name,
							 Jsonb *scope);

/*
 * candidate.c: comparing a candidate with holds and rows.
 *
 * Keep the cache pinned while using these.
 */

/* One key of a candidate's name, in one source. */
typedef struct NcClaim
{
	NcHeldName held;
	NcRowSearch search; /* how to find conflicting rows */
} NcClaim;

extern bool nc_candidate_is_granted(NcCandidate *candidate);
extern const TupleTableSlot *nc_own_row_beside(NcCandidate *candidate,
											   const NcSource *source);
extern bool nc_only_own_row_has_name(NcCandidate *candidate, NcSource *source);
extern const NcHashes *nc_candidate_hashes(NcCandidate *candidate,
										   NcSource *source);
extern bool nc_is_held_for_another(NcCandidate *candidate, List *sources,
								   NcVerdict *verdict);
extern bool nc_is_maybe_held(NcCandidate *candidate, List *sources);

extern void nc_claims_add(NcCandidate *candidate, NcRowSearch search);
extern void nc_claims_add_other_keys(NcCandidate *candidate,
									 TupleTableSlot *written);
extern NcCandidate nc_claims_in_scope(NcNamespace *ns, NcName name,
									  Jsonb *scope, NcHolder holder);
extern NcCandidate nc_claims_of_wildcard(NcNamespace *ns, NcName wildcard,
										 Jsonb *scope, NcHolder holder);
extern bool nc_claims_are_granted(const NcCandidate *candidate);
extern NcVerdict nc_claims_race(NcCandidate *candidate);
extern void nc_claims_use_holds(NcCandidate *candidate);
extern List *nc_claims_store(const NcCandidate *candidate, NcHold model);
extern List *nc_claims_holder_has(const NcCandidate *candidate, List *kept);
extern List *nc_claims_rows(const NcCandidate *candidate, bool own_grants);

static inline NcHolds *
nc_claims_holds(const NcCandidate *candidate)
{
	return &candidate->ns->settings->holds;
}

/*
 * release.c: ending holds, cool-downs and grants before their time.
 */

/* Lists the rows to delete.  It may be called again, after a wait. */
typedef List *(*NcFindHolds)(NcNamespace *ns, void *arg);

extern List *nc_revoke_holds(const NameData *name, NcFindHolds find, void *arg);
extern int64 nc_release_name(const NameData *ns, NcName name, Datum scope);
extern bool nc_was_released_since(const NcHeldName *held, CommandId command);

/*
 * cooldown.c: starting cool-downs, and keeping them with their rows.
 */

/* A change of a row's name, scope or primary key, or its deletion. */
typedef struct NcRowChange
{
	NcNamespace *ns;
	NcRow from;
	NcRow to;
	List *claims; /* that the row has now; its cool-downs on them end */

	/* The cool-down that the first half of a move began regardless of the
	 * limit. */
	TimestampTz provisional_until;
} NcRowChange;

extern NcHold nc_cooldowns_follow(const NcRowChange *change, bool *is_at_limit);
extern bool nc_name_is_given_up(NcCandidate *lost, const NcSource *source,
								CommandId command);
extern void nc_follow_truncate(const NcDefinition *definition);
extern void nc_follow_primary_key_of(const NameData *name, Oid table);

/*
 * move.c: following a row from one partition to another.
 */

/* Any further keys of a moved row are treated as new to it. */
#define NC_MAX_MOVED_KEYS 64

/* What a row was in the partition that it has left. */
typedef struct NcRowMove
{
	NcHolder row; /* of its cool-downs meanwhile; see holder_in_transit() */
	TimestampTz cooling_until; /* of the cool-down that the DELETE began */
	int nkeys;
	Oid sources[NC_MAX_MOVED_KEYS]; /* the trigger of each key's source */
	uint64 keys[NC_MAX_MOVED_KEYS];
	NcAppearance appearance; /* set if one of the keys is for look-alikes */
} NcRowMove;

extern bool nc_is_stored_here(const TriggerData *event);
extern bool nc_row_is_leaving(const TriggerData *event);
extern void nc_row_move_begin(const NcRowTrigger *trigger,
							  const TriggerData *event,
							  const NcCandidate *candidate, NcHolder row,
							  TimestampTz cooling_until);
extern bool nc_row_move_end(const NcRowTrigger *trigger,
							const TriggerData *event, NcRowMove *move);
extern bool nc_row_move_has(const NcRowMove *move, const NcClaim *claim);
extern bool nc_row_moved_with_name(const NcRowTrigger *trigger,
								   const TriggerData *event, NcName name);
extern void nc_follow_row_move(const NcRowTrigger *trigger,
							   const TriggerData *event);

/*
 * write.c: the effect of a written row on holds, cool-downs and other tables.
 */

/* Fetches a row's name.  Returns false if that is null, or "row" is NULL. */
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

/* A row event of a watched table's trigger. */
typedef struct NcWrittenRow
{
	const NcRowTrigger *trigger;
	const TriggerData *event;
	bool enforce;		   /* false if the row may have any name */
	bool is_replicated;	   /* by a subscription; see check/replicated.c */
	bool takes_key;		   /* set if the row has a key that it lacked before */
	NcCandidate contested; /* set to the claims that a deferred constraint has
							  yet to decide */
} NcWrittenRow;

extern bool nc_search_take_columns(NcRowSearch *search, const NcKey *key,
								   int count, TupleTableSlot *row);
extern bool nc_write_is_granted(NcNamespace *ns, const NcWrittenRow *write);
extern NcVerdict nc_settle_write(NcNamespace *ns, NcWrittenRow *write);
extern bool nc_column_changed(const TriggerData *event, AttrNumber attnum);
extern bool nc_changes_a_string(const TriggerData *event);
extern bool nc_changes_a_scope(const NcNamespace *ns, const TriggerData *event);
extern void nc_follow_primary_key(NcNamespace *ns, const NcRowTrigger *trigger,
								  const TriggerData *event);

#endif
