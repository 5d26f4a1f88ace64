/*
 * writes.c
 *		Passing this transaction's state on to the shards' backends.
 *
 * A shard's trigger runs in another backend, which has none of our session's
 * settings.  Citus can propagate SET LOCAL, but not set_config(), and only if
 * citus.propagate_set_commands is on.  So we issue SET LOCAL ourselves, before
 * each request and each write to a watched Citus table.
 *
 * An uncommitted hold or policy change is visible on another node only to the
 * connection that carried it, and each role has its own connections.  So we
 * tell the shards' backends how many roles have sent such changes
 * (needs_changes).  A backend that has received fewer roles' changes
 * (has_changes) refuses to answer.
 *
 * After a write, we delete the other nodes' copies of the holds that the write
 * has used up, since a shard's trigger cannot reach other nodes.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "executor/executor.h"

#include "citus/citus.h"

/* A value of needs_changes: only the sending backend can see the changes. */
#define ONLY_HERE (-1)

/* The settings that we send. */
typedef enum Setting
{
	HOLDER,
	LANGUAGE,
	ENFORCE,
	NO_POLICY,
	DISTRIBUTING,
	NEEDS_CHANGES,
	SETTINGS
} Setting;

static const struct
{
	const char *name;
	const char *usual; /* the default, which need not be sent */
} settings[] = {
	[HOLDER] = {"namecheck.holder", ""},
	[LANGUAGE] = {"namecheck.language", ""},
	[ENFORCE] = {"namecheck.sender_enforces", "on"},
	[NO_POLICY] = {"namecheck.sender_has_no_policy", "off"},
	[DISTRIBUTING] = {"namecheck.distributing", "off"},
	[NEEDS_CHANGES] = {"namecheck.needs_changes", "0"},
};

static ExecutorRun_hook_type previous_run_hook;

/* GUC variables that the sending node sets. */
static bool sender_enforces = true;
static bool sender_has_no_policy;
static bool is_distributing;
static int needs_changes; /* the sender's has_changes, or ONLY_HERE */

/*
 * On the sender, the number of roles that have sent uncommitted changes: 0, 1,
 * or 2 for several.  On a receiver, 1 once this backend has stored a change.
 * It is a GUC variable so that a rollback restores it.
 */
static int has_changes;

/* The state of this backend's own transaction. */
static const char *sent[SETTINGS]; /* the last values sent, or NULL */
static bool sent_is_doubtful;	   /* Citus may have forgotten those values */
static const char *holder_token = ""; /* the value for HOLDER */
static bool writes_without_policy;	  /* the value for NO_POLICY */
static bool has_written;
static Oid first_sender; /* the role that first sent a change */

/* The subtransaction of the first change that was not sent to other nodes. */
static SubTransactionId changed_here_in;

/* Resets the state at the end of a transaction. */
void
nc_settings_at_xact(XactEvent event)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT &&
		event != XACT_EVENT_PREPARE)
		return;
	memset(sent, 0, sizeof(sent));
	holder_token = "";
	sent_is_doubtful = has_written = writes_without_policy = false;
	changed_here_in = InvalidSubTransactionId;
	first_sender = InvalidOid;
}

/*
 * At any subtransaction event, arranges to send the settings again.  Citus
 * forgets a subtransaction's SET LOCAL commands even if the subtransaction
 * commits.
 */
void
nc_settings_at_subxact(SubXactEvent event, SubTransactionId subtransaction)
{
	sent_is_doubtful = true;
	if (event == SUBXACT_EVENT_ABORT_SUB && changed_here_in >= subtransaction)
		changed_here_in = InvalidSubTransactionId;
}

/*
 * Defines the GUC variables.  Any role can set them, so code that reads one
 * must check privileges before it relaxes any test.
 */
void
nc_citus_define_settings(void)
{
	DefineCustomBoolVariable(
		settings[DISTRIBUTING].name,
		"Says that Citus is copying a table's rows to its new shards.", NULL,
		&is_distributing, false, PGC_USERSET, NC_HIDDEN_SETTING, NULL, NULL,
		NULL);
	DefineCustomBoolVariable(
		settings[ENFORCE].name,
		"Gives namecheck.enforce as the sending node has it.", NULL,
		&sender_enforces, true, PGC_USERSET, NC_HIDDEN_SETTING, NULL, NULL,
		NULL);
	DefineCustomBoolVariable(
		settings[NO_POLICY].name,
		"Says that no policy applies to the tables that are being written.",
		NULL, &sender_has_no_policy, false, PGC_USERSET, NC_HIDDEN_SETTING,
		NULL, NULL, NULL);
	DefineCustomIntVariable(
		settings[NEEDS_CHANGES].name,
		"Says over how many connections the transaction has changed a policy or a hold.",
		NULL, &needs_changes, 0, ONLY_HERE, 2, PGC_USERSET, NC_HIDDEN_SETTING,
		NULL, NULL, NULL);
	DefineCustomIntVariable(
		"namecheck.has_changes",
		"Says how many connections' uncommitted changes this backend can see.",
		NULL, &has_changes, 0, 0, 2, PGC_USERSET, NC_HIDDEN_SETTING, NULL, NULL,
		NULL);
}

