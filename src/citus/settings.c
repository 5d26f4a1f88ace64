/*
 * settings.c
 *		What Citus's connections to other nodes must know of this transaction.
 *
 * A shard's trigger runs in another backend, which has none of our session's
 * settings.  Citus can pass SET LOCAL on, though not set_config(), and only
 * when it is told to.  So we issue that ourselves, before a write.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "citus/settings.h"
#include "policy/holder.h"
#include "username/trigger.h"

#define HIDDEN (GUC_NOT_IN_SAMPLE | GUC_NO_SHOW_ALL | GUC_DISALLOW_IN_FILE)

typedef enum Setting
{
	HOLDER,
	ENFORCE,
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
	[ENFORCE] = {"namecheck.enforce", "on"},
	[DISTRIBUTING] = {"namecheck.distributing", "off"},
	[NEEDS_CHANGES] = {"namecheck.needs_changes", "off"},
};

/* These three are settings, so that another node can set them. */
static bool is_distributing;
static bool needs_changes;
static bool has_changes;

/* The rest is about this backend's own transaction. */
static const char *sent[SETTINGS]; /* NULL until one is sent */
static bool sent_is_doubtful;
static bool has_written;

static void
at_transaction_event(XactEvent event, void *arg)
{
	if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT &&
		event != XACT_EVENT_PREPARE)
		return;
	memset(sent, 0, sizeof(sent));
	sent_is_doubtful = has_written = false;
}

/* Citus forgets a subtransaction's settings even if that commits. */
static void
at_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	sent_is_doubtful = true;
}

/* Anyone can set these, and gains nothing by it. */
void
nc_citus_define_settings(void)
{
	DefineCustomBoolVariable(
		settings[DISTRIBUTING].name,
		"Says that Citus is copying a table's rows to its new shards.", NULL,
		&is_distributing, false, PGC_USERSET, HIDDEN, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		settings[NEEDS_CHANGES].name,
		"Says that the transaction has changed a policy or a hold.", NULL,
		&needs_changes, false, PGC_USERSET, HIDDEN, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"namecheck.has_changes",
		"Says that those changes were made over this connection.", NULL,
		&has_changes, false, PGC_USERSET, HIDDEN, NULL, NULL, NULL);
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

static void
set_until_commit(const char *name, const char *value)
{
	set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
					  true, 0, false);
}

static const char *
value_of(Setting setting)
{
	if (setting == HOLDER)
		return nc_holder_setting;
	if (setting == ENFORCE)
		return nc_enforce ? "on" : "off";
	return (setting == DISTRIBUTING ? is_distributing : has_changes) ? "on" :
																	   "off";
}

/* A role that may not set "enforce" has it from where the other nodes do too.
 */
static bool
needs_sending(Setting setting)
{
	bool differs =
		sent[setting] == NULL ?
			strcmp(value_of(setting), settings[setting].usual) != 0 :
			sent_is_doubtful || strcmp(value_of(setting), sent[setting]) != 0;

	return differs &&
		   (setting != ENFORCE ||
			pg_parameter_aclcheck(settings[ENFORCE].name, GetUserId(),
								  ACL_SET) == ACLCHECK_OK);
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

/*
 * Brings this transaction's connections, present and future, up to date.  Citus
 * passes nothing on from a lone statement, hence the DO.
 */
void
nc_send_settings(void)
{
	StringInfoData block;
	int level;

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

	level = nc_set_for_now("citus.propagate_set_commands", "local");
	SPI_connect();
	SPI_execute(psprintf("DO %s", quote_literal_cstr(
									  psprintf("BEGIN %s END", block.data))),
				false, 0);
	SPI_finish();
	AtEOXact_GUC(false, level);
	sent_is_doubtful = false;
}

/*
 * Notes that each node has an uncommitted change, which only one connection to
 * it can see.  As for its own DDL, Citus is then to use no second one.
 */
void
nc_note_changes_sent(void)
{
	set_until_commit("namecheck.has_changes", "on");
	set_until_commit("citus.multi_shard_modify_mode", "sequential");
}

/* Says so if this is such a second connection all the same, or returns NULL. */
const NcErrorText *
nc_unseen_changes(void)
{
	static const NcErrorText text = {
		ERRCODE_FEATURE_NOT_SUPPORTED,
		"this transaction has changed a policy or a hold over another connection than this shard's",
		"Commit first, or keep to one role and begin the transaction with SET LOCAL citus.multi_shard_modify_mode = 'sequential'."};

	return needs_changes && !has_changes ? &text : NULL;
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

/* Are the rows old ones, which Citus is copying to a shard that it just made?
 */
bool
nc_shard_is_being_filled(Relation shard)
{
	return is_distributing && shard->rd_createSubid != InvalidSubTransactionId;
}
