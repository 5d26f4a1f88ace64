/*
 * watch.c
 *		namecheck_watch() and namecheck_unwatch(), and keeping a column's
 *		triggers in step with the namespace's options.
 *
 * Two options affect the triggers.  With "cooldown", the source must act on
 * DELETE.  (A source on a partitioned table always does, to follow a row that
 * moves to another partition.)  With "lookalikes", the column needs a second
 * source, whose key is the look-alike key.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "utils/ruleutils.h"

#include "namespace/namespace.h"

PG_FUNCTION_INFO_V1(namecheck_watch);
PG_FUNCTION_INFO_V1(namecheck_unwatch);

/*
 * Returns the definition of a column's ordinary source, as the options need it.
 */
static NcDefinition
source_of_names(const NcDefinition *definition, const NcNamespace *ns)
{
	const NcOptions *options = &ns->settings->options;
	NcDefinition result = *definition;

	result.sees_deletes =
		options->cooldown != NULL ||
		get_rel_relkind(definition->table) == RELKIND_PARTITIONED_TABLE;
	return result;
}

/* Returns the definition of a column's second source, for "lookalikes". */
static NcDefinition
source_of_skeletons(const NcDefinition *definition)
{
	NcDefinition result = *definition;

	result.of_skeletons = true;
	result.sees_deletes = result.counting = result.has_custom_key = false;
	return result;
}

/*
 * Deparses a CREATE INDEX on a column's look-alike key, with the same scope
 * columns and predicate as the source's index.  An older catalog lacks the
 * function that computes that key, so there we return the command that updates
 * the extension.
 */
static char *
skeleton_index_command(const NcSource *source)
{
	const NcKey *key = source->hold_key;
	bool is_partitioned =
		get_rel_relkind(key->table) == RELKIND_PARTITIONED_TABLE;
	StringInfoData command;

	if (!OidIsValid(nc_own_function(NC_LOOKALIKE_FUNCTION)))
		return pstrdup("ALTER EXTENSION namecheck UPDATE");

	initStringInfo(&command);
	appendStringInfo(&command, "CREATE INDEX %sON %s (",
					 is_partitioned ? "" : "CONCURRENTLY ",
					 nc_relation_name(key->table));
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
		appendStringInfo(&command, "%s, ",
						 quote_identifier(NameStr(key->inputs[i].name)));
	appendStringInfo(&command, "%s(%s))",
					 DatumGetCString(DirectFunctionCall1(
						 regprocout, ObjectIdGetDatum(nc_own_function(
										 NC_LOOKALIKE_FUNCTION)))),
					 quote_identifier(NameStr(source->definition.column)));
	if (key->stored_predicate != NULL)
		appendStringInfo(
			&command, " WHERE %s",
			deparse_expression(
				key->stored_predicate,
				deparse_context_for(get_rel_name(key->table), key->table),
				false, false));
	return command.data;
}

/* Raises an error if a column has no index on its look-alike key. */
static void
require_skeleton_index(const NcSource *source)
{
	NcDefinition definition = source_of_skeletons(&source->definition);

	if (nc_source_resolve(NULL, &definition)->hold_key == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg(
				 "the option \"lookalikes\" needs an index on the look-alike key of column \"%s\" of table %s",
				 NameStr(definition.column),
				 nc_relation_name(definition.table)),
			 errhint("First run: %s;", skeleton_index_command(source))));
}

/* Raises an error unless a source has the indexes that the options need. */
static void
require_fit_for_options(const NcNamespace *ns, NcSource *source)
{
	const NcOptions *options = &ns->settings->options;

	if (nc_cluster != NULL)
		nc_cluster->require_fit(ns, source);
	if (options->exclusive || options->cooldown != NULL || options->lookalikes)
		nc_source_require_hold_key(source);
	if (options->lookalikes)
		require_skeleton_index(source);
}

/* True if a column's triggers already match its definition and the options. */
static bool
watch_is_installed(const NcDefinition *definition, const NcNamespace *ns)
{
	NcDefinition names = source_of_names(definition, ns);
	NcDefinition skeletons = source_of_skeletons(definition);

	return nc_source_is_installed(&names) &&
		   (ns->settings->options.lookalikes ?
				nc_source_is_installed(&skeletons) :
				nc_installed_definition(&skeletons) == NULL);
}