/* Sets a GUC, and returns the nest level for AtEOXact_GUC() to restore it. */
int
nc_set_for_now(const char *name, const char *value)
{
	int level = NewGUCNestLevel();

	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
	return level;
}

/* Like nc_set_for_now(), to have Citus use one connection to each node. */
int
nc_use_one_connection(void)
{
	return nc_set_for_now("citus.multi_shard_modify_mode", "sequential");
}

static void
set_until_commit(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
					  true, 0, false);
}

/* Returns the value that the shards' backends should have for a setting. */
static const char *
value_of(Setting setting)
{
	if (setting == HOLDER)
		return holder_token;
	if (setting == LANGUAGE)
		return nc_language_setting;
	if (setting == NO_POLICY)
		return writes_without_policy ? "on" : "off";
	if (setting == ENFORCE)
		return nc_enforce ? "on" : "off";
	if (setting == DISTRIBUTING)
		return is_distributing ? "on" : "off";
	if (has_changes == 0 && changed_here_in != InvalidSubTransactionId)
		return psprintf("%d", ONLY_HERE);
	return psprintf("%d", has_changes);
}

/* Lists the settings whose value on other nodes may differ from value_of(). */
static List *
unsent_settings(void)
{
	List *unsent = NIL;

	for (Setting setting = 0; setting < SETTINGS; setting++)
	{
		const char *remote =
			sent[setting] != NULL ? sent[setting] : settings[setting].usual;

		if ((sent[setting] != NULL && sent_is_doubtful) ||
			strcmp(value_of(setting), remote) != 0)
			unsent = lappend_int(unsent, setting);
	}
	return unsent;
}

/*
 * False if the sending node has namecheck.enforce off, and the user has the
 * privilege to set it.  We send namecheck.sender_enforces in place of
 * namecheck.enforce, because Citus repeats a SET on all of the transaction's
 * connections, and it would fail for a role without that privilege.
 */
bool
nc_sender_enforces(void)
{
	return sender_enforces ||
		   pg_parameter_aclcheck("namecheck.enforce", GetUserId(), ACL_SET) !=
			   ACLCHECK_OK;
}

bool
nc_sender_has_no_policy(void)
{
	return sender_has_no_policy;
}

/*
 * Sends changed settings to the transaction's present and future connections.
 *
 * Citus propagates SET LOCAL only inside a transaction block or a function, so
 * we use a DO block.  The block runs as a superuser, since the user may lack
 * USAGE on PL/pgSQL.  That is safe because it contains only our own commands.
 */
void
nc_send_settings(void)
{
	List *unsent = unsent_settings();
	StringInfoData block;
	NcIdentity caller;
	ListCell *cell;

	if (unsent == NIL)
		return;

	initStringInfo(&block);
	foreach(cell, unsent)
	{
		Setting setting = lfirst_int(cell);

		sent[setting] =
			MemoryContextStrdup(TopTransactionContext, value_of(setting));
		appendStringInfo(&block, "SET LOCAL %s = %s;", settings[setting].name,
						 quote_literal_cstr(sent[setting]));
	}

	/* nc_leave() restores the settings here, but not on the other nodes. */
	caller = nc_enter_role(BOOTSTRAP_SUPERUSERID);
	nc_set_for_now("citus.propagate_set_commands", "local");
	nc_run_utility(psprintf(
		"DO %s", quote_literal_cstr(psprintf("BEGIN %s END", block.data))));
	nc_leave(caller);
	sent_is_doubtful = false;
}

/*
 * Notes that we have sent each node an uncommitted change, over a role's
 * connection.  No other connection can see the change, so we limit Citus's pool
 * to one connection for each node.  Citus's sequential mode would do that too,
 * but makes Citus refuse some DDL.
 */
