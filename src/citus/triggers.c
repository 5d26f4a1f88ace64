/*
 * triggers.c
 *		Creating and dropping our triggers on a Citus table and its shards.
 *
 * Citus passes on only DDL that it sees as SQL.  It then also gives the
 * triggers to each shard that it makes later, once that has its rows.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "admin/source_triggers.h"
#include "citus/remote.h"
#include "citus/settings.h"
#include "citus/triggers.h"

/*
 * Citus calls triggers unsafe because one may query other shards, which ours do
 * not.  With one connection to each node, the rest of the transaction sees all.
 */
static void
run_ddl(const char *command)
{
	int level = nc_set_for_now("citus.enable_unsafe_triggers", "on");

	nc_set_for_now("citus.multi_shard_modify_mode", "sequential");
	nc_note_write();
	SPI_connect();
	if (SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not execute \"%s\"", command);
	SPI_finish();
	AtEOXact_GUC(true, level);
}

/* Each node would run a partition key's functions with the caller's rights. */
static void
refuse_key_expressions(Oid table)
{
	HeapTuple row = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(table));

	if (HeapTupleIsValid(row) &&
		!heap_attisnull(row, Anum_pg_partitioned_table_partexprs, NULL))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg(
				 "cannot watch Citus table %s, which is partitioned by an expression",
				 nc_relation_name(table)),
			 errhint(
				 "Keep the names in a table of their own, and watch that.")));
}

/* Creates or replaces a trigger, as nc_create_source_trigger() has them. */
void
nc_citus_create_trigger(const NcDefinition *definition, const char *name,
						bool row)
{
	const char *table = nc_relation_name(definition->table);
	bool deletes =
		(nc_definition_events(definition) & TRIGGER_TYPE_DELETE) != 0;
	StringInfoData arguments;
	ListCell *cell;

	refuse_key_expressions(definition->table);
	initStringInfo(&arguments);
	foreach(cell, nc_definition_args(definition))
		appendStringInfo(&arguments, "%s%s", arguments.len > 0 ? ", " : "",
						 quote_literal_cstr(lfirst(cell)));

	run_ddl(psprintf(
		"CREATE OR REPLACE TRIGGER %s AFTER %s%s ON %s FOR EACH %s EXECUTE FUNCTION %s(%s)",
		quote_identifier(name), row ? "INSERT OR UPDATE" : "TRUNCATE",
		row && deletes ? " OR DELETE" : "", table, row ? "ROW" : "STATEMENT",
		nc_qualified_function(NC_TRIGGER_FUNCTION), arguments.data));
	if (row)
		run_ddl(psprintf("ALTER TABLE %s ENABLE ALWAYS TRIGGER %s", table,
						 quote_identifier(name)));
}

/* A shard may have lost the trigger already. */
void
nc_citus_drop_trigger(const NcTrigger *trigger)
{
	run_ddl(psprintf("DROP TRIGGER IF EXISTS %s ON %s",
					 quote_identifier(NameStr(trigger->name)),
					 nc_relation_name(trigger->table)));
}

/*
 * Drops a shard's TRUNCATE trigger after its row trigger.  Citus copies both to
 * a new shard, but drops only the row trigger there.
 */
void
nc_after_drop_trigger(const DropStmt *drop)
{
	List *names = list_copy(linitial(drop->objects));
	Oid table = RangeVarGetRelid(
		makeRangeVarFromNameList(list_delete_last(names)), NoLock, true);
	ListCell *cell;

	foreach(cell, OidIsValid(table) ? nc_definitions_on(table) : NIL)
	{
		const NcDefinition *definition = lfirst(cell);

		if (definition->shard != 0 && definition->from_truncate_trigger &&
			object_ownercheck(RelationRelationId, table, GetUserId()))
			nc_source_uninstall(definition);
	}
}
