/*
 * catalogs.h
 *		Reading the system catalogs, and the backend's cache of them.
 */
#ifndef NC_CATALOGS_H
#define NC_CATALOGS_H

#include "access/attnum.h"
#include "access/htup.h"
#include "catalog/pg_class.h"
#include "lib/ilist.h"
#include "nodes/nodes.h"
#include "storage/lockdefs.h"
#include "utils/inval.h"
#include "utils/jsonb.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

#include "shmem/shmem.h"
#include "type/type.h"

/*
 * cache.c: a backend-local cache of what is read from the system catalogs.
 *
 * Each entry has a memory context, and a list of the catalog objects that it
 * was read from.  When one of those objects changes, the next
 * nc_cache_refresh() drops that entry alone.
 *
 * A pointer to an entry is valid until the next refresh.  To keep it longer,
 * "pin the cache" with nc_cache_pin().  Also pin around a user's code, which
 * may check a name and so cause a refresh.  An entry that points to another
 * entry must save nc_cache_version with the pointer, and fetch the pointer
 * again once that number has changed.
 */

typedef struct NcCacheEntry NcCacheEntry;

/* Loads the value for a key.  It runs in the new entry's memory context. */
typedef void *(*NcCacheLoad)(NcCacheEntry *entry, const void *key);

/* Returns true if an entry is still right after a relation's invalidation. */
typedef bool (*NcRecheck)(void *arg);

/* A cache of one kind of value, such as sources by trigger OID. */
typedef struct NcCache
{
	const char *name; /* for its memory contexts */
	Size key_size;	  /* keys are compared as bytes */
	NcCacheLoad load;
	HTAB *entries;		/* made on first use */
	NcCacheEntry *last; /* the entry last found, which spares a search */
} NcCache;

/*
 * Advances when any entry is dropped, and when a role, a membership, a
 * database, a schema or an enum label changes.
 */
extern uint64 nc_cache_version;

/* True if nc_cache_refresh() has work to do. */
extern bool nc_cache_in_doubt;

extern void *nc_cache_get(NcCache *cache, const void *key);
extern void nc_cache_forget(NcCache *cache, const void *key);
extern void nc_cache_free_later(MemoryContext memory);
extern void nc_cache_pin(void);
extern void nc_cache_unpin(void);
extern void nc_cache_catch_up(void);
extern void nc_follow_relations(void (*function)(Oid relation));

/* An NcCacheLoad calls these to say when its entry must be dropped. */
extern void nc_cache_depend_on(NcCacheEntry *entry, Oid relation);
extern void nc_cache_recheck_on(NcCacheEntry *entry, Oid relation,
								NcRecheck recheck, void *arg);
extern void nc_cache_depend_on_row(NcCacheEntry *entry, int syscache, Oid oid);
extern void nc_cache_limit_misses(NcCacheEntry *entry);
extern void nc_cache_keep_briefly(NcCacheEntry *entry);

/*
 * Applies every catalog change whose COMMIT has returned.  PostgreSQL reads
 * invalidation messages when it acquires a lock, but a check may take none.
 */
static inline void
nc_cache_refresh(void)
{
	AcceptInvalidationMessages();
	if (unlikely(nc_cache_in_doubt))
		nc_cache_catch_up();
}

/*
 * objects.c: catalog lookups, including those of the extension's own objects.
 *
 * Nothing here locks a user's table, so an object may have been dropped
 * concurrently.  That is never an error.
 */

#define NC_PRIVATE_SCHEMA "namecheck_data"
#define NC_TRIGGER_FUNCTION "namecheck_trigger"
#define NC_SKELETON_FUNCTION "username_skeleton"
#define NC_LOOKALIKE_FUNCTION "username_lookalike_key"
#define NC_HOLDS_TABLE "namecheck_hold"
#define NC_RULES_TABLE "namecheck_rule"
#define NC_RESERVATIONS_TABLE "namecheck_reservation"
#define NC_WORDS_TABLE "namecheck_word"
#define NC_OPTIONS_TABLE "namecheck_option"
#define NC_NAMESPACES_TABLE "namecheck_namespace"
#define NC_SOURCES_TABLE "namecheck_source"

extern List *nc_catalog_search(Snapshot snapshot, Oid catalog, Oid index,
							   int nkeys, ScanKey keys);
extern List *nc_catalog_rows(Oid catalog, Oid index, AttrNumber column,
							 Oid value);