void
nc_note_changes_sent(Oid user)
{
	if (has_changes == 0)
		first_sender = user;
	set_until_commit("namecheck.has_changes",
					 has_changes < 2 && user == first_sender ? "1" : "2");
	set_until_commit("citus.max_adaptive_executor_pool_size", "1");
}

/* Notes that this backend has stored another node's uncommitted change. */
void
nc_note_changes_received(void)
{
	set_until_commit("namecheck.has_changes", "1");
}

/*
 * Notes a change that is not sent to other nodes.  If Citus connects back to
 * this node, the backend of that connection will not see the change.
 */
void
nc_note_change_here(void)
{
	if (changed_here_in == InvalidSubTransactionId)
		changed_here_in = GetCurrentSubTransactionId();
}

/*
 * Returns an error text if the distributed transaction has changed a policy or
 * a hold that this backend cannot see, otherwise NULL.
 */
const NcErrorText *
nc_unseen_changes(void)
{
	static const NcErrorText text = {
		ERRCODE_FEATURE_NOT_SUPPORTED,
		"this transaction has changed a policy or a hold over another connection than this shard's",
		"Commit first, or keep to one role and begin the transaction with SET LOCAL citus.multi_shard_modify_mode = 'sequential'."};

	if (needs_changes == ONLY_HERE)
		return nc_citus_local_group() == NC_COORDINATOR ? &text : NULL;
	return needs_changes > has_changes ? &text : NULL;
}

/* Notes a possible write, for nc_may_read_shards_directly(). */
void
nc_note_write(void)
{
	has_written = true;
}

/* True if this backend's client is one of Citus's internal connections. */
bool
nc_serves_another_node(void)
{
	const char *prefix = "citus_internal";

	return strncmp(application_name, prefix, strlen(prefix)) == 0;
}

/* True if this is a worker that is repeating another node's statement. */
bool
nc_follows_coordinator(void)
{
	return nc_serves_another_node() && nc_citus_local_group() != NC_COORDINATOR;
}

/*
 * True if this backend is sure to see its transaction's writes to local shards.
 * That is not so in a client's backend after any write, since Citus may have
 * connected back to this node and made the write in another backend.
 */
bool
nc_may_read_shards_directly(void)
{
	return !has_written || nc_serves_another_node();
}

/* Tells all nodes whether Citus is copying a table's rows to new shards. */
void
nc_note_distributing(bool distributing)
{
	set_until_commit(settings[DISTRIBUTING].name, distributing ? "on" : "off");
	nc_send_settings();
}

/* True if Citus is copying a table's rows to a newly created shard. */
bool
nc_shard_is_being_filled(Relation shard)
{
	return is_distributing && shard->rd_createSubid != InvalidSubTransactionId;
}

static bool
is_watched_citus_table(Oid table)
{
	return nc_triggers_on(table) != NIL && nc_is_citus_table(table);
}

/* True if a query can write.  In parallel mode it cannot. */
static bool
writes_rows(const QueryDesc *query)
{
	return (query->operation != CMD_SELECT ||
			query->plannedstmt->hasModifyingCTE) &&
		   !IsInParallelMode();
}

/* Lists the watched Citus tables that a statement names, if it writes. */
static List *
watched_tables_in(const QueryDesc *query)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, writes_rows(query) ? query->plannedstmt->rtable : NIL)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION &&
			!list_member_oid(tables, entry->relid) &&
			is_watched_citus_table(entry->relid))
			tables = lappend_oid(tables, entry->relid);
	}
	return tables;
}

/* Lists the NcDefinition of each of our row triggers on a list of tables. */
static List *
definitions_of(List *tables)
{
	List *definitions = NIL;
	ListCell *table;
	ListCell *cell;

	foreach(table, tables)
	{
		foreach(cell, nc_triggers_on(lfirst_oid(table)))
		{
			NcTrigger *trigger = nc_trigger_topmost(lfirst(cell));
			NcDefinition *definition =
				trigger != NULL ? nc_definition_read(trigger) : NULL;

			if (definition != NULL && !definition->from_truncate_trigger)
				definitions = lappend(definitions, definition);
		}
	}
	return definitions;
}

/* True if this node knows that none of a list of namespaces has a policy. */
static bool
have_no_policy(List *namespaces)
{
	ListCell *cell;

	foreach(cell, namespaces)
	{
		const NcNamespace *ns = lfirst(cell);

		if (nc_has_policy(ns) ||
			(ns->is_sharded && nc_why_no_policy(ns) != NULL))
			return false;
	}
	return true;
}

