/*
 * update.c
 *		The C steps of the update scripts, and the guard trigger of the 1.1
 *		catalog.
 *
 * The steps are in C so that they can find objects by OID.  An update script
 * runs as a superuser.  If it looked objects up by name, the owner of the
 * extension's schema could plant one and have its code run as that superuser.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "commands/alter.h"
#include "commands/extension.h"
#include "parser/parse_func.h"
#include "parser/parser.h"

#include "namespace/namespace.h"

PG_FUNCTION_INFO_V1(namecheck_guard_insert);
PG_FUNCTION_INFO_V1(namecheck_finish_update);
PG_FUNCTION_INFO_V1(namecheck_begin_update_1_2);
PG_FUNCTION_INFO_V1(namecheck_finish_update_1_2);

/* The functions of 1.1 that no user calls by name. */
static const char *const internal_functions[] = {
	"bloom_agg_combine",
	"bloom_agg_deserialize",
	"bloom_agg_final",
	"bloom_agg_serialize",
	"bloom_agg_step",
	"bloom_eq",
	"bloom_from_bytea",
	"bloom_hash",
	"bloom_in",
	"bloom_ne",
	"bloom_out",
	"bloom_recv",
	"bloom_send",
	"bloom_union_agg_step",
	"namecheck_checks_rows",
	"namecheck_invalidate",
	"namecheck_status_rows",
};

/*
 * Row trigger before INSERT or UPDATE on the tables of an older catalog, which
 * any role may insert into.  It checks the caller's rights and the new tuple.
 */
Datum
namecheck_guard_insert(PG_FUNCTION_ARGS)
{
	TriggerData *event = nc_trigger_event(fcinfo);
	NcTable table = nc_table_of_event(event);
	HeapTuple row = TRIGGER_FIRED_BY_UPDATE(event->tg_event) ?
						event->tg_newtuple :
						event->tg_trigtuple;

	nc_begin_restoring(cstring_to_text(
		nc_row_text(event->tg_relation, row, NC_NAMESPACE_COLUMN)));
	nc_validate_row(table, event->tg_relation, row);
	return PointerGetDatum(row);
}

/* Moves a function of one text argument from pg_catalog to our schema. */
static void
move_home(char *function)
{
	Form_pg_extension extension =
		(Form_pg_extension) GETSTRUCT(nc_own_extension_row());
	Oid argument = TEXTOID;

	AlterObjectNamespace_oid(
		ProcedureRelationId,
		LookupFuncName(SystemFuncName(function), 1, &argument, false),
		extension->extnamespace, new_object_addresses());
	CommandCounterIncrement();
}

/* The last step from 1.0 to 1.1: creates the triggers of our tables. */
Datum
namecheck_finish_update(PG_FUNCTION_ARGS)
{
	NcTriggerSpec guard = {"guard", "namecheck_guard_insert",
						   TRIGGER_TYPE_BEFORE | TRIGGER_TYPE_ROW |
							   TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE,
						   TRIGGER_FIRES_ON_ORIGIN};

	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
		nc_trigger_create(nc_table_require(table), guard, true);
	move_home("namecheck_case_fold");
	nc_mend_own_triggers();
	PG_RETURN_VOID();
}