extern HeapTuple nc_catalog_row_in(Snapshot snapshot, Oid catalog, Oid oid);
extern Datum nc_catalog_value(Oid catalog, HeapTuple row, AttrNumber column);
extern Node *nc_catalog_tree(Oid catalog, HeapTuple row, AttrNumber column);
extern Form_pg_class nc_class_row(Oid relation);
extern char *nc_relation_name(Oid relation);
extern Oid nc_relation_owner(Oid relation);
extern bool nc_relation_is_subscribed(Oid relation);
extern bool nc_owns_table(Oid table);
extern List *nc_relation_children(Oid relation);
extern List *nc_relation_parents(Oid relation);
extern List *nc_index_rows(Oid table);

extern const char *nc_why_rows_are_elsewhere(Form_pg_class table);

extern Oid nc_own_function(const char *name);
extern Oid nc_own_relation(const char *name);
extern HeapTuple nc_own_extension_row(void);

static inline Oid
nc_trigger_function(void)
{
	return nc_own_function(NC_TRIGGER_FUNCTION);
}

/*
 * triggers.c: reading pg_trigger, and finding the tables that have our
 * triggers.
 *
 * As in objects.c, no user's table is locked, and a dropped object is no error.
 */

/* The first arguments of our triggers, which every format version keeps. */
enum
{
	NC_VERSION_ARG,
	NC_NAMESPACE_ARG,
	NC_COLUMN_ARG,
	NC_FIXED_ARGS
};

/* A row of pg_trigger. */
typedef struct NcTrigger
{
	Oid oid;
	Oid table;
	Oid function;
	Oid parent; /* tgparentid, for a partition's clone */
	NameData name;
	int16 type;			/* TRIGGER_TYPE_* bits */
	char enabled;		/* TRIGGER_FIRES_* or TRIGGER_DISABLED */
	bool unconditional; /* no UPDATE OF, no WHEN, never deferred */
	List *args;			/* of C strings */
	TransactionId xmin; /* with ctid, identifies the tuple version */
	ItemPointerData ctid;
} NcTrigger;

extern NcTrigger *nc_trigger_fetch(Oid oid);
extern NcTrigger *nc_trigger_being_written(Oid oid);
extern NcTrigger *nc_trigger_topmost(NcTrigger *trigger);
extern NcTrigger *nc_trigger_named(Oid table, const char *name);
extern List *nc_triggers_on(Oid table);
extern List *nc_tables_with_trigger(NcTriggerField field, const char *value);
extern void nc_trigger_was_created(Oid oid);
extern bool nc_trigger_has_args(const NcTrigger *trigger, List *args);
extern TriggerData *nc_trigger_event(FunctionCallInfo fcinfo);

/*
 * The callbacks through which lower layers reach Citus.  citus/hooks.c lists
 * the function behind each; see that function's comment.
 *
 * A cluster keeps a table's rows in shards, which are ordinary tables on some
 * of its nodes.  Our triggers are on the distributed table and on each shard.
 * The distributed table's source gives the namespace its keys and privileges,
 * but has no filter and refuses exact checks.  A shard's source has a filter
 * and answers exact checks, but is not among the namespace's sources.  So code
 * that forgets to call these callbacks sees only the distributed table's
 * source: it answers "maybe" or raises an error, and never gives a false
 * "free".
 */

/* The option that marks a namespace as completely copied to this node. */
#define NC_COPIED_OPTION "copied"

struct NcDefinition;
struct NcErrorText;
struct NcFilterStep;
struct NcHold;
struct NcHolds;
struct NcNamespace;
struct NcQuestion;
struct NcSizing;
struct NcSource;
struct NcVerdict;

typedef enum NcHoldChange
{
	NC_HOLD_INSERTED,
	NC_HOLD_DELETED, /* deleted, unless another transaction is changing it */
	NC_HOLD_REVOKED	 /* deleted, after waiting for such a transaction */
} NcHoldChange;

