/*
 * options.c
 *		Parsing, loading and setting a namespace's options, and setting its
 *		rules.
 *
 * An option's value is stored as text, except that ownership.c stores "owner"
 * and "owners".  The SQL functions check the caller's rights, and then write as
 * the owner of the private tables.
 */
#include "postgres.h"

#include "utils/varlena.h"

#include "namespace/namespace.h"

PG_FUNCTION_INFO_V1(namecheck_set_rules);
PG_FUNCTION_INFO_V1(namecheck_drop_rules);
PG_FUNCTION_INFO_V1(namecheck_set_option);

/*
 * Raises an error if an argument from "first" to "last" is null.  The functions
 * are not STRICT, because a migration that did nothing would go unnoticed.
 */
void
nc_require_arguments(FunctionCallInfo fcinfo, int first, int last,
					 const char *names)
{
	for (int i = first; i <= last; i++)
	{
		if (PG_ARGISNULL(i))
			ereport(ERROR,
					(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					 errmsg("%s must not be null", names),
					 errhint("To get an argument's default, leave it out.")));
	}
}

/* Validates the rate and capacity arguments.  A null gives 0. */
NcSizing
nc_sizing_arguments(FunctionCallInfo fcinfo, int rate_arg, int capacity_arg)
{
	NcSizing sizing = {0};

	if (!PG_ARGISNULL(rate_arg))
	{
		sizing.rate = PG_GETARG_FLOAT8(rate_arg);
		nc_require_valid_rate(sizing.rate);
	}
	if (!PG_ARGISNULL(capacity_arg))
	{
		nc_require_valid_capacity(PG_GETARG_INT64(capacity_arg));
		sizing.capacity = PG_GETARG_INT64(capacity_arg);
	}
	return sizing;
}

static bool
parse_owners(NcOptions *options, const char *value)
{
	return SplitIdentifierString(pstrdup(value), ',', &options->owners) &&
		   options->owners != NIL;
}

static bool
parse_owner(NcOptions *options, const char *value)
{
	return parse_owners(options, value) && list_length(options->owners) == 1;
}

static bool
parse_moderators(NcOptions *options, const char *value)
{
	return SplitIdentifierString(pstrdup(value), ',', &options->moderators) &&
		   options->moderators != NIL;
}

static bool
parse_exclusive(NcOptions *options, const char *value)
{
	options->exclusive_is_set = true;
	return nc_parse_boolean(value, &options->exclusive);
}

static bool
parse_lookalikes(NcOptions *options, const char *value)
{
	return nc_parse_boolean(value, &options->lookalikes);
}

static bool
parse_languages(NcOptions *options, const char *value)
{
	options->why_invalid =
		nc_languages_parse(nc_name_of_string(value), &options->languages);
	return options->why_invalid == NULL;
}

static bool
parse_mixed_scripts(NcOptions *options, const char *value)
{
	return nc_parse_boolean(value, &options->mixed_scripts);
}

/*
 * True if an interval is positive and at most "limit".  Days and time may
 * differ in sign, as after a subtraction.  Neither their sum nor the months may
 * be negative, because the length of a month varies.
 */
bool
nc_interval_is_within(const Interval *interval, const Interval *limit)
{
	Interval days_and_time = {interval->time, interval->day};
	int sign = DatumGetInt32(
		DirectFunctionCall2(interval_cmp, PointerGetDatum(&days_and_time),
							PointerGetDatum(&(Interval){0})));

	return interval->month >= 0 && sign >= 0 &&
		   (interval->month > 0 || sign > 0) &&
		   DatumGetBool(DirectFunctionCall2(
			   interval_le, PointerGetDatum(interval), PointerGetDatum(limit)));
}

/*
 * Parses the option "cooldown".  We catch the errors of interval_in(), which
 * cannot report them softly before PostgreSQL 16.
 */
static bool
parse_cooldown(NcOptions *options, const char *value)
{
	MemoryContext caller = CurrentMemoryContext;
	Interval limit = {.month = NC_MAX_COOLDOWN_YEARS * MONTHS_PER_YEAR};

	if (nc_lacks_unit(value))
		return false;

	PG_TRY();
	{
		options->cooldown = DatumGetIntervalP(DirectFunctionCall3(
			interval_in, CStringGetDatum(value), ObjectIdGetDatum(InvalidOid),
			Int32GetDatum(-1)));
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		FlushErrorState();
	}
	PG_END_TRY();

	if (options->cooldown != NULL &&
		!nc_interval_is_within(options->cooldown, &limit))
		options->cooldown = NULL;
	return options->cooldown != NULL;
}