/*
 * Raises an error if the options would need a change to the triggers of another
 * role's table.  Only the table's owner may agree to that.  A cool-down, for
 * instance, shows the namespace's owner the former names and primary keys of
 * the table's rows.
 */
static void
require_triggers_suffice(const NcDefinition *definition, const NcNamespace *ns)
{
	NcDefinition skeletons = source_of_skeletons(definition);

	if ((source_of_names(definition, ns).sees_deletes &&
		 !definition->sees_deletes) ||
		(ns->settings->options.lookalikes &&
		 nc_installed_definition(&skeletons) == NULL))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "the option would change the triggers of table %s, which belongs to another role",
				 nc_relation_name(definition->table)),
			 errhint(
				 "Set it as a member of both roles, or have the table's owner run %s before you set it and %s afterwards.",
				 nc_unwatch_call(definition), nc_watch_call(definition))));
}

/*
 * Creates, replaces or drops a column's triggers to match its definition and
 * the options.  If anything is to change, the caller must have locked out
 * writers.
 */
void
nc_watch_install(const NcDefinition *definition, const NcNamespace *ns)
{
	NcDefinition names = source_of_names(definition, ns);
	NcDefinition skeletons = source_of_skeletons(definition);
	bool lookalikes = ns->settings->options.lookalikes;

	nc_source_install(&names);
	if (lookalikes)
		nc_source_install(&skeletons);
	else
		nc_source_uninstall(&skeletons);
}

/*
 * Locks writers out of the caller's tables in a namespace, before an option
 * that affects triggers is changed.
 *
 * We do not lock another role's table, because the caller has no right to stall
 * its writers.  A write in progress on such a table is treated as if it had
 * come before the change.
 */
void
nc_lock_watched_tables(const NameData *name)
{
	const NcNamespace *ns = nc_namespace_latest(name);
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, ns->sources)
	{
		Oid table = ((NcSource *) lfirst(cell))->definition.table;

		if (nc_owns_table(table))
			nc_lock_own_table(table, ShareRowExclusiveLock);
	}
	nc_cache_unpin();
}

/*
 * Updates the triggers of the caller's tables after an option has changed.  If
 * the option is being turned on, raises an error for a source that cannot
 * support it.  Another role's triggers are never changed.
 */
void
nc_watches_follow_options(const NameData *name, bool turning_on)
{
	NcNamespace *ns = nc_namespace_latest(name);
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		if (turning_on)
			require_fit_for_options(ns, source);
		if (!nc_owns_table(source->definition.table))
		{
			if (turning_on)
				require_triggers_suffice(&source->definition, ns);
		}
		else if (source->definition.unknown_argument == NULL)
			nc_watch_install(&source->definition, ns);
	}
	nc_cache_unpin();
	nc_keys_changed_hook(name);
}

/*
 * Makes the sources on the caller's partitioned tables act on DELETE, so that
 * they recognize a row that moves to another partition.  Release 1.1 installed
 * them that way only for some options.
 */
void
nc_upgrade_partitioned_triggers(const NameData *name)
{
	const NcNamespace *ns = nc_namespace_latest(name);
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, ns->sources)
	{
		const NcDefinition *old = &((NcSource *) lfirst(cell))->definition;
		NcDefinition names = source_of_names(old, ns);

		if (!names.sees_deletes || old->sees_deletes ||
			old->unknown_argument != NULL || !nc_owns_table(old->table))
			continue;
		nc_lock_own_table(old->table, ShareRowExclusiveLock);
		nc_source_install(&names);
	}
	nc_cache_unpin();
}

/* Drops all of a column's triggers.  Returns false if it had none. */
bool
nc_watch_uninstall(const NcDefinition *definition)
{
	NcDefinition skeletons = source_of_skeletons(definition);
	bool had_skeletons = nc_source_uninstall(&skeletons);

	return nc_source_uninstall(definition) || had_skeletons;
}

/*
 * Unpacks the first three arguments: the table, the column and the namespace.
 */
static NcDefinition
source_arguments(FunctionCallInfo fcinfo)
{
	NcDefinition definition = {0};

	nc_require_arguments(fcinfo, 0, 2, "table_name, column_name and namespace");
	definition.table = PG_GETARG_OID(0);
	namestrcpy(&definition.column, NameStr(*PG_GETARG_NAME(1)));
	definition.ns = nc_namespace_name(PG_GETARG_TEXT_PP(2));
	return definition;
}

