/*
 * citus.h
 *		Support for Citus clusters.
 */
#ifndef NC_CITUS_H
#define NC_CITUS_H

#include "common/hashfn.h"
#include "executor/spi.h"
#include "libpq/pqformat.h"

#include "mirror/mirror.h"

/*
 * request.c: the format of requests between nodes, and serving them.
 */

/* Each kind has an entry in request.c's table of handlers. */
typedef enum NcRequestKind
{
	/* Any role can send these, so their handlers check its rights. */
	NC_REQUEST_CHECK,
	NC_REQUEST_MAYBE,
	NC_REQUEST_MIRROR,
	NC_REQUEST_MAINTAIN,
	NC_REQUEST_FIND_HOLD,

	/* These need a ticket or a superuser; see broadcast.c. */
	NC_REQUEST_STORE_ROWS,
	NC_REQUEST_STORE_HOLDS,
	NC_REQUEST_TAKE_TURN,
	NC_REQUEST_KINDS
} NcRequestKind;

#define NC_FIRST_BROADCAST NC_REQUEST_STORE_ROWS

/*
 * A handler reads a request's arguments and appends to the reply.  It returns
 * false if the request's shard is not on this node.
 */
typedef bool NcHandler(const text *ns, StringInfo request, StringInfo reply);

extern Oid nc_node_function(void);
extern const char *nc_qualified_function(Oid function);
extern char *nc_deparse_request(const NameData *ns,
								const StringInfoData *request);

extern StringInfo nc_request_begin(NcRequestKind kind);
extern StringInfo nc_serve_request(const text *ns, StringInfo request);
extern Datum nc_message_to_bytea(const StringInfoData *message);
extern StringInfo nc_message_of_bytea(Datum value);

extern void nc_put_name(StringInfo message, NcName name);
extern void nc_put_string(StringInfo message, const char *string);
extern void nc_put_json(StringInfo message, Jsonb *json);

extern NcName nc_get_name(StringInfo message);
extern Jsonb *nc_get_json(StringInfo message);
NC_NORETURN extern void nc_refuse_message(void);

static inline void
nc_require_well_formed(bool is_well_formed)
{
	if (!is_well_formed)
		nc_refuse_message();
}

static inline const char *
nc_get_string(StringInfo message)
{
	return nc_get_name(message).bytes;
}

static inline bool
nc_message_has_more(const StringInfoData *message)
{
	return message->cursor < message->len;
}

/* Like nc_namespace_latest(), for a text name.  No privilege is checked. */
static inline NcNamespace *
nc_namespace_named(const text *name)
{
	NameData padded = nc_namespace_name(name);

	return nc_namespace_latest(&padded);
}

/*
 * remote.c: sending a request to the node that has a given shard.
 */

extern void nc_run_utility(const char *command);
extern StringInfo nc_call_at_shard(const NcSource *source, const text *value,
								   const StringInfoData *request);
extern void nc_await_move(const NcSource *source, int position);
extern void nc_query_row(const char *query, const NcParameter *parameters,
						 int count, Datum *values, bool *nulls);

extern void nc_citus_install_planner_hook(void);

/*
 * broadcast.c: sending a change to all nodes, authenticated and atomically.
 */

/* When a superuser sets this, the backend takes a ticket; see broadcast.c. */
#define NC_TICKET_SETTING "namecheck.ticket"

extern void nc_define_ticket_setting(void);
extern void nc_issue_ticket(void);
extern void nc_withdraw_ticket(void);
extern void nc_follow_transaction(const TransactionStmt *statement);
extern void nc_broadcast_at_xact(XactEvent event);

extern bool nc_set_needs_confining(void);
extern const char *nc_confine_set(const VariableSetStmt *set, const char *text);
extern bool nc_set_is_for_another_role(const VariableSetStmt *set,
									   const PlannedStmt *statement,
									   const char *query);
extern bool nc_citus_can_reach_all_nodes(void);
extern void nc_broadcast(const NameData *ns, const StringInfoData *request,
						 Oid user);
extern void nc_require_ticket(const NameData *ns,
							  const StringInfoData *request);

/*
 * check.c: checks, answered by the node that has the name's shard.
 */

extern bool nc_citus_judge(NcNamespace *ns, const NcQuestion *question,
						   NcVerdict *verdict);
extern bool nc_citus_decide(NcNamespace *ns, const NcQuestion *question,
							TimestampTz hold_until, NcVerdict *verdict);
extern NcHandler nc_serve_check;

extern void nc_citus_maybe_taken(NcNamespace *ns, Jsonb *scope,
								 const NcName *names, int count, bool *maybes);
extern NcHandler nc_serve_maybe;

/*
 * policy.c: deciding when to copy a namespace's rows to every node.
 */

extern void nc_policy_at_xact(XactEvent event);
extern void nc_policy_at_subabort(void);

