/*
 * update_script.c
 *		The steps of the update script that must find objects by OID.
 *
 * The script runs as a superuser, and the owner of the extension's schema could
 * make a name there mean a decoy, whose code would then run.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/alter.h"
#include "parser/parse_func.h"
#include "parser/parser.h"

#include "admin/create_triggers.h"
#include "policy/tables.h"

PG_FUNCTION_INFO_V1(namecheck_finish_update);

/* Moves a function of one text from pg_catalog to the extension's schema. */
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

Datum
namecheck_finish_update(PG_FUNCTION_ARGS)
{
	for (NcTable table = 0; table < NC_TABLES; table++)
		nc_table_require(table);
	move_home("namecheck_case_fold");
	nc_mend_own_triggers();
	PG_RETURN_VOID();
}
