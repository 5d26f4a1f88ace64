/*
 * broadcast.c
 *		Sending a change to all other nodes, authenticated and atomically.
 *
 * A change travels over the user's own connection to each node, so that the
 * rest of the user's transaction can see the change there.  That poses three
 * problems.
 *
 * First, the user could send any request over such a connection.  So we
 * announce the request's hash over a superuser's connection, whose backend then
 * holds a lock on the hash, called the ticket.  A node refuses a request that
 * has no ticket.
 *
 * Second, Citus repeats the user's SET LOCAL commands on every connection of
 * the transaction, so we must keep those commands from the superuser's
 * connection.
 *
 * Third, Citus commits in one phase, after the local commit, on a connection
 * that has read shards and written none.  A failure at that point would lose
 * the change.  So we prepare the remote transactions ourselves, and record them
 * in pg_dist_transaction, from where Citus's recovery can finish them.  Citus
 * is left with an empty transaction on each connection, and the remote backend
 * commits or aborts our prepared transaction when Citus ends the empty one.
 */
#include "postgres.h"

#include "access/twophase.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_language.h"
#include "common/sha2.h"
#include "common/string.h"

#include "citus/citus.h"

/* Ends the text of a SET that a role other than a superuser has issued. */
#define UNTRUSTED_SET "\n/* namecheck: not for superusers */"

/* The suffix of the GID of each transaction that we prepare. */
#define GID_SUFFIX "_namecheck"

/*
 * Records a prepared transaction for each of the groups in $2, and returns the
 * GID.  Citus's recovery parses our group ($1) and the distributed
 * transaction's number out of the GID.  $3 makes the GID differ for each role's
 * connection.
 */
#define RECORD_TRANSACTIONS                                                    \
	"WITH ours AS (SELECT concat_ws('_', 'citus', $1, process_id,"             \
	"   transaction_number, $3) || '" GID_SUFFIX "' AS gid"                    \
	"  FROM get_current_transaction_id()),"                                    \
	" recorded AS (INSERT INTO pg_dist_transaction (groupid, gid)"             \
	"  SELECT unnest($2), gid FROM ours)"                                      \
	"SELECT gid FROM ours"

/* On the sender: the roles whose connections have uncommitted changes. */
static List *carriers;

/* On a receiver: this backend's ticket, and the GID that it has prepared. */
static char *ticket_setting;
static bool has_ticket;
static LOCKTAG ticket;
static char prepared_gid[GIDSIZE];

/*
 * Looks up Citus's C function that runs a command on all other nodes in the
 * caller's transaction, or returns NULL.  The library has exported the function
 * since 13.1, but the extension does not declare it in SQL.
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

/*
 * Runs SQL on every other node, over a role's connections.  A remote error is
 * only a warning here, but the transaction then cannot commit.  We switch to a
 * superuser because Citus's function requires one; no SQL runs locally.
 */
static void
on_other_nodes(const char *sql, Oid user)
{
	NcIdentity caller = nc_enter_role(BOOTSTRAP_SUPERUSERID);

	/* Any role can turn this on, and would see the superuser's commands. */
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

/* Hashes a request with its role and namespace, and returns the hexadecimal. */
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

/* Makes the lock tag for a digest.  No SQL function can take this lock type. */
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

void
nc_withdraw_ticket(void)
{
	if (has_ticket)
		LockRelease(&ticket, ShareLock, true);
	has_ticket = false;
}

/*
 * Takes the ticket lock for the digest in namecheck.ticket.  The previous
 * ticket is released, so that many holds in one transaction do not fill the
 * lock table.
 */
void
nc_issue_ticket(void)
{
	nc_withdraw_ticket();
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
 * Returns a statement that divides by zero unless the function's qualified name
 * means a C function on the receiving node.  The owner of our schema could have
 * replaced the schema on one node, to have a superuser's connection run its
 * code.  A superuser's statement also locks the schema's tuple against a
 * rename.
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
		on_other_nodes(psprintf("SET LOCAL " NC_TICKET_SETTING " = '%s'",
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

/*
 * Prepares the remote transactions of each role in "carriers".  We act as a
 * superuser, to insert into pg_dist_transaction.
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

		/*
		 * Citus wraps our command in SETs that turn metadata sync off and on
		 * again.  PREPARE would make the first of them permanent.
		 */
		on_other_nodes(psprintf("SET citus.enable_metadata_sync = on;"
								" PREPARE TRANSACTION '%s'; BEGIN",
								TextDatumGetCString(gid)),
					   lfirst_oid(cell));
	}
	nc_leave(caller);
}

/* Prepares the other nodes before a commit, and forgets the transaction. */
void
nc_broadcast_at_xact(XactEvent event)
{
	if (event == XACT_EVENT_PRE_COMMIT && carriers != NIL)
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		prepare_other_nodes();
		PopActiveSnapshot();
	}
	carriers = NIL;
	nc_withdraw_ticket();
}

/*
 * On a receiver, remembers the transaction that prepare_other_nodes() prepares,
 * and commits or aborts it when Citus ends the empty transaction that follows.
 * If this fails, Citus's recovery finishes the prepared transaction later.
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
 * True if Citus may repeat an ordinary role's SET on other nodes.  It would use
 * all of the transaction's connections, the superuser's included, and would
 * send the whole query string before the server has checked any privilege.
 */
bool
nc_set_needs_confining(void)
{
	const char *mode =
		GetConfigOption("citus.propagate_set_commands", false, false);

	return strcmp(mode, "none") != 0 && !superuser();
}

/*
 * Returns the text that Citus is to send for such a SET, given the statement's
 * own text.  Values are deparsed, since another node may have a different
 * standard_conforming_strings and find a second statement inside a literal.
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
 * True if a superuser's connection has received the result of nc_confine_set(),
 * and must ignore it: it could issue a ticket, or change the search_path.  An
 * application's own parameters are accepted, as only its own code reads them.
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
