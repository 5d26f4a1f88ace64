/*
 * broadcast.c
 *		Sending a change to all other nodes, authenticated and atomically.
 *
 * A change travels over the user's own connection to each node, so that the
 * rest of the user's transaction sees it there.  That poses two problems.
 *
 * The user could send any request over such a connection.  So we first announce
 * the request's hash over a superuser's connection, whose backend then holds a
 * lock on that hash: the ticket.  A node refuses a request that has no ticket.
 *
 * Citus commits in one phase, after the local commit, on a connection that has
 * read shards and written none.  A failure then would lose the change.  So we
 * prepare the remote transactions ourselves, and record them as Citus records
 * its own, for its recovery to finish if need be.  Citus is left with an empty
 * transaction on each connection, and ours is committed or rolled back with it.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_language.h"
#include "common/sha2.h"
#include "common/string.h"

#include "citus/citus.h"

/* Only a superuser can set this, which issues a ticket. */
#define TICKET_SETTING "namecheck.ticket"

/* Ends the identifiers of the transactions that we prepare. */
#define GID_SUFFIX "_namecheck"

/*
 * Records a prepared transaction for each of the groups in $2, and returns its
 * identifier.  Citus's recovery reads our group ($1) and the distributed
 * transaction's number from that; $3 tells one role's from another's.
 */
#define RECORD_TRANSACTIONS                                                    \
	"WITH ours AS (SELECT concat_ws('_', 'citus', $1, process_id,"             \
	"   transaction_number, $3) || '" GID_SUFFIX "' AS gid"                    \
	"  FROM get_current_transaction_id()),"                                    \
	" recorded AS (INSERT INTO pg_dist_transaction (groupid, gid)"             \
	"  SELECT unnest($2), gid FROM ours)"                                      \
	"SELECT gid FROM ours"

/* The arguments of execute_remotely(). */
typedef struct Command
{
	const char *sql;
	Oid user;
} Command;

static ProcessUtility_hook_type previous_utility_hook;

/* As a sender: the roles whose connections carry this transaction's changes. */
static List *carriers;

/* As a receiver: the ticket that we hold, and the transaction we prepared. */
static char *ticket_setting;
static bool has_ticket;
static LOCKTAG ticket;
static char prepared_gid[GIDSIZE];

/*
 * Finds the one function of Citus's that runs a command on all other nodes, in
 * the caller's transaction.  Its library has had it since 13.1, but does not
 * declare it in SQL.
 */
static PGFunction
function_for_all_nodes(void)
{
	static PGFunction function;

	if (function == NULL)
		function = load_external_function(
			"$libdir/citus", "execute_command_on_remote_nodes_as_user", false,
			NULL);
	return function;
}

bool
nc_citus_can_reach_all_nodes(void)
{
	return function_for_all_nodes() != NULL;
}

/* Any role can have Citus show it the commands, which may not be its own. */
static void
execute_remotely(void *arg)
{
	const Command *command = arg;

	nc_set_for_now("citus.log_remote_commands", "off");
	DirectFunctionCall2(
		function_for_all_nodes(), CStringGetTextDatum(command->sql),
		CStringGetTextDatum(GetUserNameFromId(command->user, false)));
}

/*
 * Runs SQL on every other node, as a role.  If it fails there, Citus warns, and
 * the transaction cannot commit.  Citus's function is for superusers, but only
 * sends the text.
 */
static void
on_other_nodes(const char *sql, Oid user)
{
	nc_run_as(BOOTSTRAP_SUPERUSERID, execute_remotely, &(Command){sql, user});
}

static const char *
sha256(const StringInfoData *message)
{
	return VARDATA(DatumGetPointer(
		DirectFunctionCall1(sha256_bytea, nc_message_to_bytea(message))));
}

/* Returns, in hexadecimal, the hash that allows a role to make a request. */
static char *
digest_of(const NameData *ns, const StringInfoData *request, Oid user)
{
	char *hex = palloc0(2 * PG_SHA256_DIGEST_LENGTH + 1);
	StringInfo all = makeStringInfo();

	nc_put_string(all, GetUserNameFromId(user, false));
	nc_put_string(all, NameStr(*ns));
	nc_put_bytes(all, request->data, request->len);
	hex_encode(sha256(all), PG_SHA256_DIGEST_LENGTH, hex);
	return hex;
}

/* Makes the lock's tag for a digest.  No SQL function takes such a lock. */
static LOCKTAG
ticket_for(const char *digest)
{
	LOCKTAG tag = {.locktag_type = LOCKTAG_USERLOCK,
				   .locktag_lockmethodid = USER_LOCKMETHOD};
	StringInfo all = makeStringInfo();

	nc_put_int(all, MyDatabaseId);
	nc_put_string(all, digest);
	memcpy(&tag, sha256(all), offsetof(LOCKTAG, locktag_type));
	return tag;
}

static void
withdraw_ticket(void)
{
	if (has_ticket)
		LockRelease(&ticket, ShareLock, true);
	has_ticket = false;
}

/* It replaces the last, so that many holds do not fill the lock table. */
static void
issue_ticket(void)
{
	withdraw_ticket();
	ticket = ticket_for(ticket_setting);
	LockAcquire(&ticket, ShareLock, true, false);
	has_ticket = true;
}

/* Raises an error unless a request has come from nc_broadcast(). */
void
nc_require_ticket(const NameData *ns, const StringInfoData *request)
{
	int issuers = 0;
	LOCKTAG tag;

	if (superuser())
		return;

	tag = ticket_for(digest_of(ns, request, GetUserId()));
	GetLockConflicts(&tag, ExclusiveLock, &issuers);
	if (issuers == 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "permission denied to change this node's copy of namespace \"%s\"",
				 NameStr(*ns)),
			 errhint(
				 "Only another node may. Call username_hold(), namecheck_reserve() and the like.")));
}