typedef struct NcCluster
{
	/* Tables and shards. */
	bool (*is_sharded)(Oid table);
	void (*recognize_shard)(struct NcDefinition *definition);
	Oid (*table_of_shard)(const struct NcDefinition *definition);
	double (*share_of_names)(uint64 shard);
	const struct NcErrorText *(*find_problem)(const struct NcNamespace *ns);
	const struct NcErrorText *(*why_no_policy)(const struct NcNamespace *ns);

	/* Replacements for the single-server functions, on a sharded namespace. */
	bool (*judge)(struct NcNamespace *ns, const struct NcQuestion *question,
				  struct NcVerdict *verdict);
	void (*maybe_taken)(struct NcNamespace *ns, Jsonb *scope,
						const NcName *names, int count, bool *maybes);
	void (*hold)(const struct NcQuestion *question, const Interval *duration,
				 struct NcVerdict *verdict);
	bool (*maintain)(struct NcNamespace *ns, const struct NcSizing *requested,
					 int64 *names);
	void (*describe_filters)(struct NcSource *source, Datum *gathered,
							 Datum *values, bool *nulls);

	/* For a row that is written to a shard. */
	bool (*is_being_filled)(Relation shard);
	bool (*sender_enforces)(void);
	const struct NcErrorText *(*problem_of_shard)(const struct NcNamespace *ns,
												  const struct NcSource *shard);
	const struct NcErrorText *(*why_not_enforceable)(
		const struct NcNamespace *ns, const struct NcSource *shard);
	struct NcNamespace *(*beside_shard)(const struct NcNamespace *ns,
										struct NcSource *shard);

	/* Keeping triggers, policy and ownership equal on all nodes. */
	void (*require_fit)(const struct NcNamespace *ns, struct NcSource *source);
	void (*create_trigger)(const struct NcDefinition *definition,
						   const char *name, bool row);
	void (*drop_trigger)(const NcTrigger *trigger);
	void (*after_watch)(const struct NcDefinition *definition);
	void (*lock_policy)(const NameData *ns);
	bool (*follows_coordinator)(void);
	bool (*note_ownership)(const NameData *ns);
	void (*note_row)(Relation own_table, HeapTuple row);
	void (*copy_rows)(void);

	/* copy_holds sends the rows that were noted since lock_for_holds. */
	void (*lock_for_holds)(const text *ns);
	void (*note_hold)(const struct NcHolds *holds, const struct NcHold *hold,
					  NcHoldChange change);
	void (*copy_holds)(const text *ns);

	/* For mirrors; see mirror/mirror.h. */
	List *(*mirrored_shards)(struct NcSource *source);
	void (*step_on_shards)(struct NcNamespace *ns, struct NcFilterStep *steps,
						   int count);
} NcCluster;

/* NULL unless Citus is loaded. */
extern const NcCluster *nc_cluster;

/*
 * For use when Citus is not loaded.  Returns a reason if the table belongs to
 * Citus, since its rows are then out of reach, and otherwise NULL.
 */
extern const char *(*nc_why_shards_are_lost)(Oid table);

static inline bool
nc_table_is_sharded(Oid table)
{
	return nc_cluster != NULL && nc_cluster->is_sharded(table);
}

/*
 * definition.c: the arguments of namecheck_watch(), as triggers store them.
 */

#define NC_DEFAULT_NAMESPACE "default"

/* What the application does to a name before it stores it. */
typedef enum NcFold
{
	NC_FOLD_NONE,
	NC_FOLD_LOWER,
	NC_FOLD_UPPER
} NcFold;

/* Whether a trigger's namespace has refused to admit the trigger's table. */
typedef enum NcRefusal
{
	NC_NOT_REFUSED,
	NC_REFUSED,
	NC_REFUSED_UNTIL_GRANT /* until the table's owner grants TRIGGER */
} NcRefusal;

typedef struct NcDefinition
{
	Oid trigger; /* InvalidOid until namecheck_watch() has created one */
	NameData trigger_name;
	Oid table;
	uint64 shard;				/* shard ID, or 0; see NcCluster */
	bool from_truncate_trigger; /* read from the TRUNCATE trigger */
	NameData ns;				/* padded with zeros, to be a hash key */
	NameData column;
	NameData index; /* empty unless one was named */
	NcFold fold;
	NcSizing sizing;
	bool counting;

	/* namecheck_watch() derives the next two from the options and the table. */
	bool sees_deletes; /* for "cooldown", and rows that change partition */
	bool of_skeletons; /* it is the column's second source, for "lookalikes" */

	NcRefusal refusal;

	/*
	 * True if a unique index on the column transforms a name by more than case
	 * folding, as replace(name, '.', '') does.  The flag stays set after the
	 * column's last index is dropped; see nc_record_custom_keys().
	 */
	bool has_custom_key;

	/* The names of the column and the index before renames, latest first. */
	List *former_columns;
	List *former_indexes;

	/* An argument that this library does not understand, or NULL. */
	const char *unknown_argument;
} NcDefinition;

extern NcDefinition *nc_definition_read(const NcTrigger *trigger);
extern List *nc_definitions_on(Oid table);
extern List *nc_definitions_in(const char *ns);
extern List *nc_definition_args(const NcDefinition *definition);
extern int16 nc_definition_events(const NcDefinition *definition);
extern bool nc_definition_same_source(const NcDefinition *a,
									  const NcDefinition *b);
