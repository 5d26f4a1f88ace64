/*
 * broadcast.c
 *		Sending a change to all other nodes, authenticated and atomically.
 *
 * A change travels over the user's own connection to each node, so that the
 * rest of the user's transaction can see the change there.  That poses three
 * problems.
 *
 * First, the user could send a forged request over such a connection.  So we
 * first send the request's hash over a superuser's connection.  That
 * connection's backend takes a lock on the hash, which we call a ticket.  A
 * node refuses a request unless some backend holds its ticket.
 *
 * Second, Citus repeats the user's SET LOCAL commands on every connection of
 * the transaction, including the superuser's, where they would run with a
 * superuser's rights.  So we mark those commands with a comment, and a
 * superuser's backend ignores marked commands.
 *
 * Third, if a connection has read shards and written none, Citus commits it in
 * one phase, after the local commit.  A failure at that point would lose the
 * change.  So we prepare the remote transactions ourselves, and record them in
 * pg_dist_transaction, so that Citus's recovery can finish them.  We then begin
 * an empty transaction on each connection, for Citus to end.  When Citus
 * commits or aborts the empty transaction, the remote backend does the same to
 * the prepared one.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_language.h"
#include "common/sha2.h"
#include "common/string.h"

#include "citus/citus.h"

/* The comment that we append to a SET command from a non-superuser. */
#define UNTRUSTED_SET "\n/* namecheck: not for superusers */"

/* The suffix of the GID of each transaction that we prepare. */
#define GID_SUFFIX "_namecheck"

/*
 * Makes a GID, inserts it into pg_dist_transaction for each node group in $2,
 * and returns it.  Citus's recovery parses our group ($1) and the distributed
 * transaction's number out of the GID.  $3 is a serial number, which gives each
 * role's connections a different GID.
 */
#define RECORD_TRANSACTIONS                                                    \
	"WITH ours AS (SELECT concat_ws('_', 'citus', $1, process_id,"             \
	"   transaction_number, $3) || '" GID_SUFFIX "' AS gid"                    \
	"  FROM get_current_transaction_id()),"                                    \
	" recorded AS (INSERT INTO pg_dist_transaction (groupid, gid)"             \
	"  SELECT unnest($2), gid FROM ours)"                                      \
	"SELECT gid FROM ours"

/* On the sender: the roles whose connections have uncommitted changes. */
static List *connection_roles;

/* On a receiver: this backend's ticket, and the GID that it has prepared. */
static char *ticket_setting;
static bool has_ticket;
static LOCKTAG ticket;
static char prepared_gid[GIDSIZE];

/*
 * Looks up Citus's C function that runs a command on all other nodes in the
 * caller's transaction, or returns NULL.  Citus's library has exported the
 * function since 13.1, but its extension does not declare the function in SQL.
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

/* True if this version of Citus lets us broadcast. */
bool
nc_citus_can_reach_all_nodes(void)
{
	return function_for_all_nodes() != NULL;
}

/*
 * Runs SQL on every other node, over a role's connections.  Citus reports a
 * remote error as a warning, but then refuses to commit the transaction.  We
 * switch to a superuser only because Citus's function demands it; no SQL runs
 * locally.
 */
static void
on_other_nodes(const char *sql, Oid user)
{
	NcIdentity caller = nc_enter_role(BOOTSTRAP_SUPERUSERID);

	/* Any role can turn this logging on, and would then see our commands. */
	nc_set_for_now("citus.log_remote_commands", "off");
	DirectFunctionCall2(function_for_all_nodes(), CStringGetTextDatum(sql),
						CStringGetTextDatum(GetUserNameFromId(user, false)));
	nc_leave(caller);
}

static const char *
sha256(const StringInfoData *message)
{
	return VARDATA(DatumGetPointer(
		DirectFunctionCall1(sha256_bytea, nc_message_to_bytea(message))));
}

/* Returns the hexadecimal hash of a request, its role and its namespace. */
static char *
digest_of(const NameData *ns, const StringInfoData *request, Oid user)
{
	char *hex = palloc0(2 * PG_SHA256_DIGEST_LENGTH + 1);
	StringInfo all = makeStringInfo();

	nc_put_string(all, GetUserNameFromId(user, false));
	nc_put_string(all, NameStr(*ns));
	pq_sendbytes(all, request->data, request->len);
	hex_encode(sha256(all), PG_SHA256_DIGEST_LENGTH, hex);
	return hex;
}

