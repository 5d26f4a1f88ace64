/*
 * problem.c
 *		Describing why a source cannot have a filter, and how to fix that.
 *
 * The same text serves as an error and as the detail in namecheck_status.  A
 * hint that offers a command ends in "Run: " and the command, ready to be
 * pasted.  If a definition has no trigger OID, namecheck_watch() is still
 * validating it, so its hints do not offer namecheck_unwatch().
 */
#include "postgres.h"

#include "catalog/pg_partitioned_table.h"
#include "common/shortest_dec.h"

#include "catalog/catalogs.h"

static bool
in_default_namespace(const NcDefinition *definition)
{
	return strcmp(NameStr(definition->ns), NC_DEFAULT_NAMESPACE) == 0;
}

/* Starts a call's text, with our schema if that is not in search_path. */
static void
start_call(StringInfo call, const char *function)
{
	Oid own = nc_trigger_function();

	initStringInfo(call);
	if (OidIsValid(own) && !FunctionIsVisible(own))
		appendStringInfo(
			call, "%s.",
			quote_identifier(get_namespace_name(get_func_namespace(own))));
	appendStringInfo(call, "%s(", function);
}

/* Starts a call whose arguments are a source's table, column and namespace. */
static void
start_source_call(StringInfo call, const char *function,
				  const NcDefinition *definition)
{
	start_call(call, function);
	appendStringInfo(call, "%s, %s",
					 quote_literal_cstr(nc_relation_name(definition->table)),
					 quote_literal_cstr(NameStr(definition->column)));
	if (!in_default_namespace(definition))
		appendStringInfo(call, ", %s",
						 quote_literal_cstr(NameStr(definition->ns)));
}

/* Deparses the namecheck_watch() call that would create a definition. */
char *
nc_watch_call(const NcDefinition *definition)
{
	StringInfoData call;

	start_source_call(&call, "namecheck_watch", definition);
	if (NameStr(definition->index)[0] != '\0')
		appendStringInfo(
			&call, ", index_name => %s",
			quote_literal_cstr(quote_qualified_identifier(
				get_namespace_name(get_rel_namespace(definition->table)),
				NameStr(definition->index))));
	if (definition->fold != NC_FOLD_NONE)
		appendStringInfo(&call, ", fold => '%s'",
						 nc_fold_name(definition->fold));
	if (definition->sizing.rate != NC_DEFAULT_RATE)
		appendStringInfo(&call, ", false_positive_rate => %s",
						 double_to_shortest_decimal(definition->sizing.rate));
	if (definition->sizing.capacity != 0)
		appendStringInfo(&call, ", capacity => " UINT64_FORMAT,
						 definition->sizing.capacity);
	if (definition->counting)
		appendStringInfoString(&call, ", counting => true");
	return psprintf("%s)", call.data);
}

char *
nc_unwatch_call(const NcDefinition *definition)
{
	StringInfoData call;

	start_source_call(&call, "namecheck_unwatch", definition);
	return psprintf("%s)", call.data);
}

char *
nc_rebuild_call(const NcDefinition *definition)
{
	StringInfoData call;

	start_call(&call, "namecheck_rebuild");
	if (!in_default_namespace(definition))
		appendStringInfoString(&call,
							   quote_literal_cstr(NameStr(definition->ns)));
	return psprintf("%s)", call.data);
}

/*
 * Formats a command for a hint.  A command cannot be run on a shard, so a
 * shard's hint refers to the coordinator instead.
 */
static const char *
offer(const NcDefinition *definition, const char *lead, const char *command)
{
	if (definition->shard != 0)
		return "Do that on the coordinator, for the table that this shard is part of.";
	return psprintf("%s: %s;", lead, command);
}

/* Returns a hint to repeat namecheck_watch(), which repairs the triggers. */
static const char *
watch_again(const NcDefinition *definition)
{
	if (nc_definition_is_our_own(definition))
		return "Repeat the namecheck_watch() call of any watched column, which also restores the extension's own triggers.";
	if (definition->shard != 0)
		return "Call namecheck_unwatch() and then namecheck_watch() for the table that this shard is part of.";
	return psprintf("Run: SELECT %s;", nc_watch_call(definition));
}

/* Like watch_again(), but the call names the given index. */
static const char *
watch_with_index(const NcDefinition *definition, Oid index)
{
	NcDefinition mended = *definition;
	const char *name = get_rel_name(index);

	namestrcpy(&mended.index, name != NULL ? name : "");
	return watch_again(&mended);
}

/*
 * Returns a hint that gives some advice and, if the column is already watched,
 * offers namecheck_unwatch() as the alternative.
 */
