/*
 * own_triggers.c
 *		The triggers and the row security that guard the extension's own tables.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "replication/logicalworker.h"

#include "namespace/namespace.h"

#define BEFORE_ROW (TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_ROW)
#define WRITES (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE)

PG_FUNCTION_INFO_V1(namecheck_skip_replicated);
PG_FUNCTION_INFO_V1(namecheck_invalidate);
PG_FUNCTION_INFO_V1(namecheck_guard_table);
PG_FUNCTION_INFO_V1(namecheck_reads_everything);

static const NcTriggerSpec invalidate_trigger = {
	"invalidate", "namecheck_invalidate",
	TRIGGER_TYPE_ROW | WRITES | TRIGGER_TYPE_DELETE, TRIGGER_FIRES_ALWAYS};

/* For each doorway, a hint that names the functions which change its rows. */
static const char *const how_to_change[NC_POLICY_TABLES] = {
	[NC_RULES] = "Use namecheck_set_rules() or namecheck_drop_rules().",
	[NC_RESERVATIONS] = "Use namecheck_reserve() or namecheck_unreserve().",
	[NC_WORDS] =
		"Use namecheck_block(), namecheck_allow() or namecheck_unblock().",
	[NC_OPTIONS] = "Use namecheck_set_option().",
	[NC_HOLDS] =
		"Use username_hold(), namecheck_grant() or username_release().",
};

/*
 * BEFORE row trigger on the tables that store OIDs.  It discards changes that
 * come from logical replication.  A publication FOR ALL TABLES sends them, but
 * on this server the OIDs would identify other roles and tables.
 */
Datum
namecheck_skip_replicated(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);

	if (IsLogicalWorker())
		return PointerGetDatum(NULL);
	return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(event->tg_event) ?
							   event->tg_newtuple :
							   event->tg_trigtuple);
}

/*
 * Invalidates what backends cache about one version of a changed row.  "row"
 * may be NULL, and "is_new" is false for the version that was deleted or
 * replaced.
 */
static void
send_change(NcTable which, Relation table, HeapTuple row, bool is_new)
{
	NcName ns;

	if (row == NULL)
		return;

	ns = nc_name_of_string(nc_row_text(table, row, NC_NAMESPACE_COLUMN));
	if (which == NC_RESERVATIONS || which == NC_WORDS)
		nc_list_cache_invalidate(ns, table, row, is_new);
	else if (which != NC_HOLDS || nc_hold_row_marks_use(table, row))
		nc_change_send(ns, NC_SETTINGS_CHANGED);
}

/*
 * AFTER row trigger on the policy tables.  Invalidates the cached settings of
 * the changed row's namespace.  It is a row trigger because logical replication
 * fires no statement triggers.
 */
Datum
namecheck_invalidate(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	Relation table = event->tg_relation;
	NcTable which = nc_which_table(table);

	/*
	 * If the table has been altered we cannot read the row, so invalidate
	 * everything.
	 */
	if (which == NC_TABLES)
		CacheInvalidateRelcache(table);
	else
	{
		send_change(which, table, event->tg_trigtuple,
					TRIGGER_FIRED_BY_INSERT(event->tg_event));
		send_change(which, table, event->tg_newtuple, true);
	}
	if (nc_cluster != NULL)
	{
		nc_cluster->note_row(table, event->tg_trigtuple);
		nc_cluster->note_row(table, event->tg_newtuple);

		/*
		 * Copy the changed rows to the other nodes, unless we are inside
		 * nc_table_write(), which runs as the table's owner.  That function
		 * copies them itself, once it has switched back to the user.
		 */
		if (!InSecurityRestrictedOperation())
			nc_cluster->copy_rows();
	}
	return PointerGetDatum(NULL);
}

/* True if a table has a trigger exactly as "spec" describes it. */
static bool
is_intact(Oid table, NcTriggerSpec spec)
{
	NcTrigger *trigger = nc_trigger_named(table, spec.name);

	return trigger != NULL && trigger->enabled == spec.enabled &&
		   trigger->function == nc_own_function(spec.function) &&
		   trigger->unconditional && trigger->type == spec.type &&
		   nc_trigger_has_args(trigger, spec.args);
}

/* True if every change to a policy table fires namecheck_invalidate(). */
bool
nc_table_sends_invalidations(Oid table)
{
	return is_intact(table, invalidate_trigger);
}

/* Creates or replaces a trigger on one of our tables, unless it is intact. */
static void
mend(Oid table, NcTriggerSpec spec)
{
	NcIdentity caller;

	if (is_intact(table, spec))
		return;
	caller = nc_enter_role(nc_relation_owner(table));
	nc_trigger_create(table, spec, true);
	nc_leave(caller);
}

/* Describes the trigger that gives one of our own tables a filter. */
static NcTriggerSpec
filter_trigger(char *ns, char *column, char *index)
{
	return (NcTriggerSpec){NC_FILTER_TRIGGER, NC_TRIGGER_FUNCTION,
						   TRIGGER_TYPE_ROW | WRITES, TRIGGER_FIRES_ALWAYS,
						   list_make5("1", ns, column, index, "rate=0.001")};
}

