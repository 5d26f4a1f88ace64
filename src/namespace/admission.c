/*
 * admission.c
 *		Recording who owns a namespace, and admitting tables to it.
 *
 * The first call of namecheck_watch() or of a policy function records the
 * owner.  A restore calls neither, but inserts rows and creates triggers.  Its
 * dump may not name the owner, if it is from an older release or is
 * schema-only.  So a restore records a provisional owner.  That is the
 * restoring role until a table is admitted, and then that table's owner.
 */
#include "postgres.h"

#include "namespace/namespace.h"

static Oid
table_of(const ListCell *cell)
{
	return ((NcSource *) lfirst(cell))->definition.table;
}

/*
 * Fetches a namespace that is about to be changed.  The lock on
 * namecheck_namespace keeps namecheck_take_over() from running between our
 * check of the caller's rights and our commit.
 */
NcNamespace *
nc_namespace_for_update(const NameData *name, LOCKMODE mode)
{
	NcNamespace *ns;

	if (nc_namespace_is_our_own(NameStr(*name)))
		ereport(ERROR, (errcode(ERRCODE_RESERVED_NAME),
						errmsg("namespace \"%s\" is the extension's own",
							   NameStr(*name)),
						errhint("Choose another name.")));
	if (nc_catalog_is_current())
		LockRelationOid(nc_table_require(NC_NAMESPACES), mode);

	ns = nc_namespace_latest(name);
	if (ns->settings->problem != NULL)
		nc_raise(*ns->settings->problem);
	return ns;
}

/*
 * Records an owner if nc_ownership_is_vacant(), and returns the namespace.
 *
 * We admit the tables that already have the namespace's triggers, except the
 * table "newcomer".  The owner of the oldest such source becomes the
 * namespace's owner.  If there is no such table, a recorded owner stays, and a
 * namespace with none gets the first role in the option "owners", or else
 * "default_owner".
 *
 * Nothing is recorded in a read-only transaction, or under an older catalog.
 * We also record nothing while we cannot tell which tables belong to the
 * namespace, because an admitted table's functions run in every check.
 */
NcNamespace *
nc_record_owner(const NameData *name, Oid default_owner, Oid newcomer,
				bool is_provisional)
{
	NcNamespace *ns = nc_namespace_latest(name);
	List *owners = list_copy(ns->settings->ownership.owners);
	NcParameter parameter = {CStringGetTextDatum(NameStr(*name)), TEXTOID};
	bool has_owners_row = ns->settings->options.owners != NIL;
	bool has_row = nc_ownership_is_recorded(&ns->settings->ownership);
	Oid owner = InvalidOid;
	List *tables = NIL;
	ListCell *cell;

	if (!nc_ownership_is_vacant(&ns->settings->ownership) || XactReadOnly ||
		nc_namespace_is_our_own(NameStr(*name)) || !nc_catalog_is_current() ||
		nc_doubt_about_owners(ns) != NULL)
		return ns;
	nc_distrust_user_code(ns);
	if (ns->is_shared_by_chance && ns->problem != NULL)
		return ns;

	foreach(cell, ns->sources)
	{
		Oid role = nc_relation_owner(table_of(cell));

		if (table_of(cell) == newcomer)
			continue;
		if (!OidIsValid(owner))
			owner = role;
		else if (role != owner && !has_owners_row)
			owners = list_append_unique_oid(owners, role);
		tables = list_append_unique_oid(tables, table_of(cell));
	}
	if (has_row && !OidIsValid(owner))
		return ns;
	if (!OidIsValid(owner))
		owner = owners != NIL ? linitial_oid(owners) : default_owner;

	if (has_row)
		nc_ownership_set_owner(name, owner, is_provisional);
	else
		nc_ownership_create(name, owner, owners, is_provisional);
	if (nc_namespace_latest(name)->settings->ownership.owner == owner)
	{
		foreach(cell, tables)
			nc_ownership_admit_table(name, lfirst_oid(cell));
	}
	if (has_owners_row)
		nc_table_write(
			NC_OPTIONS,
			"DELETE FROM %1$s WHERE namespace = $1 AND option = '" NC_OWNERS_OPTION
			"'",
			&parameter, 1);
	return nc_namespace_latest(name);
}

/*
 * Serializes the jobs of a parallel restore while a namespace's owner is
 * missing or provisional.  Otherwise a job could miss the tables, or the option
 * "owners", that another job has not yet committed.  Jobs could also deadlock,
 * by recording the owners of several namespaces in different orders.
 */