/*
 * Returns the lock tag of a digest's ticket.  No SQL function can take a lock
 * of this type.
 */
static LOCKTAG
ticket_for(const char *digest)
{
	LOCKTAG tag = {.locktag_type = LOCKTAG_USERLOCK,
				   .locktag_lockmethodid = USER_LOCKMETHOD};
	StringInfo all = makeStringInfo();

	pq_sendint64(all, MyDatabaseId);
	nc_put_string(all, digest);
	memcpy(&tag, sha256(all), offsetof(LOCKTAG, locktag_type));
	return tag;
}

/* Releases this backend's ticket, if it holds one. */
void
nc_withdraw_ticket(void)
{
	if (has_ticket)
		LockRelease(&ticket, ShareLock, true);
	has_ticket = false;
}

/*
 * Takes the ticket for the digest in namecheck.ticket.  The previous ticket is
 * released, so that many holds in one transaction do not fill the lock table.
 */
void
nc_issue_ticket(void)
{
	nc_withdraw_ticket();
	ticket = ticket_for(ticket_setting);
	LockAcquire(&ticket, ShareLock, true, false);
	has_ticket = true;
}

/* Raises an error if a non-superuser's request has no ticket. */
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
 * Returns a statement that fails, by dividing by zero, unless a function's
 * qualified name resolves to a C function on the receiving node.  Without this
 * test, the owner of our schema could swap in another schema of that name on
 * one node, and have a superuser's connection run arbitrary code.  If "user" is
 * a superuser, the statement also locks the pg_namespace tuple, so that the
 * schema cannot be renamed after the test.
 */
static char *
guard_against_impostor(Oid function, Oid user)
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
 * Sends a request to every other node, in our transaction and over a role's
 * connections.  The caller must have checked that the change is allowed.
 */
void
nc_broadcast(const NameData *ns, const StringInfoData *request, Oid user)
{
	MemoryContext caller;

	if (!superuser_arg(user))
		on_other_nodes(psprintf("SET LOCAL " NC_TICKET_SETTING " = '%s'",
								digest_of(ns, request, user)),
					   nc_citus_superuser());
	on_other_nodes(psprintf("%s SELECT %s",
							guard_against_impostor(nc_node_function(), user),
							nc_deparse_request(ns, request)),
				   user);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	connection_roles = list_append_unique_oid(connection_roles, user);
	MemoryContextSwitchTo(caller);
}

/*
 * Runs PREPARE TRANSACTION on each connection that has carried a broadcast.  We
 * act as a superuser, in order to insert into pg_dist_transaction.
 */
static void
prepare_other_nodes(void)
{
	NcIdentity caller = nc_enter_role(BOOTSTRAP_SUPERUSERID);
	int32 local_group = nc_citus_local_group();
	ArrayBuildState *groups =
		initArrayResult(INT4OID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, list_delete_int(nc_citus_active_groups(false), local_group))
		accumArrayResult(groups, Int32GetDatum(lfirst_int(cell)), false,
						 INT4OID, CurrentMemoryContext);

	foreach(cell, connection_roles)
	{
		NcParameter parameters[] = {
			{Int32GetDatum(local_group), INT4OID},
			{makeArrayResult(groups, CurrentMemoryContext), INT4ARRAYOID},
			{Int32GetDatum(foreach_current_index(cell)), INT4OID}};
		Datum gid;
		bool isnull;

		nc_query_row(RECORD_TRANSACTIONS, parameters, lengthof(parameters),
					 &gid, &isnull);

		/*
		 * Citus sets citus.enable_metadata_sync to off before our command, and
		 * back to on after it.  PREPARE keeps a SET as COMMIT does, so the
		 * "off" would outlast the transaction unless we undid it first.
		 */
		on_other_nodes(psprintf("SET citus.enable_metadata_sync = on;"
								" PREPARE TRANSACTION '%s'; BEGIN",
								TextDatumGetCString(gid)),
					   lfirst_oid(cell));
	}
	nc_leave(caller);
}