extern bool nc_namespace_is_our_own(const char *ns);
extern bool nc_fold_parse(const char *name, NcFold *fold);
extern const char *nc_fold_name(NcFold fold);

static inline bool
nc_definition_is_our_own(const NcDefinition *definition)
{
	return nc_namespace_is_our_own(NameStr(definition->ns));
}

/*
 * identity.c: choosing the role that code runs as.
 */

/* What nc_leave() restores.  All zero if nothing was changed. */
typedef struct NcIdentity
{
	Oid user;
	int security_context;
	int guc_level;
} NcIdentity;

extern NcIdentity nc_enter_role(Oid role);
extern Oid nc_role_for_table_code(Oid owner);
extern NcIdentity nc_enter_table_code(Oid owner);

/*
 * Restores the role and the settings from before an nc_enter function.  This is
 * not needed after an error, since aborting the transaction or subtransaction
 * restores them.
 */
static inline void
nc_leave(NcIdentity caller)
{
	if (!OidIsValid(caller.user))
		return;
	AtEOXact_GUC(false, caller.guc_level);
	SetUserIdAndSecContext(caller.user, caller.security_context);
}

/*
 * problem.c: the reasons why a source cannot have a filter, and their messages.
 */

typedef enum NcProblemKind
{
	NC_NO_PROBLEM,

	/* The trigger's arguments lead to no usable column and index. */
	NC_UNKNOWN_ARGUMENT,
	NC_NO_COLUMN,
	NC_NOT_A_STRING,
	NC_VIRTUAL_COLUMN,
	NC_NO_INDEX,
	NC_NAMED_INDEX_UNUSABLE, /* "relation" is another index, if any would do */
	NC_SEVERAL_INDEXES,		 /* "relation" is one, "reason" lists them */
	NC_UNSUPPORTED_INDEX,	 /* "relation", for "reason" */
	NC_NO_SKELETON_INDEX,

	/* Rows of "relation" could get past the trigger. */
	NC_NO_TRIGGER,
	NC_ALTERED_TRIGGER,	  /* "reason" says how */
	NC_UNSUPPORTED_TABLE, /* for "reason" */

	NC_NOT_ADMITTED, /* the namespace is another role's */

	/* This server cannot keep a filter. */
	NC_IN_SHARDS,
	NC_NOT_PRELOADED,
	NC_UNLOGGED_ON_STANDBY,
	NC_UNTESTED_STANDBY,
	NC_REDO_NOT_SEEN
} NcProblemKind;

typedef struct NcProblem
{
	NcProblemKind kind;
	Oid relation;		/* a table or an index, as the kind says */
	const char *reason; /* text for the message, as the kind says */
} NcProblem;

/* A message that can be raised as an error or warning, or shown in a view. */
typedef struct NcErrorText
{
	int sqlstate;
	const char *cause; /* in the style of errmsg() */
	const char *cure;  /* in the style of errhint() */
} NcErrorText;

/* These deparse a call of our SQL functions for a source, for use in a hint. */
extern char *nc_watch_call(const NcDefinition *definition);
extern char *nc_unwatch_call(const NcDefinition *definition);
extern char *nc_rebuild_call(const NcDefinition *definition);

extern NcErrorText nc_explain_problem(const NcDefinition *definition,
									  NcProblem problem);
extern const NcErrorText *nc_error_text(int sqlstate, const char *cause,
										const char *cure);
NC_NORETURN extern void nc_raise(NcErrorText text);
extern void nc_warn(NcErrorText text, const char *detail);

/*
 * transaction.c: tuple visibility, subtransactions and deadlock-free locking.
 */

typedef enum NcRowState
{
	NC_ROW_DEAD,	 /* permanently */
	NC_ROW_IN_DOUBT, /* inserted by a running transaction, or deleted by ours */
	NC_ROW_LIVE		 /* visible to SnapshotSelf */
} NcRowState;

extern NcRowState nc_row_state(HeapTupleHeader row);
extern bool nc_row_was_deleted(HeapTupleHeader row);
extern CommandId nc_row_inserted_in(HeapTupleHeader row);
extern TransactionId nc_row_pending_transaction(HeapTupleHeader row);

/* True if "command" is a valid command ID, and is not before "start". */
static inline bool
nc_command_is_since(CommandId command, CommandId start)
{
	return command != InvalidCommandId && command >= start;
}

typedef void (*NcCallback)(void *arg);

extern ErrorData *nc_try(NcCallback function, void *arg);
extern void nc_lock_all(List *tables, LOCKMODE mode);

#endif