/* For changes to single rows of the private tables. */
extern void nc_lock_policy_for_change(const NameData *ns);
extern bool nc_change_needs_copying(const NcNamespace *ns);
extern bool nc_note_ownership(const NameData *ns);
extern void nc_note_row(Relation own_table, HeapTuple row);
extern void nc_copy_noted_rows(void);

/* For changes to which tables a namespace watches, or to their owners. */
extern void nc_note_table(Oid table);
extern void nc_note_watch(const NcDefinition *definition);
extern void nc_note_all_namespaces(void);
extern void nc_note_role_change(void);
extern void nc_copy_noted_namespaces(void);
extern void nc_copy_after_watch(const NcDefinition *definition);

/* For a new node, or a new version of the extension. */
extern void nc_copy_all_namespaces(void);
extern void nc_copy_after_update(void);

/*
 * rows.c: packing a namespace's rows into a request, and storing them.
 */

extern bool nc_is_storing_rows;

extern StringInfo nc_request_for_rows(const NameData *name,
									  List *const *changed);
extern NcHandler nc_serve_store_rows;
extern int64 nc_policy_checksum(const NameData *ns);

/*
 * holds.c: keeping holds and grants on every node.
 */

extern void nc_discard_journal(void);
extern void nc_citus_lock_for_holds(const text *name);
extern void nc_citus_hold(const NcQuestion *question, const Interval *duration,
						  NcVerdict *verdict);
extern void nc_citus_note_hold(const NcHolds *holds, const NcHold *hold,
							   NcHoldChange change);
extern void nc_citus_copy_holds(const text *name);

extern List *nc_add_usable_holds(List *all, NcNamespace *ns, NcName secret);
extern void nc_drop_used_holds(List *all);

extern NcHandler nc_serve_store_holds;
extern NcHandler nc_serve_take_turn;
extern NcHandler nc_serve_find_hold;

/*
 * hooks.c: the server hooks, and the NcCluster functions.
 */

extern void nc_citus_install_hooks(void);

/*
 * triggers.c: creating and dropping our triggers on Citus tables.
 */

extern void nc_citus_create_trigger(const NcDefinition *definition,
									const char *name, bool row);
extern void nc_citus_drop_trigger(const NcTrigger *trigger);
extern Oid nc_table_of_trigger_command(const Node *tree, const char **trigger);
extern bool nc_is_about_our_trigger(const Node *tree);
extern void nc_drop_leftover_triggers(Oid table);

/*
 * layout.c: which tables and options can work in a cluster.
 */

extern const NcErrorText *nc_why_no_policy(const NcNamespace *ns);
extern const NcErrorText *nc_layout_problem(const NcNamespace *ns);
extern void nc_require_fit_for_cluster(const NcNamespace *ns, NcSource *source);
extern const NcErrorText *nc_problem_of_shard(const NcNamespace *ns,
											  const NcSource *shard);
extern const NcErrorText *
nc_why_shard_is_not_enforceable(const NcNamespace *ns, const NcSource *shard);
extern const NcErrorText *nc_why_cannot_answer(const NcNamespace *ns);
extern void nc_require_can_answer(const NcNamespace *ns);
extern bool nc_tables_stay_together(List *sources);
extern bool nc_needs_copies(const NcNamespace *ns);

/*
 * The kinds of advisory lock on a namespace.  Each is taken on this node only.
 * The enum's value is the lock tag's last field, so these locks cannot conflict
 * with pg_advisory_lock(), which puts 1 or 2 there.
 */
typedef enum NcNamespaceLock
{
	NC_LOCK_POLICY = 0x4E44, /* the rules, lists and options */
	NC_LOCK_HOLDS = 0x4E45,	 /* serializes a reference table's holds */
	NC_LOCK_COPYING = 0x4E46 /* shared to change holds, exclusive to copy */
} NcNamespaceLock;

/* Takes a transaction-level lock, which PREPARE TRANSACTION keeps. */
static inline void
nc_lock_namespace(const NameData *ns, NcNamespaceLock kind, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0,
						 string_hash(NameStr(*ns), NAMEDATALEN), kind);
	LockAcquire(&tag, mode, false, false);
}

/*
 * maintain.c: rebuilding, verifying and describing the filters of all shards.
 */

extern bool nc_citus_maintain(NcNamespace *ns, const NcSizing *requested,
							  int64 *names);
extern NcHandler nc_serve_maintain;

extern void nc_citus_describe_filters(NcSource *source, Datum *gathered,
									  Datum *values, bool *nulls);

/*
 * metadata.c: reading Citus's catalogs of tables, shards and nodes.
 */

/* The coordinator's group ID.  A group is a primary and its standbys. */
#define NC_COORDINATOR 0

typedef enum NcCitusKind
{
	NC_CITUS_UNSUPPORTED,
	NC_CITUS_HASHED,	/* distributed by a column; each shard is on one node */
	NC_CITUS_REFERENCE, /* one shard, which every node has */
	NC_CITUS_LOCAL		/* one shard, on the coordinator */
} NcCitusKind;