/*
 * Spells out a statement that fails unless a name means our function.  A role
 * could have put its own schema in place of ours on one node, to get code run
 * by a superuser's connection.  A superuser also keeps it from doing so now.
 */
static char *
guard_against_namesakes(Oid function, Oid user)
{
	return psprintf(
		"SELECT 1 OPERATOR(pg_catalog./) pg_catalog.count(*) FROM"
		" (SELECT FROM pg_catalog.pg_proc p, pg_catalog.pg_namespace n"
		" WHERE (n.oid, n.nspname, p.proname, p.prolang) OPERATOR(pg_catalog.=)"
		" (p.pronamespace, %s, %s, '%d')%s) ours;",
		quote_literal_cstr(get_namespace_name(get_func_namespace(function))),
		quote_literal_cstr(get_func_name(function)), ClanguageId,
		superuser_arg(user) ? " FOR KEY SHARE OF n" : "");
}

/*
 * Has every other node serve a request, in our transaction, over a role's
 * connections.  The caller must have checked that the change is allowed.
 */
void
nc_broadcast(const NameData *ns, const StringInfoData *request, Oid user)
{
	MemoryContext caller;

	if (!superuser_arg(user))
		on_other_nodes(psprintf("SET LOCAL " TICKET_SETTING " = '%s'",
								digest_of(ns, request, user)),
					   nc_citus_superuser());
	on_other_nodes(psprintf("%s SELECT %s",
							guard_against_namesakes(nc_node_function(), user),
							nc_spell_call(ns, request)),
				   user);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	carriers = list_append_unique_oid(carriers, user);
	MemoryContextSwitchTo(caller);
}

/* Prepares the transactions of each carrier.  Call this as a superuser. */
static void
prepare_other_nodes(void *arg)
{
	int32 local_group = nc_citus_local_group();
	ArrayBuildState *groups =
		initArrayResult(INT4OID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, list_delete_int(nc_citus_active_groups(false), local_group))
		accumArrayResult(groups, Int32GetDatum(lfirst_int(cell)), false,
						 INT4OID, CurrentMemoryContext);

	foreach(cell, carriers)
	{
		NcParameter parameters[] = {
			{Int32GetDatum(local_group), INT4OID},
			{makeArrayResult(groups, CurrentMemoryContext), INT4ARRAYOID},
			{Int32GetDatum(foreach_current_index(cell)), INT4OID}};
		Datum gid;
		bool isnull;

		nc_query_row(RECORD_TRANSACTIONS, parameters, lengthof(parameters),
					 &gid, &isnull);

		/* Citus has turned the setting off, and PREPARE would keep it so. */
		on_other_nodes(psprintf("SET citus.enable_metadata_sync = on;"
								" PREPARE TRANSACTION '%s'; BEGIN",
								TextDatumGetCString(gid)),
					   lfirst_oid(cell));
	}
}

/* This runs after copy_policy.c's callback, and before Citus's own. */
static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT && carriers != NIL)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		nc_run_as(BOOTSTRAP_SUPERUSERID, prepare_other_nodes, NULL);
		PopActiveSnapshot();
	}
	carriers = NIL;
	withdraw_ticket();
}

static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		withdraw_ticket();
}

/*
 * Finishes the transaction that this backend has prepared for the sender, when
 * Citus finishes the empty one after it.  If this fails, Citus's recovery does
 * the same later.
 */
static void
follow_transaction(const TransactionStmt *statement)
{
	bool commits = statement->kind == TRANS_STMT_COMMIT ||
				   statement->kind == TRANS_STMT_COMMIT_PREPARED;
	bool aborts = statement->kind == TRANS_STMT_ROLLBACK ||
				  statement->kind == TRANS_STMT_ROLLBACK_PREPARED;

	if (statement->kind == TRANS_STMT_PREPARE && nc_serves_another_node() &&
		pg_str_endswith(statement->gid, GID_SUFFIX) &&
		!IsAbortedTransactionBlockState())
		strlcpy(prepared_gid, statement->gid, sizeof(prepared_gid));
	else if (prepared_gid[0] != '\0' && (commits || aborts))
	{
		char *gid = pstrdup(prepared_gid);

		prepared_gid[0] = '\0';
		if (!IsAbortedTransactionBlockState())
			FinishPreparedTransaction(gid, commits);
	}
}

static void
process_utility(PlannedStmt *statement, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo parameters,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	const Node *tree = statement->utilityStmt;
	const char *setting = IsA(tree, VariableSetStmt) ?
							  ((const VariableSetStmt *) tree)->name :
							  NULL;

	if (IsA(tree, TransactionStmt))
		follow_transaction((const TransactionStmt *) tree);

	(previous_utility_hook ? previous_utility_hook : standard_ProcessUtility)(
		statement, query, read_only_tree, context, parameters, environment,
		destination, completion);

	if (setting != NULL && strcmp(setting, TICKET_SETTING) == 0 && superuser())
		issue_ticket();
}

/* Call this before nc_copy_policy_install_hooks(); callbacks run in reverse. */
void
nc_broadcast_install_hooks(void)
{
	DefineCustomStringVariable(
		TICKET_SETTING, "Allows the request from another node with this hash.",
		NULL, &ticket_setting, "", PGC_SUSET, NC_HIDDEN_SETTING, NULL, NULL,
		NULL);
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
	previous_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
}