/*
 * Finds the table's watch in this namespace whose column has been dropped, if
 * there is exactly one.  A migration that replaces a column, and then watches
 * the new column, means to move that watch.
 */
static NcDefinition *
watch_on_missing_column(const NcDefinition *definition)
{
	List *missing = NIL;
	ListCell *cell;

	foreach(cell, nc_definitions_on(definition->table))
	{
		NcDefinition *other = lfirst(cell);

		if (!other->of_skeletons &&
			strcmp(NameStr(other->ns), NameStr(definition->ns)) == 0 &&
			get_attnum(other->table, NameStr(other->column)) ==
				InvalidAttrNumber)
			missing = lappend(missing, other);
	}
	return list_length(missing) == 1 ? linitial(missing) : NULL;
}

/*
 * Unpacks the argument index_name.  The regclass '-', which is InvalidOid, asks
 * us to choose the index.
 */
static void
index_argument(Oid index, NcDefinition *definition)
{
	if (OidIsValid(index) && IndexGetRelation(index, true) != definition->table)
		ereport(
			ERROR,
			(errcode(ERRCODE_WRONG_OBJECT_TYPE),
			 errmsg("%s is not an index of table %s", nc_relation_name(index),
					nc_relation_name(definition->table)),
			 errhint(
				 "Name one of the table's indexes, or pass '-' to have one chosen.")));
	namestrcpy(&definition->index,
			   OidIsValid(index) ? get_rel_name(index) : "");
}

/* Unpacks the argument fold. */
static void
fold_argument(const char *fold, NcDefinition *definition)
{
	if (!nc_fold_parse(fold, &definition->fold) &&
		pg_strcasecmp(fold, "none") != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("unknown fold \"%s\"", fold),
						errhint("Use 'lower', 'upper' or 'none'.")));
}

/*
 * Unpacks the optional arguments of namecheck_watch() into a definition.  The
 * index and the fold affect answers, so if either is omitted it keeps the value
 * from the existing watch.
 */
static void
optional_arguments(FunctionCallInfo fcinfo, NcDefinition *definition)
{
	const NcDefinition *old = nc_installed_definition(definition);

	nc_require_arguments(fcinfo, 5, 5, "false_positive_rate");
	nc_require_arguments(fcinfo, 7, 7, "counting");
	definition->sizing = nc_sizing_arguments(fcinfo, 5, 6);
	definition->counting = PG_GETARG_BOOL(7);

	if (old == NULL)
		old = watch_on_missing_column(definition);
	if (old != NULL)
	{
		definition->fold = old->fold;
		if (strcmp(NameStr(old->column), NameStr(definition->column)) == 0)
			definition->index = old->index;
	}
	if (!PG_ARGISNULL(3))
		index_argument(PG_GETARG_OID(3), definition);
	if (!PG_ARGISNULL(4))
		fold_argument(text_to_cstring(PG_GETARG_TEXT_PP(4)), definition);
}

/*
 * Raises an error if a column cannot be watched as defined.  Otherwise sets
 * definition->has_custom_key, and returns the key that the filter will follow.
 */
static NcKey *
validate(NcDefinition *definition)
{
	NcNamespace *ns = nc_namespace_get(&definition->ns);
	NcProblem problem = nc_table_tree_problem(definition);
	NcSource *source = NULL;

	if (problem.kind == NC_NO_PROBLEM)
	{
		source = nc_source_resolve(NULL, definition);
		problem = source->problem;
	}
	if (problem.kind != NC_NO_PROBLEM)
		nc_raise(nc_explain_problem(definition, problem));
	require_fit_for_options(ns, source);
	definition->has_custom_key = nc_has_custom_key(source->all_keys);
	return source->key;
}

/* Appends an argument's name to a comma-separated list, if "dropped". */
static void
note_if(bool dropped, StringInfo list, const char *argument)
{
	if (dropped)
		appendStringInfo(list, "%s%s", list->len > 0 ? ", " : "", argument);
}

/* Warns of arguments that an earlier call set, and that this call resets. */
static void
warn_of_reset_arguments(const NcDefinition *old, const NcDefinition *new)
{
	StringInfoData list;

	initStringInfo(&list);
	note_if(old->sizing.rate != NC_DEFAULT_RATE &&
				new->sizing.rate == NC_DEFAULT_RATE,
			&list, "false_positive_rate");
	note_if(old->sizing.capacity != 0 && new->sizing.capacity == 0, &list,
			"capacity");
	note_if(old->counting && !new->counting, &list, "counting");
	if (list.len > 0)
		ereport(
			WARNING,
			(errmsg("the watch on column \"%s\" no longer has: %s",
					NameStr(new->column), list.data),
			 errdetail("It was set up by %s.", nc_watch_call(old)),
			 errhint(
				 "Each call replaces false_positive_rate, capacity and counting, so repeat those that you want to keep.")));
}