static bool
parse_cooldown_limit(NcOptions *options, const char *value)
{
	return nc_parse_cooldown_limit(value, &options->cooldown_limit);
}

/* Each returns false for an invalid value, and may set "why_invalid". */
static bool (*const parsers[NC_SETTINGS])(NcOptions *, const char *) = {
	[NC_SET_OWNER] = parse_owner,
	[NC_SET_OWNERS] = parse_owners,
	[NC_SET_MODERATORS] = parse_moderators,
	[NC_SET_EXCLUSIVE] = parse_exclusive,
	[NC_SET_COOLDOWN] = parse_cooldown,
	[NC_SET_COOLDOWN_LIMIT] = parse_cooldown_limit,
	[NC_SET_LOOKALIKES] = parse_lookalikes,
	[NC_SET_LANGUAGES] = parse_languages,
	[NC_SET_MIXED_SCRIPTS] = parse_mixed_scripts,
	[NC_SET_PATTERN] = nc_parse_pattern,
	[NC_SET_PATTERNS] = nc_parse_patterns,
};

static const NcErrorText *
bad_option(const char *cause, const char *cure)
{
	return nc_error_text(ERRCODE_INVALID_PARAMETER_VALUE, cause, cure);
}

/*
 * Parses one option into *options.  If "value" is NULL, only checks the
 * option's name.  Returns an error, or NULL on success.
 */
static const NcErrorText *
parse_into(NcOptions *options, const char *option, const char *value)
{
	StringInfoData names;

	if (strcmp(option, NC_COPIED_OPTION) == 0)
	{
		options->is_copy = true;
		return NULL;
	}
	if (strcmp(option, NC_PRESET_OPTION) == 0)
		return NULL;

	initStringInfo(&names);
	for (int i = NC_RULE_SETTINGS; i < NC_SETTINGS; i++)
	{
		const NcSetting *known = nc_setting(i);

		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
						 known->name);
		if (strcmp(option, known->name) != 0)
			continue;
		if (value != NULL && nc_option_too_long(i, value) != NULL)
			return bad_option(nc_option_too_long(i, value), known->hint);
		if (value != NULL && !parsers[i](options, value))
			return bad_option(nc_option_invalid(i, value, options->why_invalid),
							  known->hint);
		return NULL;
	}
	return bad_option(psprintf("unknown option \"%s\"", option),
					  psprintf("The options are: %s.", names.data));
}

/* Parses one option alone, and raises an error if it is unknown or invalid. */
NcOptions
nc_option_require(const char *option, const char *value)
{
	NcOptions parsed = {0};
	const NcErrorText *problem = parse_into(&parsed, option, value);

	if (problem != NULL)
		nc_raise(*problem);
	return parsed;
}

static char *
read_text(const NcTableScan *scan, AttrNumber column)
{
	bool isnull;
	Datum value = nc_table_scan_value(scan, column, &isnull);

	return isnull ? "" : TextDatumGetCString(value);
}

/*
 * Reads a namespace's options.  Returns an error if one cannot be parsed, as
 * when a newer library has set it, and otherwise NULL.
 */
const NcErrorText *
nc_options_load(NcOptions *options, Oid table, const char *ns)
{
	NcTableScan scan =
		nc_table_scan_begin(table, NC_OPTIONS_TABLE "_pkey", NULL, ns, NULL);
	const NcErrorText *problem = NULL;

	options->cooldown_limit = NC_DEFAULT_COOLDOWN_LIMIT;
	while (nc_table_scan_next(&scan))
	{
		const NcErrorText *found =
			parse_into(options, read_text(&scan, NC_OPTION_COLUMN),
					   read_text(&scan, NC_VALUE_COLUMN));

		if (found == NULL)
			continue;
		problem = nc_error_text(
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			psprintf(
				"namespace \"%s\" has a setting that this version of namecheck cannot follow: %s",
				ns, found->cause),
			"Install the namecheck library that set it, or have a superuser delete its row from namecheck_data." NC_OPTIONS_TABLE
			".");
	}
	nc_table_scan_end(&scan);
	return problem;
}

/* Returns the OIDs of the named roles, skipping any that do not exist. */
List *
nc_find_roles(List *names)
{
	List *roles = NIL;
	ListCell *cell;

	foreach(cell, names)
	{
		Oid role = get_role_oid(lfirst(cell), true);

		if (OidIsValid(role))
			roles = list_append_unique_oid(roles, role);
	}
	return roles;
}