/* Prepares the remote transactions before a commit, and resets our state. */
void
nc_broadcast_at_xact(XactEvent event)
{
	if (event == XACT_EVENT_PRE_COMMIT && connection_roles != NIL)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		prepare_other_nodes();
		PopActiveSnapshot();
	}
	connection_roles = NIL;
	nc_withdraw_ticket();
}

/*
 * Handles a transaction statement on a node that has received a broadcast.  At
 * the PREPARE TRANSACTION from prepare_other_nodes(), we remember the GID. When
 * Citus then commits or aborts the empty transaction, we do the same to that
 * GID.  If this fails, Citus's recovery finishes the prepared transaction
 * later.
 */
void
nc_follow_transaction(const TransactionStmt *statement)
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

/*
 * True if a SET must be rewritten by nc_confine_set(), because the user is not
 * a superuser and Citus may repeat the SET on other nodes.  Citus would send
 * the whole query string, before the server has checked any privilege, over all
 * of the transaction's connections, including a superuser's.
 */
bool
nc_set_needs_confining(void)
{
	const char *mode =
		GetConfigOption("citus.propagate_set_commands", false, false);

	return strcmp(mode, "none") != 0 && !superuser();
}

/*
 * Returns the text that Citus is to send in place of a non-superuser's SET
 * statement, marked with UNTRUSTED_SET.  We quote the values afresh, because a
 * node with a different standard_conforming_strings could parse part of the
 * user's literal as a second statement.
 */
const char *
nc_confine_set(const VariableSetStmt *set, const char *text)
{
	StringInfoData sql;
	ListCell *cell;

	if (set->kind != VAR_SET_VALUE || !set->is_local)
		return psprintf("%s" UNTRUSTED_SET, text);

	initStringInfo(&sql);
	appendStringInfoString(&sql, "SET LOCAL \"");

	/* Quote each part of the name, as the whole may exceed NAMEDATALEN. */
	for (const char *c = set->name; *c != '\0'; c++)
	{
		if (*c == '.' || *c == '"')
			appendStringInfoString(&sql, *c == '.' ? "\".\"" : "\"\"");
		else
			appendStringInfoChar(&sql, *c);
	}
	appendStringInfoString(&sql, "\" =");
	foreach(cell, set->args)
	{
		const A_Const *constant = lfirst(cell);
		VariableSetStmt single = *set;

		single.args = list_make1(lfirst(cell));
		appendStringInfo(
			&sql, "%s %s", foreach_current_index(cell) > 0 ? "," : "",
			quote_literal_cstr(IsA(constant, A_Const) &&
									   IsA(&constant->val, String) ?
								   constant->val.sval.sval :
								   ExtractSetVariableArgs(&single)));
	}
	appendStringInfoString(&sql, UNTRUSTED_SET);
	return sql.data;
}

/*
 * True if this is a superuser's connection from another node, and must ignore a
 * SET that nc_confine_set() has marked.  Such a SET could issue a ticket, or
 * change the search_path.  We do run a SET of a placeholder parameter such as
 * app.tenant, since only the application's code reads those.
 */
bool
nc_set_is_for_another_role(const VariableSetStmt *set,
						   const PlannedStmt *statement, const char *query)
{
	const char *text = query + Max(statement->stmt_location, 0);

	if (!nc_serves_another_node() || !superuser())
		return false;
	if (statement->stmt_len > 0)
		text = pnstrdup(text, statement->stmt_len);
	if (!pg_str_endswith(text, UNTRUSTED_SET))
		return false;
	return set->name == NULL || strchr(set->name, '.') == NULL ||
		   (GetConfigOption(set->name, true, false) != NULL &&
			(GetConfigOptionFlags(set->name, false) & GUC_CUSTOM_PLACEHOLDER) ==
				0);
}

void
nc_define_ticket_setting(void)
{
	DefineCustomStringVariable(
		NC_TICKET_SETTING,
		"Allows the request from another node with this hash.", NULL,
		&ticket_setting, "", PGC_SUSET, NC_HIDDEN_SETTING, NULL, NULL, NULL);
}