static void
lock_if_unsettled(const NameData *name)
{
	NcNamespace *ns = nc_namespace_latest(name);
	const NcOwnership *ownership = &ns->settings->ownership;

	if (nc_catalog_is_current() &&
		(!nc_ownership_is_recorded(ownership) || ownership->is_provisional))
		nc_namespace_for_update(name, ShareUpdateExclusiveLock);
}

/*
 * Records an owner for a namespace that has none, if the caller may claim it.
 * Raises an error unless the caller then owns the namespace.
 */
static NcNamespace *
claim(const text *given, bool is_provisional)
{
	NameData name = nc_namespace_name(given);
	NcNamespace *ns = nc_namespace_for_update(&name, RowShareLock);

	nc_require_owns_namespace(ns);
	if (is_provisional)
		lock_if_unsettled(&name);
	ns = nc_record_owner(&name, GetUserId(), InvalidOid, is_provisional);
	nc_require_owns_namespace(ns);
	return ns;
}

/* On Citus, locks a namespace's policy on all nodes.  Returns the namespace. */
static NcNamespace *
lock_policy(const text *given)
{
	NameData name = nc_namespace_name(given);

	if (nc_cluster != NULL)
		nc_cluster->lock_policy(&name);
	return nc_namespace_latest(&name);
}

/*
 * Begins a change of policy.  Raises an error unless the caller owns the
 * namespace.  If the namespace had no owner, one is recorded first.
 */
NcNamespace *
nc_begin_configuring(const text *given)
{
	claim(given, false);
	return lock_policy(given);
}

/*
 * Begins namecheck_grant() or namecheck_release().  Raises an error unless the
 * caller owns or moderates the namespace, or can become its first owner now.
 */
void
nc_begin_granting(const text *given)
{
	NameData name = nc_namespace_name(given);
	const NcNamespace *ns = nc_namespace_for_update(&name, RowShareLock);

	if (nc_owns_namespace(ns) || !nc_moderates(ns))
		claim(given, false);
}

/* Like nc_begin_configuring(), but also allows a moderator. */
NcNamespace *
nc_begin_changing_lists(const text *given)
{
	nc_begin_granting(given);
	return lock_policy(given);
}

/*
 * Begins restoring a namespace's rows.  Raises an error unless the caller owns
 * the namespace.  If it had no owner, a provisional owner is recorded first.
 */
NcNamespace *
nc_begin_restoring(const text *given)
{
	return claim(given, true);
}

/*
 * Warns if a namespace has no table, since its name may be mistyped.
 * Consecutive calls in one statement warn only once.
 */
void
nc_warn_if_unwatched(const NcNamespace *ns)
{
	static TimestampTz last_statement;
	static NameData last_name;

	if (ns->sources != NIL ||
		(last_statement == GetCurrentStatementStartTimestamp() &&
		 strcmp(NameStr(last_name), NameStr(ns->name)) == 0))
		return;
	last_statement = GetCurrentStatementStartTimestamp();
	last_name = ns->name;
	ereport(
		WARNING,
		(errcode(ERRCODE_UNDEFINED_OBJECT),
		 errmsg("no table is watched in namespace \"%s\"", NameStr(ns->name)),
		 errdetail("The policy is stored, but applies to no name yet."),
		 errhint(
			 "Check the namespace's spelling against namecheck_status, or call namecheck_watch().")));
}

/* Records a table as admitted, and removes the records of dropped tables. */
static void
record_table(const NcNamespace *ns, Oid table)
{
	NameData name = ns->name;
	List *tables = list_copy(ns->settings->ownership.tables);
	ListCell *cell;

	if (!nc_ownership_is_recorded(&ns->settings->ownership) ||
		list_member_oid(tables, table))
		return;

	nc_ownership_admit_table(&name, table);
	foreach(cell, tables)
	{
		if (!OidIsValid(nc_relation_owner(lfirst_oid(cell))))
			nc_ownership_expel_table(&name, lfirst_oid(cell));
	}
}

/* Admits the table of an existing trigger, and clears any stored refusal. */
static void
admit(const NcDefinition *definition)
{
	nc_set_refusal(definition, NC_NOT_REFUSED);
	record_table(nc_namespace_latest(&definition->ns), definition->table);
}

/* Removes a table from a namespace, without dropping its triggers. */
static void
expel(const NcDefinition *definition)
{
	nc_ownership_expel_table(&definition->ns, definition->table);
	nc_set_refusal(definition, NC_REFUSED);
}