/* Returns the first name in a list that is not a role, or NULL. */
const char *
nc_missing_role(List *names)
{
	ListCell *cell;

	foreach(cell, names)
	{
		if (!OidIsValid(get_role_oid(lfirst(cell), true)))
			return lfirst(cell);
	}
	return NULL;
}

/* Formats role OIDs as a value for "owners", skipping dropped roles. */
char *
nc_spell_roles(List *roles)
{
	StringInfoData list;
	ListCell *cell;

	initStringInfo(&list);
	foreach(cell, roles)
	{
		const char *name = GetUserNameFromId(lfirst_oid(cell), true);

		if (name != NULL)
			appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "",
							 quote_identifier(name));
	}
	return list.data;
}

#define SET_RULES                                                              \
	"INSERT INTO %1$s VALUES ($1, $2, $3, $4, $5)"                             \
	" ON CONFLICT (namespace) DO UPDATE"                                       \
	" SET (min_length, max_length, alphabet, separators) = ($2, $3, $4, $5)"

#define DROP_RULES "DELETE FROM %1$s WHERE namespace = $1"

#define SET_OPTION                                                             \
	"INSERT INTO %1$s VALUES ($1, $2, $3)"                                     \
	" ON CONFLICT (namespace, option) DO UPDATE SET value = $3"

#define RESET_OPTION "DELETE FROM %1$s WHERE namespace = $1 AND option = $2"

/* Runs a statement whose $1 is a namespace, and invalidates its settings. */
static void
write_setting(NcTable table, const char *statement,
			  const NcParameter *parameters, int count)
{
	nc_table_write(table, statement, parameters, count);
	nc_change_send(nc_name_of_text(DatumGetTextPP(parameters[0].value)),
				   NC_SETTINGS_CHANGED);
	CommandCounterIncrement();
}

/* Validates and stores rules.  Call nc_begin_configuring() first. */
void
nc_rules_set(const text *ns, int min_length, int max_length,
			 const text *alphabet, const text *separators)
{
	NcParameter rule[] = {{PointerGetDatum(ns), TEXTOID},
						  {Int32GetDatum(min_length), INT4OID},
						  {Int32GetDatum(max_length), INT4OID},
						  {PointerGetDatum(alphabet), TEXTOID},
						  {PointerGetDatum(separators), TEXTOID}};

	nc_rules_compile(min_length, max_length, nc_name_of_text(alphabet),
					 nc_name_of_text(separators));
	write_setting(NC_RULES, SET_RULES, rule, lengthof(rule));
}

void
nc_rules_drop(const text *ns)
{
	write_setting(NC_RULES, DROP_RULES,
				  &(NcParameter){PointerGetDatum(ns), TEXTOID}, 1);
}

Datum
namecheck_set_rules(PG_FUNCTION_ARGS)
{
	NameData name;

	nc_require_arguments(fcinfo, 0, 4,
						 "the arguments of namecheck_set_rules()");
	name = nc_begin_configuring(PG_GETARG_TEXT_PP(0))->name;
	nc_rules_set(PG_GETARG_TEXT_PP(0), PG_GETARG_INT32(1), PG_GETARG_INT32(2),
				 PG_GETARG_TEXT_PP(3), PG_GETARG_TEXT_PP(4));
	nc_warn_if_unwatched(nc_namespace_latest(&name));
	PG_RETURN_VOID();
}

Datum
namecheck_drop_rules(PG_FUNCTION_ARGS)
{
	nc_require_arguments(fcinfo, 0, 0, "namespace");
	nc_warn_if_unwatched(nc_begin_configuring(PG_GETARG_TEXT_PP(0)));
	nc_rules_drop(PG_GETARG_TEXT_PP(0));
	PG_RETURN_VOID();
}

/* Writes an option's row, with no checks.  A NULL value deletes the row. */
void
nc_option_store(const text *ns, const char *option, const char *value)
{
	NcParameter row[] = {
		{PointerGetDatum(ns), TEXTOID},
		{CStringGetTextDatum(option), TEXTOID},
		{CStringGetTextDatum(value != NULL ? value : ""), TEXTOID}};

	write_setting(NC_OPTIONS, value != NULL ? SET_OPTION : RESET_OPTION, row,
				  lengthof(row));
}

