/*
 * configure.c
 *		Setting a namespace's rules and options.
 *
 * The functions check the caller's rights, and then write as the tables' owner.
 */
#include "postgres.h"

#include "namespace/namespace.h"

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
	const NcNamespace *ns;

	nc_require_arguments(fcinfo, 0, 4,
						 "the arguments of namecheck_set_rules()");
	ns = nc_begin_configuring(PG_GETARG_TEXT_PP(0));
	nc_rules_compile(PG_GETARG_INT32(1), PG_GETARG_INT32(2),
					 nc_name_of_text(PG_GETARG_TEXT_PP(3)),
					 nc_name_of_text(PG_GETARG_TEXT_PP(4)));
	nc_warn_if_unwatched(ns);
	write_setting(NC_RULES, SET_RULES, rule, lengthof(rule));
	PG_RETURN_VOID();
}

Datum
namecheck_drop_rules(PG_FUNCTION_ARGS)
{
	NcParameter ns = {PG_GETARG_DATUM(0), TEXTOID};

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	nc_warn_if_unwatched(nc_begin_configuring(PG_GETARG_TEXT_PP(0)));
	write_setting(NC_RULES, DROP_RULES, &ns, 1);
	PG_RETURN_VOID();
}

/* Parses one option.  It raises an error for an unknown one, or a bad value. */
static NcOptions
parse_option(const char *option, const char *value)
{
	NcOptions parsed = nc_option_require(option, value);

	if (parsed.is_copy)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("option \"%s\" is the extension's own", option),
				 errhint("namecheck_watch() sets it on a cluster's workers.")));
	if (nc_missing_role(parsed.owners) != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("role \"%s\" does not exist",
					nc_missing_role(parsed.owners)),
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

/* Keeps writers out of a namespace's tables, so none goes by the old option. */
static void
lock_tables(const NcNamespace *ns)
{
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, ns->sources)
		nc_lock_own_table(((NcSource *) lfirst(cell))->definition.table,
						  ShareRowExclusiveLock);
	nc_cache_unpin();
}

/* Brings each table's triggers in line with the options. */
static void
follow_options(const NameData *name, bool turning_on)
{
	NcNamespace *ns = nc_namespace_latest(name);
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		nc_require_owner(source->definition.table);
		if (turning_on)
			nc_require_fit_for_options(ns, source);
		if (source->definition.unknown_argument == NULL)
			nc_watch_install(&source->definition, ns);
	}
	nc_cache_unpin();
	nc_keys_changed_hook(name);
}

static bool
affects_writers(const char *option)
{
	return strcmp(option, NC_EXCLUSIVE_OPTION) == 0 ||
		   strcmp(option, NC_COOLDOWN_OPTION) == 0 ||
		   strcmp(option, NC_LOOKALIKES_OPTION) == 0;
}

/*
 * Sets "owners".  A superuser who lists other roles for a new namespace is
 * setting it up for them, so the first one owns it.
 */
static void
set_owners(const NameData *name, const NcParameter *parameters, List *roles)
{
	NcNamespace *ns = nc_namespace_latest(name);

	if (superuser() && roles != NIL && !list_member_oid(roles, GetUserId()) &&
		ns->sources == NIL && ns->left_out == NIL)
		nc_record_owner(name, linitial_oid(roles), InvalidOid, false);

	ns = nc_begin_configuring(DatumGetTextPP(parameters[0].value));
	if (nc_ownership_is_recorded(&ns->settings->ownership))
		nc_ownership_set_owners(name, roles);
	else
	{
		write_setting(NC_OPTIONS, roles == NIL ? RESET_OPTION : SET_OPTION,
					  parameters, 3);
		nc_record_owner(name, GetUserId(), InvalidOid, false);
	}
}

static void
set_owner(const text *ns, List *roles)
{
	nc_table_require(NC_NAMESPACES);
	if (roles == NIL)
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("a namespace must have an owner"),
						errhint("Name the role that is to own it.")));
	nc_hand_over(nc_begin_configuring(ns), linitial_oid(roles));
}

/* Sets one of the options that are rows of namecheck_option. */
static void
set_policy_option(const NameData *name, const NcParameter *parameters,
				  const char *option, const NcOptions *parsed)
{
	const NcNamespace *ns =
		nc_begin_configuring(DatumGetTextPP(parameters[0].value));

	nc_warn_if_unwatched(ns);
	if (affects_writers(option))
		lock_tables(ns);
	write_setting(NC_OPTIONS, parameters[2].isnull ? RESET_OPTION : SET_OPTION,
				  parameters, 3);
	if (affects_writers(option))
		follow_options(name, parsed->exclusive || parsed->cooldown != NULL ||
								 parsed->lookalikes);
	if (parsed->pattern != NULL)
		warn_of_slashes(nc_pattern_source(parsed->pattern));
}

Datum
namecheck_set_option(PG_FUNCTION_ARGS)
{
	NcParameter parameters[] = {{PG_GETARG_DATUM(2), TEXTOID},
								{PG_GETARG_DATUM(0), TEXTOID},
								{PG_GETARG_DATUM(1), TEXTOID, PG_ARGISNULL(1)}};
	const char *option;
	NcOptions parsed;
	NameData name;

	nc_require_arguments(fcinfo, 0, 0, "option");
	nc_require_arguments(fcinfo, 2, 2, "namespace");
	option = text_to_cstring(PG_GETARG_TEXT_PP(0));
	name = nc_namespace_name(PG_GETARG_TEXT_PP(2));
	parsed = parse_option(
		option, PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1)));

	if (strcmp(option, NC_OWNER_OPTION) == 0)
		set_owner(PG_GETARG_TEXT_PP(2), nc_find_roles(parsed.owners));
	else if (strcmp(option, NC_OWNERS_OPTION) == 0)
		set_owners(&name, parameters, nc_find_roles(parsed.owners));
	else
		set_policy_option(&name, parameters, option, &parsed);
	PG_RETURN_VOID();
}