/* True if a relation is one of the doorways; see doorway.c. */
static bool
is_doorway(Oid oid)
{
	const char *name = get_rel_name(oid);

	for (NcTable table = 0; name != NULL && table < NC_POLICY_TABLES; table++)
	{
		if (strcmp(name, nc_table_name(table)) == 0)
			return oid == nc_table_doorway(table);
	}
	return false;
}

/* True if a relation is an extension's member in the schema namecheck_data. */
static bool
is_private(Oid oid)
{
	return get_rel_namespace(oid) ==
			   get_namespace_oid(NC_PRIVATE_SCHEMA, true) &&
		   OidIsValid(getExtensionOfObject(RelationRelationId, oid));
}

/*
 * Statement trigger before TRUNCATE of a private table, and before UPDATE,
 * DELETE or TRUNCATE of a doorway.
 *
 * On a private table we require ownership, because row security does not cover
 * TRUNCATE.
 *
 * On a doorway, which is empty, these commands would silently do nothing.  So
 * UPDATE and DELETE raise an error.  TRUNCATE only warns, and only if the
 * private table has rows, because test tools truncate every table.  Tools that
 * DELETE from every table disable triggers first, so we do not make this
 * trigger ENABLE ALWAYS.
 */
Datum
namecheck_guard_table(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	Relation relation = event->tg_relation;
	NcTable table = nc_which_table(relation);

	if (table == NC_TABLES || !is_doorway(RelationGetRelid(relation)))
		nc_require_owner(RelationGetRelid(relation));
	else if (!TRIGGER_FIRED_BY_TRUNCATE(event->tg_event) ||
			 nc_table_scan_has_row(
				 nc_table_scan_all(nc_table_require(table), NULL)))
		ereport(
			TRIGGER_FIRED_BY_TRUNCATE(event->tg_event) ? WARNING : ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("rows cannot be changed or removed through table \"%s\"",
					RelationGetRelationName(relation)),
			 errdetail(
				 "The table is always empty, and serves only dumps and restores."),
			 errhint("%s", how_to_change[table])));
	return PointerGetDatum(NULL);
}

/*
 * The condition of the private tables' row-security policies.  True for the
 * roles that can read all data anyway.
 */
Datum
namecheck_reads_everything(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_DATA) ||
				   has_rolreplication(GetUserId()));
}

/*
 * Re-enables a doorway's INSERT trigger; does nothing for any other relation.
 * pg_restore --disable-triggers would otherwise make a restore fail.
 */
void
nc_mend_doorway(Oid oid)
{
	if (is_doorway(oid))
		mend(oid, (NcTriggerSpec){"restore", "namecheck_restore_row",
								  BEFORE_ROW | TRIGGER_TYPE_INSERT,
								  TRIGGER_FIRES_ALWAYS});
}

/*
 * Raises an error if a new trigger is on a doorway or a private table, unless
 * the current user owns that table.  Otherwise a role that got the TRIGGER
 * privilege from a GRANT ALL could see every namespace's rows, and run its code
 * in a restore.  Foreign keys need triggers, so they are refused too; their
 * checks would bypass row security.
 */
void
nc_protect_own_tables(Oid trigger)
{
	const NcTrigger *created = nc_trigger_being_written(trigger);

	if (created != NULL &&
		(is_doorway(created->table) || is_private(created->table)))
		nc_require_owner(created->table);
}

/* Creates or repairs the trigger that calls namecheck_guard_table(). */
static void
mend_guard(Oid oid, int16 events)
{
	mend(oid, (NcTriggerSpec){"guard", "namecheck_guard_table",
							  (int16) (TRIGGER_TYPE_BEFORE | events),
							  TRIGGER_FIRES_ON_ORIGIN});
}

/* Creates or repairs the triggers of a policy table and of its doorway. */
static void
mend_policy_table(NcTable table, Oid oid)
{
	Oid doorway = nc_table_doorway(table);

	nc_mend_doorway(doorway);
	if (OidIsValid(doorway))
		mend_guard(doorway, TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE |
								TRIGGER_TYPE_TRUNCATE);
	mend(oid, invalidate_trigger);
	/*
	 * Under the 1.0 catalog, the namespace of the reservations' source is "".
	 */
	if (table == NC_RESERVATIONS)
		mend(oid, filter_trigger(
					  !nc_catalog_has(NC_OPTIONS) ? "" : NC_RESERVATIONS_TABLE,
					  "name", "index=namecheck_reservation_name"));
	if (table == NC_HOLDS)
		mend(oid,
			 filter_trigger(NC_HOLDS_TABLE, "key", "index=namecheck_hold_key"));
}

/*
 * Creates or repairs the triggers of all the extension's tables.  Rails
 * fixtures, for instance, disable and then enable all triggers, which loses
 * ENABLE ALWAYS.
 */
void
nc_mend_own_triggers(void)
{
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		Oid oid;

		nc_table_find(table, &oid);
		if (!OidIsValid(oid))
			continue;
		if (is_private(oid))
			mend_guard(oid, TRIGGER_TYPE_TRUNCATE);
		if (table < NC_POLICY_TABLES)
			mend_policy_table(table, oid);
		else
			mend(oid, (NcTriggerSpec){"local", "namecheck_skip_replicated",
									  BEFORE_ROW | WRITES | TRIGGER_TYPE_DELETE,
									  TRIGGER_FIRES_ALWAYS});
	}
}