static const char *
unwatch(const NcDefinition *definition, const char *advice)
{
	if (!OidIsValid(definition->trigger))
		return psprintf("%s.", advice);
	return psprintf("%s, or stop watching the column. %s", advice,
					offer(definition, "Run",
						  psprintf("SELECT %s", nc_unwatch_call(definition))));
}

static const char *
cure_missing_column(const NcDefinition *definition)
{
	if (!OidIsValid(definition->trigger))
		return "Give the column's name as it is stored, with no double quotes.";
	return unwatch(definition,
				   "Call namecheck_watch() with the column's new name");
}

/* True if a table, at any level, is partitioned by anything but this column. */
static bool
is_partitioned_by_others(Oid table, const char *column)
{
	HeapTuple row = SearchSysCacheCopy1(PARTRELID, ObjectIdGetDatum(table));
	Form_pg_partitioned_table key;
	ListCell *cell;

	if (!HeapTupleIsValid(row))
		return false;
	key = (Form_pg_partitioned_table) GETSTRUCT(row);
	if (key->partnatts > 1 ||
		key->partattrs.values[0] != get_attnum(table, column))
		return true;
	foreach(cell, nc_relation_children(table))
	{
		if (is_partitioned_by_others(lfirst_oid(cell), column))
			return true;
	}
	return false;
}

/* Returns a hint with the CREATE INDEX command that a source needs. */
static const char *
cure_missing_index(const NcDefinition *definition)
{
	const char *index = NameStr(definition->index);
	const char *command;

	/* The index is not unique, as two namespaces can reserve the same name. */
	if (nc_definition_is_our_own(definition))
		return psprintf("Create it again. Run: CREATE INDEX %s ON %s (%s);",
						quote_identifier(index),
						nc_relation_name(definition->table),
						NameStr(definition->column));
	if (is_partitioned_by_others(definition->table,
								 NameStr(definition->column)))
		return "A unique index on this table must include its partition keys, which then are the names' scope. Create one, or pass another kind of index to namecheck_watch() as index_name.";
	command = psprintf("CREATE UNIQUE INDEX %s%s%sON %s (%s)",
					   get_rel_relkind(definition->table) == RELKIND_RELATION ?
						   "CONCURRENTLY " :
						   "",
					   index[0] != '\0' ? quote_identifier(index) : "",
					   index[0] != '\0' ? " " : "",
					   nc_relation_name(definition->table),
					   quote_identifier(NameStr(definition->column)));
	return psprintf(
		"Create one, or pass another kind of index to namecheck_watch() as index_name. %s",
		offer(definition, "Run", command));
}

