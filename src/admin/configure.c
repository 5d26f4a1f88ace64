/*
 * configure.c
 *		Setting a namespace's rules and options.
 *
 * The functions check the caller's rights, and then write as the tables' owner.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "admin/arguments.h"
#include "admin/source_triggers.h"
#include "admin/watch_options.h"
#include "policy/changes.h"
#include "policy/privileges.h"
#include "policy/tables.h"
#include "text/pattern.h"

#define SET_RULES                                                              \
	"INSERT INTO %1$s VALUES ($1, $2, $3, $4, $5)"                             \
	" ON CONFLICT (namespace) DO UPDATE"                                       \
	" SET (min_length, max_length, alphabet, separators) = ($2, $3, $4, $5)"

#define DROP_RULES "DELETE FROM %1$s WHERE namespace = $1"

#define SET_OPTION                                                             \
	"INSERT INTO %1$s VALUES ($1, $2, $3)"                                     \
	" ON CONFLICT (namespace, option) DO UPDATE SET value = $3"

#define RESET_OPTION "DELETE FROM %1$s WHERE namespace = $1 AND option = $2"

PG_FUNCTION_INFO_V1(namecheck_set_rules);
PG_FUNCTION_INFO_V1(namecheck_drop_rules);
PG_FUNCTION_INFO_V1(namecheck_set_option);

/* Runs a statement whose $1 is a namespace, and tells all sessions. */
static void
write_setting(NcTable table, const char *statement,
			  const NcParameter *parameters, int count)
{
	nc_table_write(table, statement, parameters, count);
	nc_change_send(nc_name_of_text(DatumGetTextPP(parameters[0].value)),
				   NC_SETTINGS_CHANGED);
	CommandCounterIncrement();
}

Datum
namecheck_set_rules(PG_FUNCTION_ARGS)
{
	NcParameter rule[] = {{PG_GETARG_DATUM(0), TEXTOID},
						  {PG_GETARG_DATUM(1), INT4OID},
						  {PG_GETARG_DATUM(2), INT4OID},
						  {PG_GETARG_DATUM(3), TEXTOID},
						  {PG_GETARG_DATUM(4), TEXTOID}};

	nc_require_arguments(fcinfo, 0, 4,
						 "the arguments of namecheck_set_rules()");
	nc_begin_configuring(PG_GETARG_TEXT_PP(0), false);
	nc_rules_compile(PG_GETARG_INT32(1), PG_GETARG_INT32(2),
					 PG_GETARG_TEXT_PP(3), PG_GETARG_TEXT_PP(4));
	write_setting(NC_RULES, SET_RULES, rule, lengthof(rule));
	PG_RETURN_VOID();
}

Datum
namecheck_drop_rules(PG_FUNCTION_ARGS)
{
	NcParameter ns = {PG_GETARG_DATUM(0), TEXTOID};

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	nc_begin_configuring(PG_GETARG_TEXT_PP(0), false);
	write_setting(NC_RULES, DROP_RULES, &ns, 1);
	PG_RETURN_VOID();
}

/* Parses one option.  It raises an error for an unknown one, or a bad value. */
static NcOptions
parse_option(const char *option, const char *value)
{
	NcOptions parsed = {0};
	const NcErrorText *problem = nc_option_parse(&parsed, option, value);

	if (problem != NULL)
		nc_raise(*problem);
	if (parsed.is_copy)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("option \"%s\" is the extension's own", option),
				 errhint("namecheck_watch() sets it on a cluster's workers.")));
	if (nc_options_missing_owner(&parsed) != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("role \"%s\" does not exist",
					nc_options_missing_owner(&parsed)),
			 errhint(
				 "Put commas between the roles, and double quotes around any that has capitals.")));
	return parsed;
}

/* Warns of a pattern that is written as in JavaScript, such as /^[a-z]+$/i. */
static void
warn_of_slashes(const char *pattern)
{
	const char *last = strrchr(pattern, '/');

	if (pattern[0] == '/' && last > pattern &&
		last[1 + strspn(last + 1, "gimsuvxy")] == '\0')
		ereport(
			WARNING,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("the pattern matches only names that begin with a slash"),
			 errhint(
				 "Leave out the slashes around it. To ignore case, begin it with (?i).")));
}

/* Warns of each watched table that the option "owners" now keeps out. */
static void
warn_of_tables_left_out(const text *ns)
{
	NameData name = nc_namespace_name(ns);
	ListCell *cell;

	foreach(cell, nc_namespace_latest(&name)->left_out)
		nc_warn_of_table_left_out(&((NcSource *) lfirst(cell))->definition);
}

/* Keeps writers out of a namespace's tables, so none goes by the old option. */
static void
lock_tables(const text *ns)
{
	NameData name = nc_namespace_name(ns);
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, nc_namespace_get(&name)->sources)
		nc_lock_own_table(((NcSource *) lfirst(cell))->definition.table,
						  ShareRowExclusiveLock);
	nc_cache_unpin();
}

/* Brings each table's triggers in line with the options. */
static void
follow_options(const text *ns_name, bool turning_on)
{
	NameData name = nc_namespace_name(ns_name);
	NcNamespace *ns;
	ListCell *cell;

	ns = nc_namespace_latest(&name);
	nc_cache_pin();
	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		nc_require_owner(source->definition.table);
		if (turning_on)
			nc_require_fit_for_options(ns, source);
		if (source->definition.unknown_argument == NULL)
			nc_watch_install(&source->definition, &ns->settings->options);
	}
	nc_cache_unpin();
}

static bool
affects_writers(const char *option)
{
	return strcmp(option, NC_EXCLUSIVE_OPTION) == 0 ||
		   strcmp(option, NC_COOLDOWN_OPTION) == 0 ||
		   strcmp(option, NC_LOOKALIKES_OPTION) == 0;
}

Datum
namecheck_set_option(PG_FUNCTION_ARGS)
{
	NcParameter parameters[] = {{PG_GETARG_DATUM(2), TEXTOID},
								{PG_GETARG_DATUM(0), TEXTOID},
								{PG_GETARG_DATUM(1), TEXTOID, PG_ARGISNULL(1)}};
	const char *option;
	NcOptions parsed;
	bool is_owners;

	nc_require_arguments(fcinfo, 0, 0, "option");
	nc_require_arguments(fcinfo, 2, 2, "namespace");
	option = text_to_cstring(PG_GETARG_TEXT_PP(0));
	is_owners = strcmp(option, NC_OWNERS_OPTION) == 0;

	nc_begin_configuring(PG_GETARG_TEXT_PP(2), is_owners);
	parsed = parse_option(
		option, PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1)));
	if (affects_writers(option))
		lock_tables(PG_GETARG_TEXT_PP(2));
	write_setting(NC_OPTIONS, PG_ARGISNULL(1) ? RESET_OPTION : SET_OPTION,
				  parameters, lengthof(parameters));
	if (affects_writers(option))
		follow_options(PG_GETARG_TEXT_PP(2), parsed.exclusive ||
												 parsed.cooldown != NULL ||
												 parsed.lookalikes);
	if (parsed.pattern != NULL)
		warn_of_slashes(nc_pattern_source(parsed.pattern));
	if (is_owners)
		warn_of_tables_left_out(PG_GETARG_TEXT_PP(2));
	PG_RETURN_VOID();
}