/*
 * Locks out writers, and validates the arguments again under that lock.  Then
 * reports what the new triggers will replace, and drops a watch that is being
 * moved from a dropped column.
 */
static void
prepare_for_change(FunctionCallInfo fcinfo, NcDefinition *definition)
{
	NcDefinition *old;

	nc_lock_own_table(definition->table, ShareRowExclusiveLock);
	optional_arguments(fcinfo, definition);
	validate(definition);
	old = nc_installed_definition(definition);
	if (old != NULL)
		warn_of_reset_arguments(old, definition);
	else if ((old = watch_on_missing_column(definition)) != NULL)
	{
		ereport(
			NOTICE,
			(errmsg("no longer watching column \"%s\", which does not exist",
					NameStr(old->column))));
		nc_watch_uninstall(old);
	}
}

/*
 * Starts watching a column, or repairs or changes its watch.  The filter is
 * built after commit, because scanning the table here would block sign-ups for
 * as long as we hold the lock.
 */
Datum
namecheck_watch(PG_FUNCTION_ARGS)
{
	NcDefinition definition = source_arguments(fcinfo);
	NcKey *key;

	/*
	 * Check ownership before locking, so that other roles cannot block the
	 * table.
	 */
	nc_require_owner(definition.table);
	PreventCommandIfReadOnly("namecheck_watch()");
	nc_lock_own_table(definition.table, AccessShareLock);
	optional_arguments(fcinfo, &definition);
	nc_admit_watched_table(&definition);
	key = validate(&definition);

	/* If there is nothing to change, do not lock out writers at all. */
	if (!watch_is_installed(&definition, nc_namespace_get(&definition.ns)))
		prepare_for_change(fcinfo, &definition);
	nc_watch_install(&definition, nc_namespace_latest(&definition.ns));

	/* Clear any refusal from the triggers for the table's other columns. */
	nc_set_refusal(&definition, NC_NOT_REFUSED);
	nc_upgrade_partitioned_triggers(&definition.ns);
	nc_keys_changed_hook(&definition.ns);
	nc_mend_own_triggers();
	if (nc_cluster != NULL)
		nc_cluster->after_watch(&definition);

	if (!key->unique)
		ereport(
			WARNING,
			(errmsg("index %s is not unique", nc_relation_name(key->index)),
			 errdetail(
				 "Nothing settles a race: two people who are told that a name is free can both take it.")));
	PG_RETURN_VOID();
}

/*
 * If a definition names a watched column by a former name, substitutes its
 * current name.
 */
static void
follow_rename(NcDefinition *definition)
{
	ListCell *cell;
	ListCell *name;

	foreach(cell, nc_definitions_on(definition->table))
	{
		NcDefinition *other = lfirst(cell);

		foreach(name, other->former_columns)
		{
			if (strcmp(NameStr(other->ns), NameStr(definition->ns)) == 0 &&
				strcmp(lfirst(name), NameStr(definition->column)) == 0)
			{
				definition->column = other->column;
				return;
			}
		}
	}
}

/* Stops watching a column, which may be given by a former name. */
Datum
namecheck_unwatch(PG_FUNCTION_ARGS)
{
	NcDefinition definition = source_arguments(fcinfo);

	PreventCommandIfReadOnly("namecheck_unwatch()");
	if (nc_expel_table(&definition))
		PG_RETURN_VOID();

	nc_require_owner(definition.table);
	if (nc_installed_definition(&definition) == NULL)
		follow_rename(&definition);
	if (nc_installed_definition(&definition) != NULL)
		nc_lock_own_table(definition.table, AccessExclusiveLock);
	if (!nc_watch_uninstall(&definition))
		ereport(
			NOTICE,
			(errmsg(
				"column \"%s\" of table %s is not watched in namespace \"%s\", skipping",
				NameStr(definition.column), nc_relation_name(definition.table),
				NameStr(definition.ns))));
	if (nc_end_admission(&definition))
		nc_keys_changed_hook(&definition.ns);
	PG_RETURN_VOID();
}