/* Returns the SQLSTATE, message and hint for a source's problem. */
NcErrorText
nc_explain_problem(const NcDefinition *definition, NcProblem problem)
{
	const char *relation = nc_relation_name(problem.relation);
	const char *column =
		psprintf("column \"%s\" of table %s", NameStr(definition->column),
				 nc_relation_name(definition->table));
	int not_ready = ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;

	switch (problem.kind)
	{
		case NC_NO_PROBLEM:
			break;
		case NC_UNKNOWN_ARGUMENT:
			return (NcErrorText){
				not_ready,
				psprintf(
					"the trigger for %s has arguments that this version of namecheck does not know, such as \"%s\"",
					column, definition->unknown_argument),
				watch_again(definition)};
		case NC_NO_COLUMN:
			return (NcErrorText){ERRCODE_UNDEFINED_COLUMN,
								 psprintf("%s does not exist", column),
								 cure_missing_column(definition)};
		case NC_NOT_A_STRING:
			return (NcErrorText){
				ERRCODE_DATATYPE_MISMATCH,
				psprintf("%s has type %s, which is not a string type", column,
						 problem.reason),
				unwatch(definition,
						"Use a column of type text, varchar or citext")};
		case NC_VIRTUAL_COLUMN:
			return (NcErrorText){
				ERRCODE_FEATURE_NOT_SUPPORTED,
				psprintf(
					"%s is a virtual generated column, which can have no index",
					column),
				unwatch(
					definition,
					"Use a STORED generated column, or the column that this one is computed from")};
		case NC_NO_INDEX:
			return (NcErrorText){
				ERRCODE_UNDEFINED_OBJECT,
				psprintf("%s has no valid unique index", column),
				cure_missing_index(definition)};
		case NC_NAMED_INDEX_UNUSABLE:
			return (NcErrorText){
				ERRCODE_UNDEFINED_OBJECT,
				psprintf("\"%s\" is not a valid index on %s",
						 NameStr(definition->index), column),
				OidIsValid(problem.relation) &&
						!nc_definition_is_our_own(definition) ?
					watch_with_index(definition, problem.relation) :
					cure_missing_index(definition)};
		case NC_SEVERAL_INDEXES:
			return (NcErrorText){
				ERRCODE_AMBIGUOUS_PARAMETER,
				psprintf(
					"%s has several unique indexes that compare names differently: %s",
					column, problem.reason),
				psprintf("Pass the one that decides as index_name. %s",
						 watch_with_index(definition, problem.relation))};
		case NC_UNSUPPORTED_INDEX:
			return (NcErrorText){
				ERRCODE_FEATURE_NOT_SUPPORTED,
				psprintf("index %s cannot be used, because %s", relation,
						 problem.reason),
				unwatch(
					definition,
					"Pass another index to namecheck_watch() as index_name")};
		case NC_NO_SKELETON_INDEX:
			return (NcErrorText){
				not_ready,
				psprintf(
					"%s has no valid index on username_lookalike_key(), which the option \"lookalikes\" needs",
					column),
				psprintf(
					"Turn the option off, or create the index. %s",
					offer(definition, "This gives the command",
						  psprintf("SELECT %s", nc_watch_call(definition))))};
		case NC_NO_TRIGGER:
			return (NcErrorText){
				not_ready,
				psprintf("namecheck's row trigger on table %s has been dropped",
						 relation),
				watch_again(definition)};
		case NC_ALTERED_TRIGGER:
			return (NcErrorText){
				not_ready,
				psprintf(
					"namecheck's trigger on table %s %s, so rows can arrive unseen",
					relation, problem.reason),
				watch_again(definition)};
		case NC_UNSUPPORTED_TABLE:
			return (NcErrorText){
				ERRCODE_WRONG_OBJECT_TYPE,
				psprintf("%s cannot be watched, because %s", relation,
						 problem.reason),
				unwatch(definition,
						"Keep the names in ordinary or partitioned tables")};
		case NC_NOT_ADMITTED:
			return (NcErrorText){
				ERRCODE_INSUFFICIENT_PRIVILEGE,
				psprintf(
					"namespace \"%s\" belongs to another role, which has not admitted table %s",
					NameStr(definition->ns),
					nc_relation_name(definition->table)),
				"Use a namespace of your own, or have its owner list the table's owner in the option \"owners\" and then call namecheck_watch(). A superuser can clear it with namecheck_take_over()."};
		case NC_IN_SHARDS:
			return (NcErrorText){
				ERRCODE_FEATURE_NOT_SUPPORTED,
				psprintf(
					"this function is not supported for table %s, whose rows are in shards",
					nc_relation_name(definition->table)),
				"Run username_check() or bloom_agg() over the table's names in a query."};
		case NC_NOT_PRELOADED:
			return (NcErrorText){
				not_ready, "namecheck is not preloaded, so it has no filter",
				"Add namecheck to shared_preload_libraries and restart the server."};
		case NC_UNLOGGED_ON_STANDBY:
			return (NcErrorText){
				ERRCODE_FEATURE_NOT_SUPPORTED,
				psprintf(
					"table %s is unlogged, so a standby does not have its rows",
					relation),
				psprintf(
					"Send checks to the primary, or make the table logged there. %s",
					offer(definition, "Run",
						  psprintf("ALTER TABLE %s SET LOGGED", relation)))};
		case NC_UNTESTED_STANDBY:
			return (NcErrorText){
				ERRCODE_FEATURE_NOT_SUPPORTED,
				"this version of namecheck has not been tested on a standby of PostgreSQL " PG_MAJORVERSION,
				"Install a later version of namecheck."};
		case NC_REDO_NOT_SEEN:
			return (NcErrorText){
				not_ready,
				"this standby has not yet replayed a record through namecheck",
				"Wait for the primary's next sign-up, or force a record there. Run: CHECKPOINT;"};
	}
	elog(ERROR, "unexpected problem kind %d", (int) problem.kind);
}

/* Allocates an NcErrorText, for functions that return NULL on success. */
const NcErrorText *
nc_error_text(int sqlstate, const char *cause, const char *cure)
{
	NcErrorText *text = palloc(sizeof(NcErrorText));

	*text = (NcErrorText){sqlstate, cause, cure};
	return text;
}

void
nc_raise(NcErrorText text)
{
	ereport(ERROR, (errcode(text.sqlstate), errmsg("%s", text.cause),
					errhint("%s", text.cure)));
}

/* Reports an NcErrorText as a warning.  "detail" may be NULL. */
void
nc_warn(NcErrorText text, const char *detail)
{
	ereport(WARNING, (errcode(text.sqlstate), errmsg("%s", text.cause),
					  detail != NULL ? errdetail("%s", detail) : 0,
					  errhint("%s", text.cure)));
}