/* True if the caller, who owns a table, may bring it into a namespace. */
static bool
may_join(const NcNamespace *ns, Oid table)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	Oid role = nc_relation_owner(table);
	ListCell *cell;

	if (nc_ownership_is_recorded(ownership))
		return list_member_oid(ownership->tables, table) ||
			   nc_ownership_admits_role(ownership, role) ||
			   nc_role_stands_for(GetUserId(), ownership->owner);
	if (ownership->owners != NIL)
		return nc_ownership_admits_role(ownership, role);

	foreach(cell, ns->sources)
	{
		if (nc_owns_table(table_of(cell)))
			return true;
	}
	return ns->sources == NIL;
}

/*
 * True if a table is admitted already, or if the table's owner or the caller
 * trusts the namespace's owner.  That trust is needed because the namespace
 * owner's functions will run in writes to the table.
 */
bool
nc_is_consented_to(const NcOwnership *ownership, Oid table)
{
	return list_member_oid(ownership->tables, table) ||
		   nc_role_trusts(GetUserId(), ownership->owner) ||
		   nc_ownership_has_consent(ownership, table);
}

/* Returns the error for a table that nc_is_consented_to() refuses. */
static NcErrorText
explain_no_consent(const NcNamespace *ns, Oid table)
{
	const char *owner =
		nc_spell_roles(list_make1_oid(ns->settings->ownership.owner));

	if (owner[0] == '\0')
		return (NcErrorText){
			ERRCODE_INSUFFICIENT_PRIVILEGE,
			psprintf("the owner of namespace \"%s\" has been dropped",
					 NameStr(ns->name)),
			"Use a namespace of your own, or have a superuser call namecheck_take_over()."};
	return (NcErrorText){
		ERRCODE_INSUFFICIENT_PRIVILEGE,
		psprintf(
			"namespace \"%s\" belongs to role %s, whose functions could then run in writes to table %s",
			NameStr(ns->name), owner, nc_relation_name(table)),
		psprintf(
			"Use a namespace of your own. Or, if you trust that role, run GRANT TRIGGER ON %s TO %s; and then call namecheck_watch().",
			nc_relation_name(table), owner)};
}

/* Admits the table of a namecheck_watch() call, or raises an error. */
void
nc_admit_watched_table(const NcDefinition *definition)
{
	NcNamespace *ns;

	nc_namespace_for_update(&definition->ns, RowShareLock);
	ns = nc_record_owner(&definition->ns, nc_relation_owner(definition->table),
						 InvalidOid, false);
	if (!may_join(ns, definition->table))
		nc_raise(nc_explain_problem(definition, (NcProblem){NC_NOT_ADMITTED}));
	if (!nc_is_consented_to(&ns->settings->ownership, definition->table))
		nc_raise(explain_no_consent(ns, definition->table));
	record_table(ns, definition->table);
	nc_cache_refresh();
}

/*
 * True if a restore may admit a table.  The current user must have recorded the
 * provisional owner, and must have that owner's privileges.  If the option
 * "owners" has been restored, the table's owner must also be listed there, or
 * be a superuser.
 */
static bool
restore_admits(const NcOwnership *ownership, Oid table)
{
	return nc_ownership_is_callers_guess(ownership) &&
		   has_privs_of_role(GetUserId(), ownership->owner) &&
		   nc_ownership_admits_role(&(NcOwnership){.owners = ownership->owners},
									nc_relation_owner(table));
}

/*
 * Admits the table of a trigger that CREATE TRIGGER has made, as in a restore.
 * If the namespace does not accept the table, marks the trigger as refused.
 */
void
nc_admit_created_trigger(Oid oid)
{
	NcTrigger *trigger = nc_trigger_fetch(oid);
	NcDefinition *definition =
		trigger != NULL && trigger->function == nc_trigger_function() ?
			nc_definition_read(trigger) :
			NULL;
	const NcOwnership *ownership;
	NcNamespace *ns;
	Oid role;

	if (definition == NULL || definition->shard != 0 ||
		(nc_cluster != NULL && nc_cluster->follows_coordinator()) ||
		definition->refusal != NC_NOT_REFUSED ||
		nc_definition_is_our_own(definition) ||
		nc_namespace_latest(&definition->ns)->settings->problem != NULL)
		return;

	nc_namespace_for_update(&definition->ns, RowShareLock);
	lock_if_unsettled(&definition->ns);
	role = nc_relation_owner(definition->table);
	ns = nc_record_owner(&definition->ns, role, definition->table, true);
	ownership = &ns->settings->ownership;
	if (!nc_ownership_is_recorded(ownership))
		return;

	if (restore_admits(ownership, definition->table))
	{
		if (ownership->tables == NIL && has_privs_of_role(GetUserId(), role))
			nc_ownership_set_owner(&definition->ns, role, true);
	}
	else if (nc_ownership_is_callers_guess(ownership) ?
				 role != GetUserId() :
				 !may_join(ns, definition->table))
	{
		nc_warn(nc_explain_problem(definition, (NcProblem){NC_NOT_ADMITTED}),
				"The trigger has no effect.");
		nc_set_refusal(definition, NC_REFUSED);
		return;
	}
	else if (!nc_is_consented_to(ownership, definition->table))
	{
		/*
		 * A restore runs its GRANTs last, and GRANT TRIGGER would be consent.
		 */
		nc_warn(explain_no_consent(ns, definition->table),
				"The trigger has no effect without that privilege.");
		nc_set_refusal(definition, NC_REFUSED_UNTIL_GRANT);
		return;
	}
	admit(definition);
}