/* Like nc_option_require(), but for an option that a user is about to set. */
NcOptions
nc_option_validate(const char *option, const char *value)
{
	NcOptions parsed = nc_option_require(option, value);
	const char *missing =
		nc_missing_role(list_concat_copy(parsed.owners, parsed.moderators));

	if (parsed.is_copy)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("option \"%s\" is the extension's own", option),
				 errhint("namecheck_watch() sets it on a cluster's workers.")));
	if (strcmp(option, NC_PRESET_OPTION) == 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("a preset cannot be set as an option"),
			 errhint(
				 "Pass it to namecheck_apply(), as in '{\"preset\": \"handle\"}'.")));
	if (missing != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_OBJECT),
			 errmsg("role \"%s\" does not exist", missing),
			 errhint(
				 "Create it first, or check its spelling. In a list with commas between, a name with capitals needs double quotes.")));
	return parsed;
}

/*
 * Locks writers out of the caller's tables, so that their triggers can change.
 * Another role's table is not locked: the caller has no right to stall its
 * writers, and a write in progress there counts as earlier than the option.
 */
static void
lock_tables(const NcNamespace *ns)
{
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
 * Updates the triggers of the caller's tables after an option has changed.
 * Another role's triggers are left alone, and must already suffice.
 */
static void
follow_options(const NameData *name, bool turning_on)
{
	NcNamespace *ns = nc_namespace_latest(name);
	ListCell *cell;

	nc_cache_pin();
	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		if (turning_on)
			nc_require_fit_for_options(ns, source);
		if (!nc_owns_table(source->definition.table))
		{
			if (turning_on)
				nc_require_triggers_suffice(&source->definition, ns);
		}
		else if (source->definition.unknown_argument == NULL)
			nc_watch_install(&source->definition, ns);
	}
	nc_cache_unpin();
	nc_keys_changed_hook(name);
}

/* True for the options that can need other triggers on a watched table. */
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
set_owners(const text *given, const NameData *name, List *roles)
{
	NcNamespace *ns = nc_namespace_latest(name);

	if (superuser() && roles != NIL && !list_member_oid(roles, GetUserId()) &&
		ns->sources == NIL && ns->left_out == NIL)
		nc_record_owner(name, linitial_oid(roles), InvalidOid, false);

	ns = nc_begin_configuring(given);
	if (nc_ownership_is_recorded(&ns->settings->ownership))
		nc_ownership_set_owners(name, roles);
	else
	{
		nc_option_store(given, NC_OWNERS_OPTION,
						roles != NIL ? nc_spell_roles(roles) : NULL);
		nc_record_owner(name, GetUserId(), InvalidOid, false);
	}
}

/* Sets "owner", which hands the namespace over to another role. */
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

static void
set_moderators(const NameData *name, const text *ns, List *roles)
{
	nc_table_require(NC_NAMESPACES);
	nc_warn_if_unwatched(nc_begin_configuring(ns));
	nc_ownership_set_moderators(name, roles);
}

/* Sets one of the options that are rows of namecheck_option. */
static void
set_policy_option(const text *given, const NameData *name, const char *option,
				  const char *value, const NcOptions *parsed)
{
	const NcNamespace *ns = nc_begin_configuring(given);

	nc_warn_if_unwatched(ns);
	if (affects_writers(option))
		lock_tables(ns);
	nc_option_store(given, option, value);
	if (affects_writers(option))
		follow_options(name, parsed->exclusive || parsed->cooldown != NULL ||
								 parsed->lookalikes);
	nc_patterns_warn_of_slashes(parsed->patterns);
}

/* Sets an option, or resets it if "value" is NULL, if the caller may. */
void
nc_option_set(const text *ns, const char *option, const char *value)
{
	NameData name = nc_namespace_name(ns);
	NcOptions parsed = nc_option_validate(option, value);

	if (strcmp(option, NC_OWNER_OPTION) == 0)
		set_owner(ns, nc_find_roles(parsed.owners));
	else if (strcmp(option, NC_OWNERS_OPTION) == 0)
		set_owners(ns, &name, nc_find_roles(parsed.owners));
	else if (strcmp(option, NC_MODERATORS_OPTION) == 0)
		set_moderators(&name, ns, nc_find_roles(parsed.moderators));
	else
		set_policy_option(ns, &name, option, value, &parsed);
}

Datum
namecheck_set_option(PG_FUNCTION_ARGS)
{
	nc_require_arguments(fcinfo, 0, 0, "option");
	nc_require_arguments(fcinfo, 2, 2, "namespace");
	nc_option_set(PG_GETARG_TEXT_PP(2), text_to_cstring(PG_GETARG_TEXT_PP(0)),
				  PG_ARGISNULL(1) ? NULL :
									text_to_cstring(PG_GETARG_TEXT_PP(1)));
	PG_RETURN_VOID();
}