static void
drop_object(Oid catalog, Oid oid)
{
	ObjectAddress address;

	ObjectAddressSet(address, catalog, oid);
	performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

/*
 * Drops the foreign keys that reference one of our tables, and the triggers
 * that 1.2 does not need.  Either would let another role go on reading the
 * table.
 */
static void
drop_attachments(Oid table)
{
	ListCell *cell;

	foreach(cell, nc_catalog_rows(ConstraintRelationId, InvalidOid,
								  Anum_pg_constraint_confrelid, table))
	{
		Form_pg_constraint key =
			(Form_pg_constraint) GETSTRUCT((HeapTuple) lfirst(cell));

		if (OidIsValid(key->conparentid))
			continue;
		ereport(
			WARNING,
			(errmsg("dropping foreign key \"%s\" of table %s",
					NameStr(key->conname), nc_relation_name(key->conrelid)),
			 errdetail("Table \"%s\" is now private.", get_rel_name(table))));
		drop_object(ConstraintRelationId, key->oid);
	}

	foreach(cell, nc_catalog_rows(TriggerRelationId, TriggerRelidNameIndexId,
								  Anum_pg_trigger_tgrelid, table))
	{
		Form_pg_trigger trigger =
			(Form_pg_trigger) GETSTRUCT((HeapTuple) lfirst(cell));
		const char *name = NameStr(trigger->tgname);

		if (trigger->tgisinternal || strcmp(name, "invalidate") == 0 ||
			strcmp(name, NC_FILTER_TRIGGER) == 0)
			continue;
		if (trigger->tgfoid != nc_own_function("namecheck_guard_insert"))
			ereport(WARNING, (errmsg("dropping trigger \"%s\" of table \"%s\"",
									 name, get_rel_name(table)),
							  errdetail("The table is now private.")));
		drop_object(TriggerRelationId, trigger->oid);
	}
}

/* Moves the extension's internal functions to the private schema. */
static void
move_internal_functions(void)
{
	ListCell *cell;

	foreach(cell, nc_catalog_rows(DependRelationId, InvalidOid,
								  Anum_pg_depend_refobjid,
								  get_extension_oid("namecheck", false)))
	{
		Form_pg_depend member =
			(Form_pg_depend) GETSTRUCT((HeapTuple) lfirst(cell));

		if (member->classid != ProcedureRelationId ||
			member->deptype != DEPENDENCY_EXTENSION ||
			member->refclassid != ExtensionRelationId)
			continue;
		for (int i = 0; i < (int) lengthof(internal_functions); i++)
		{
			if (strcmp(get_func_name(member->objid), internal_functions[i]) ==
				0)
				AlterObjectNamespace_oid(
					ProcedureRelationId, member->objid,
					get_namespace_oid(NC_PRIVATE_SCHEMA, false),
					new_object_addresses());
		}
	}
	CommandCounterIncrement();
}

/* The first step from 1.1 to 1.2: moves objects to the private schema. */
Datum
namecheck_begin_update_1_2(PG_FUNCTION_ARGS)
{
	List *tables = NIL;
	ListCell *cell;

	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
		tables = lappend_oid(tables, nc_table_require_before_update(table));

	/* Avoid a deadlock with a writer that holds one table and reads another. */
	nc_lock_all(tables, AccessExclusiveLock);
	foreach(cell, tables)
	{
		drop_attachments(lfirst_oid(cell));
		AlterObjectNamespace_oid(RelationRelationId, lfirst_oid(cell),
								 get_namespace_oid(NC_PRIVATE_SCHEMA, false),
								 new_object_addresses());
		CommandCounterIncrement();
	}
	move_internal_functions();
	PG_RETURN_VOID();
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* Lists the namespaces that have a trigger or a row, sorted, with repeats. */
static List *
all_namespaces(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, nc_definitions_in(NULL))
		names = lappend(names, &((NcDefinition *) lfirst(cell))->ns);
	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
	{
		NcTableScan scan = nc_table_scan_all(nc_table_require(table), NULL);

		while (nc_table_scan_next(&scan))
		{
			NameData *name = nc_table_scan_namespace(&scan);

			if (names != NIL && strcmp(llast(names), NameStr(*name)) == 0)
				pfree(name);
			else
				names = lappend(names, name);
		}
		nc_table_scan_end(&scan);
	}
	list_sort(names, compare_names);
	return names;
}

/*
 * Reports a namespace's owner, so that a DBA can notice an unexpected one, and
 * marks the triggers of tables that the namespace does not admit.  The caller
 * must have called nc_cache_pin().
 */
static void
report_ownership(const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	List *others = list_difference_oid(ownership->owners,
									   list_make1_oid(ownership->owner));
	ListCell *cell;

	/* Use INFO, because an update script suppresses notices. */
	ereport(
		INFO,
		(errmsg("namespace \"%s\" belongs to role %s%s%s", NameStr(ns->name),
				nc_spell_roles(list_make1_oid(ownership->owner)),
				others != NIL ? ", and admits " : "", nc_spell_roles(others))));
	foreach(cell, ns->left_out)
	{
		const NcDefinition *left_out = &((NcSource *) lfirst(cell))->definition;

		nc_warn(
			nc_explain_problem(left_out, (NcProblem){NC_NOT_ADMITTED}),
			"The option \"owners\" left it out, and its trigger has no effect.");
		nc_set_refusal(left_out, NC_REFUSED);
	}
}

/* Converts one namespace: records its owner, and salts its holders' hashes. */
static void
update_namespace(const NameData *name)
{
	Form_pg_extension extension =
		(Form_pg_extension) GETSTRUCT(nc_own_extension_row());
	const NcNamespace *ns =
		nc_record_owner(name, extension->extowner, InvalidOid, false);

	nc_cache_pin();
	if (nc_ownership_is_recorded(&ns->settings->ownership))
		report_ownership(ns);
	else if (ns->problem != NULL)
		nc_warn(*ns->problem,
				"Until then the namespace has no owner, and gives no answer.");

	nc_holds_add_salt(nc_table_require(NC_HOLDS), NameStr(*name));
	nc_cache_unpin();
	nc_change_send(nc_name_of_string(NameStr(*name)), NC_SETTINGS_CHANGED);
	nc_upgrade_partitioned_triggers(name);
}

/* The last step from 1.1 to 1.2: converts every namespace. */
Datum
namecheck_finish_update_1_2(PG_FUNCTION_ARGS)
{
	const char *last = "";
	ListCell *cell;

	nc_mend_own_triggers();
	foreach(cell, nc_definitions_in(NULL))
		nc_record_custom_keys(((NcDefinition *) lfirst(cell))->table);
	foreach(cell, all_namespaces())
	{
		const NameData *name = lfirst(cell);

		if (strcmp(NameStr(*name), last) != 0 &&
			!nc_namespace_is_our_own(NameStr(*name)))
			update_namespace(name);
		last = NameStr(*name);
	}
	PG_RETURN_VOID();
}