typedef struct NcShard
{
	uint64 id;
	int32 first_hash; /* its range of hashes of the distribution column */
	int32 last_hash;
	int32 group;	   /* ours if is_here, else the lowest that has the shard */
	bool is_here;	   /* it had a placement on this node when we read it */
	const text *route; /* cached by nc_shard_route() */
} NcShard;

typedef struct NcCitusTable
{
	Oid oid;
	NcCitusKind kind;
	AttrNumber column; /* the distribution column */
	int32 colocation;  /* Citus's colocation ID */
	int nshards;
	NcShard *shards;	  /* in the order of their hashes */
	int32 local_group;	  /* this node's group ID */
	MemoryContext memory; /* the cache entry's context */
	int next_route;		  /* the next value that nc_shard_route() tries */
	SPIPlanPtr plan;	  /* saved by nc_call_at_shard(), or NULL */
} NcCitusTable;

/* Returns a cache entry, which a refresh can free unless it is pinned. */
extern NcCitusTable *nc_citus_table(Oid table);
extern void nc_citus_forget_table(Oid table);

extern bool nc_citus_is_installed(void);
extern Oid nc_citus_superuser(void);
extern bool nc_is_citus_table(Oid table);
extern List *nc_citus_tables_just_changed(void);
extern double nc_shard_share(uint64 shard);
extern Oid nc_distributed_table_of(uint64 shard);
extern bool nc_shard_is_settled_on(uint64 shard, int32 group, bool wait);
extern int32 nc_citus_local_group(void);
extern List *nc_citus_active_groups(bool with_metadata);
extern void nc_citus_lock_nodes(void);

/* True for the supported kinds whose shards can be on any node. */
static inline bool
nc_is_on_workers(const NcCitusTable *table)
{
	return table->kind == NC_CITUS_HASHED || table->kind == NC_CITUS_REFERENCE;
}

/*
 * mirror.c: serving a mirror the filters of all shards, from any node.
 */

extern List *nc_citus_mirrored_shards(NcSource *source);
extern void nc_citus_step_on_shards(NcNamespace *ns, NcFilterStep *steps,
									int count);
extern NcHandler nc_serve_mirror;

/*
 * writes.c: passing this transaction's state on to the shards' backends.
 */

/* The GUC flags of a setting that is only for use between nodes. */
#define NC_HIDDEN_SETTING                                                      \
	(GUC_NOT_IN_SAMPLE | GUC_NO_SHOW_ALL | GUC_DISALLOW_IN_FILE)

extern void nc_citus_define_settings(void);
extern int nc_set_for_now(const char *name, const char *value);
extern int nc_use_one_connection(void);
extern void nc_send_settings(void);
extern bool nc_sender_enforces(void);
extern bool nc_sender_has_no_policy(void);

extern void nc_note_changes_sent(Oid user);
extern void nc_note_changes_received(void);
extern void nc_note_change_here(void);
extern const NcErrorText *nc_unseen_changes(void);
extern void nc_note_write(void);
extern bool nc_may_read_shards_directly(void);
extern bool nc_serves_another_node(void);
extern bool nc_follows_coordinator(void);
extern void nc_note_distributing(bool distributing);
extern bool nc_shard_is_being_filled(Relation shard);

/* What nc_end_shard_write() needs after a write to watched Citus tables. */
typedef struct NcShardWrite
{
	List *usable;  /* see nc_add_usable_holds() */
	int guc_level; /* 0 if no setting was changed for the write */
} NcShardWrite;

extern NcShardWrite nc_begin_utility_write(Node *tree);
extern void nc_end_shard_write(NcShardWrite write);
extern void nc_citus_install_executor_hook(void);
extern void nc_settings_at_xact(XactEvent event);
extern void nc_settings_at_subxact(SubXactEvent event,
								   SubTransactionId subtransaction);

/*
 * shards.c: finding a name's shard, and a shard's source.
 *
 * A shard's "position" is its subscript in NcCitusTable.shards.  The tables of
 * a namespace are colocated, so a name has the same position in all of them.
 */

extern void nc_recognize_shard(NcDefinition *definition);
extern Oid nc_table_of_shard(const NcDefinition *definition);
extern bool nc_is_shard(Oid table);

extern NcSource *nc_routing_source(const NcNamespace *ns);
extern const text *nc_routed_value(const NcSource *source, NcName name);
extern int nc_position_of_name(const NcSource *source, NcName name);
extern int nc_position_of_shard(const NcCitusTable *table, uint64 shard);
extern const text *nc_shard_route(const NcSource *source, int position);

extern NcSource *nc_shard_source(const NcSource *source, int position);
extern NcNamespace *nc_namespace_at(const NcNamespace *ns, int position,
									bool exact);
extern NcNamespace *nc_namespace_beside_shard(const NcNamespace *ns,
											  NcSource *shard);

static inline NcCitusTable *
nc_table_of(const NcSource *source)
{
	return nc_citus_table(source->definition.table);
}

#endif