/*
 * Called after a GRANT.  Admits a table whose restored trigger was refused only
 * for lack of consent, if nc_ownership_has_consent() now holds.  The admission
 * is recorded, so a later REVOKE does not end it.
 */
void
nc_admit_granted_table(Oid table)
{
	ListCell *cell;

	foreach(cell, nc_definitions_on(table))
	{
		const NcDefinition *definition = lfirst(cell);
		const NcOwnership *ownership;

		if (definition->refusal != NC_REFUSED_UNTIL_GRANT ||
			nc_namespace_latest(&definition->ns)->settings->problem != NULL)
			continue;
		ownership = &nc_namespace_for_update(&definition->ns, RowShareLock)
						 ->settings->ownership;
		if (!nc_ownership_admits_role(ownership, nc_relation_owner(table)) ||
			!nc_ownership_has_consent(ownership, table))
			continue;
		admit(definition);
	}
}

/*
 * Restores the option "owners".  In an older dump, only this option says which
 * tables belong to the namespace.  So we recheck the tables that the restore
 * has already admitted, and expel those whose owners the option does not allow.
 */
void
nc_restore_owners(const NameData *name, List *roles)
{
	const NcNamespace *ns;
	Oid owner = InvalidOid;
	ListCell *cell;

	nc_ownership_set_owners(name, roles);
	ns = nc_namespace_latest(name);
	if (!nc_ownership_is_callers_guess(&ns->settings->ownership) ||
		ns->sources == NIL)
		return;

	nc_cache_pin();
	foreach(cell, ns->sources)
	{
		Oid role = nc_relation_owner(table_of(cell));

		if (role != GetUserId() &&
			!restore_admits(&ns->settings->ownership, table_of(cell)))
			expel(&((NcSource *) lfirst(cell))->definition);
		else if (!OidIsValid(owner) && has_privs_of_role(GetUserId(), role))
			owner = role;
	}
	nc_cache_unpin();
	nc_ownership_set_owner(name, OidIsValid(owner) ? owner : GetUserId(), true);
}

/*
 * Handles namecheck_unwatch() by a namespace's owner on another role's table.
 * The caller cannot drop that table's triggers, so we only expel the table.
 * Returns false, and does nothing, if the caller owns the table or does not own
 * the namespace, or if the table is not admitted.
 */
bool
nc_expel_table(const NcDefinition *definition)
{
	const NcNamespace *ns =
		nc_namespace_for_update(&definition->ns, RowShareLock);
	const NcOwnership *ownership = &ns->settings->ownership;
	Oid role = nc_relation_owner(definition->table);

	if (!list_member_oid(ownership->tables, definition->table) ||
		has_privs_of_role(GetUserId(), role) || !nc_owns_namespace(ns))
		return false;

	if (nc_ownership_admits_role(ownership, role))
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("namespace \"%s\" admits every table of role \"%s\"",
					NameStr(ns->name), GetUserNameFromId(role, false)),
			 errhint("First take that role out of the option \"owners\".")));
	expel(definition);
	return true;
}

/*
 * Deletes a table's admission if none of its columns is still watched in the
 * namespace.  Returns false if the namespace had no record of the table.
 */
bool
nc_end_admission(const NcDefinition *definition)
{
	const NcNamespace *ns = nc_namespace_latest(&definition->ns);
	ListCell *cell;

	if (!list_member_oid(ns->settings->ownership.tables, definition->table))
		return false;
	foreach(cell, ns->sources)
	{
		if (table_of(cell) == definition->table)
			return true;
	}
	nc_ownership_expel_table(&definition->ns, definition->table);
	return true;
}
