/*
 * settings.c
 *		What Citus's connections to other nodes must know of this transaction.
 *
 * A shard's trigger runs in another backend, which has none of our session's
 * settings.  Citus can pass SET LOCAL on, though not set_config(), and only
 * when it is told to.  So we issue that ourselves, before a write.
 */
#include "postgres.h"

#include "catalog/pg_authid.h"

#include "citus/citus.h"

/* Changes that no connection has, as they are for the coordinator alone. */
#define ONLY_HERE (-1)

typedef enum Setting
{
	HOLDER,
	ENFORCE,
	NO_POLICY,
	DISTRIBUTING,
	NEEDS_CHANGES,
	SETTINGS
} Setting;

static const struct
{
	const char *name;
	const char *usual;
} settings[] = {
	[HOLDER] = {"namecheck.holder", ""},
	[ENFORCE] = {"namecheck.sender_enforces", "on"},
	[NO_POLICY] = {"namecheck.sender_has_no_policy", "off"},
	[DISTRIBUTING] = {"namecheck.distributing", "off"},
	[NEEDS_CHANGES] = {"namecheck.needs_changes", "0"},
};

/* These are settings, so that another node can set them. */
static bool sender_enforces = true;
static bool sender_has_no_policy;
static bool is_distributing;
static int needs_changes; /* over 0, 1 or 2 users' connections, or ONLY_HERE */
static int has_changes;	  /* of those, how many this backend can see */

/* The rest is about this backend's own transaction. */
static const char *sent[SETTINGS]; /* NULL until one is sent */
static const char *holder_token = "";
static bool writes_without_policy;
static bool sent_is_doubtful;
static bool has_written;
static SubTransactionId changed_here_in; /* the first change's, if any */
static Oid first_sender;				 /* of a change */

static void
at_transaction_event(XactEvent event, void *arg)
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

/* Citus forgets a subtransaction's settings even if that commits. */
static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	sent_is_doubtful = true;
	if (event == SUBXACT_EVENT_ABORT_SUB && changed_here_in >= subtransaction)
		changed_here_in = InvalidSubTransactionId;
}

/*
 * Any role can set these.  It gains nothing, except that a worker which has
 * lost its copy of a namespace must take its word that there is no policy.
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
	DefineCustomIntVariable("namecheck.has_changes",
							"Says how many of those this backend can see.",
							NULL, &has_changes, 0, 0, 2, PGC_USERSET,
							NC_HIDDEN_SETTING, NULL, NULL, NULL);
	RegisterXactCallback(at_transaction_event, NULL);
	RegisterSubXactCallback(at_subtransaction_event, NULL);
}

/* Changes a setting until AtEOXact_GUC() is called with the result. */
int
nc_set_for_now(const char *name, const char *value)
{
	int level = NewGUCNestLevel();

	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
					  true, 0, false);
	return level;
}

/* The same, to have Citus use one connection to each node. */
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

/* Sets what nc_send_settings() is to tell the shards of the next write. */
void
nc_describe_write(const char *token, bool has_no_policy)
{
	if (strcmp(token, holder_token) != 0)
		holder_token = MemoryContextStrdup(TopTransactionContext, token);
	writes_without_policy = has_no_policy;
}

static const char *
value_of(Setting setting)
{
	if (setting == HOLDER)
		return holder_token;
	if (setting == NO_POLICY)
		return writes_without_policy ? "on" : "off";
	if (setting == ENFORCE)
		return nc_enforce ? "on" : "off";
	if (setting == DISTRIBUTING)
		return is_distributing ? "on" : "off";
	if (has_changes == 0)
		return changed_here_in != InvalidSubTransactionId ?
				   psprintf("%d", ONLY_HERE) :
				   "0";
	return has_changes == 1 ? "1" : "2";
}

static bool
needs_sending(Setting setting)
{
	if (sent[setting] == NULL)
		return strcmp(value_of(setting), settings[setting].usual) != 0;
	return sent_is_doubtful || strcmp(value_of(setting), sent[setting]) != 0;
}

/*
 * Is a shard's write to be enforced, as far as its sender has a say?  Citus
 * would set namecheck.enforce itself on other roles' connections too, which may
 * not.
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

bool
nc_settings_need_sending(void)
{
	for (Setting setting = 0; setting < SETTINGS; setting++)
	{
		if (needs_sending(setting))
			return true;
	}
	return false;
}

static void
propagate_settings(void *commands)
{
	nc_set_for_now("citus.propagate_set_commands", "local");
	SPI_connect();
	SPI_execute(psprintf("DO %s", quote_literal_cstr(psprintf(
									  "BEGIN %s END", (char *) commands))),
				false, 0);
	SPI_finish();
}

/*
 * Brings this transaction's connections, present and future, up to date.  Citus
 * passes nothing on from a lone statement, hence the DO.  That has only our own
 * words, and runs as a superuser since the user may have no right to PL/pgSQL.
 */
void
nc_send_settings(void)
{
	StringInfoData block;

	if (!nc_settings_need_sending())
		return;

	initStringInfo(&block);
	for (Setting setting = 0; setting < SETTINGS; setting++)
	{
		if (!needs_sending(setting))
			continue;
		sent[setting] =
			MemoryContextStrdup(TopTransactionContext, value_of(setting));
		appendStringInfo(&block, "SET LOCAL %s = %s;", settings[setting].name,
						 quote_literal_cstr(sent[setting]));
	}

	/* Its return undoes the settings here, but not on the other nodes. */
	nc_run_as(BOOTSTRAP_SUPERUSERID, propagate_settings, block.data);
	sent_is_doubtful = false;
}

/*
 * Notes that each node has an uncommitted change, which only one connection to
 * it can see.  Citus is then to open no second one.  Its sequential mode would
 * do that too, but makes it refuse some DDL.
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

/* Notes that this backend is the one that has such a change. */
void
nc_note_changes_received(void)
{
	set_until_commit("namecheck.has_changes", "1");
}

/* Has this transaction changed a policy or a hold on the other nodes? */
bool
nc_has_sent_changes(void)
{
	return has_changes > 0;
}

/* Notes a change that stays here, where Citus may connect to itself. */
void
nc_note_change_here(void)
{
	if (changed_here_in == InvalidSubTransactionId)
		changed_here_in = GetCurrentSubTransactionId();
}

/* Says so if this is such a second connection all the same, or returns NULL. */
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

void
nc_note_write(void)
{
	has_written = true;
}

/* Is this backend at the far end of one of Citus's own connections? */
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
 * Would this backend see its transaction's writes in this node's shards?  Citus
 * may have made them over a connection to itself, and only it knows.
 */
bool
nc_may_read_shards_directly(void)
{
	return !has_written || nc_serves_another_node();
}

void
nc_note_distributing(bool distributing)
{
	set_until_commit(settings[DISTRIBUTING].name, distributing ? "on" : "off");
	nc_send_settings();
}

/* Is Citus copying old rows to a shard that it has just made? */
bool
nc_shard_is_being_filled(Relation shard)
{
	return is_distributing && shard->rd_createSubid != InvalidSubTransactionId;
}