/*
 * Computes the settings for a write to some tables.  Returns the holds that the
 * write may use up, as a list for nc_drop_used_holds().
 *
 * To send any setting, we must open a transaction block on the other nodes.  To
 * avoid that cost, we turn NO_POLICY on only if a shard's backend may be unable
 * to tell for itself that there is no policy.
 */
static List *
describe_write(List *tables)
{
	NcName secret = nc_name_of_string(nc_holder_setting);
	bool is_in_doubt = has_changes > 0;
	List *namespaces = NIL;
	List *all_holds = NIL;
	List *usable = NIL;
	const char *token;
	ListCell *cell;

	nc_cache_refresh();
	nc_cache_pin();
	foreach(cell, definitions_of(tables))
	{
		const NcDefinition *definition = lfirst(cell);
		NcNamespace *ns = nc_namespace_get(&definition->ns);
		bool is_admitted =
			nc_ownership_admits(&ns->settings->ownership, definition);

		is_in_doubt |= !is_admitted || ns->problem != NULL;
		if (!is_admitted || list_member_ptr(namespaces, ns))
			continue;
		namespaces = lappend(namespaces, ns);
		all_holds = lappend(all_holds, &ns->settings->holds);
		usable = nc_add_usable_holds(usable, ns, secret);
	}
	token = nc_holder_token(all_holds, secret);
	if (strcmp(token, holder_token) != 0)
		holder_token = MemoryContextStrdup(TopTransactionContext, token);
	writes_without_policy = is_in_doubt && have_no_policy(namespaces);
	nc_cache_unpin();
	return usable;
}

/*
 * Runs a dummy query on a Citus table, which reads no shard.  The caller runs
 * it in a subtransaction, because Citus then uses transaction blocks on the
 * other nodes for the rest of the transaction.
 */
static void
query_nothing(void *table)
{
	SPI_connect();
	SPI_execute(psprintf("SELECT FROM %s WHERE false",
						 nc_relation_name(*(Oid *) table)),
				true, 0);
	SPI_finish();
}

/*
 * Sends our settings before a write to some watched Citus tables.  If we have
 * sent uncommitted changes, also selects Citus's sequential mode, so that the
 * write uses the connections that can see them.  A pool size of 1 is not
 * enough: COPY and INSERT ... SELECT would still open a new connection.
 */
static NcShardWrite
begin_write(List *tables)
{
	NcShardWrite write = {NIL};

	if (tables == NIL)
		return write;

	write.usable = describe_write(tables);
	if (unsent_settings() != NIL)
	{
		/* Without a remote BEGIN, Citus would not send SET LOCAL. */
		if (!IsTransactionBlock())
			nc_try(query_nothing, &linitial_oid(tables));
		nc_send_settings();
	}
	if (has_changes > 0)
		write.guc_level = nc_use_one_connection();
	return write;
}

/* Undoes begin_write(), and deletes the copies of holds that were used up. */
void
nc_end_shard_write(NcShardWrite write)
{
	if (write.guc_level > 0)
		AtEOXact_GUC(true, write.guc_level);
	nc_drop_used_holds(write.usable);
}

/* The ExecutorRun hook. */
static void
run_executor(QueryDesc *query, ScanDirection direction,
			 uint64 count NC_EXECUTE_ONCE(bool once))
{
	NcShardWrite write = begin_write(watched_tables_in(query));

	if (writes_rows(query))
		nc_note_write();
	(previous_run_hook ? previous_run_hook : standard_ExecutorRun)(
		query, direction, count NC_EXECUTE_ONCE(once));
	nc_end_shard_write(write);
}

/*
 * Calls begin_write() if a utility statement is a COPY into a watched Citus
 * table.  Also notes any statement that writes.
 */
NcShardWrite
nc_begin_utility_write(Node *tree)
{
	const CopyStmt *copy = (const CopyStmt *) tree;
	Oid table = IsA(tree, CopyStmt) && copy->is_from ?
					RangeVarGetRelid(copy->relation, NoLock, true) :
					InvalidOid;
	NcShardWrite write = {NIL};

	if (OidIsValid(table) && is_watched_citus_table(table))
		write = begin_write(list_make1_oid(table));
	if (!IsA(tree, ExplainStmt) && GetCommandLogLevel(tree) != LOGSTMT_ALL)
		nc_note_write();
	return write;
}

void
nc_citus_install_executor_hook(void)
{
	previous_run_hook = ExecutorRun_hook;
	ExecutorRun_hook = run_executor;
}
