/*
 * options.c
 *		Parsing, loading and setting a namespace's options.
 *
 * An option is a row of namecheck_option, with its value as text.  The
 * exceptions are "owner", "owners" and "moderators", which ownership.c stores
 * as OIDs.  Here an option is identified by its number, such as
 * NC_SET_COOLDOWN.
 *
 * The table also has two rows that are not options: one records the preset that
 * namecheck_apply() used, and one marks a policy as a Citus worker's copy.
 */
#include "postgres.h"

#include "utils/varlena.h"

#include "namespace/namespace.h"

#define SET_OPTION                                                             \
	"INSERT INTO %1$s VALUES ($1, $2, $3)"                                     \
	" ON CONFLICT (namespace, option) DO UPDATE SET value = $3"

#define RESET_OPTION "DELETE FROM %1$s WHERE namespace = $1 AND option = $2"

PG_FUNCTION_INFO_V1(namecheck_set_option);

/*
 * Calls a type's input function.  For invalid input, returns 0 and sets *why.
 * Input functions cannot report errors softly before PostgreSQL 16, so we catch
 * the error.  No subtransaction is needed, since the input functions that we
 * call acquire no resources.
 */
static Datum
try_input(PGFunction input, const char *value, const char **why)
{
	MemoryContext caller = CurrentMemoryContext;
	volatile Datum result = 0;

	PG_TRY();
	{
		result = DirectFunctionCall3(input, CStringGetDatum(value),
									 ObjectIdGetDatum(InvalidOid),
									 Int32GetDatum(-1));
	}
	PG_CATCH();
	{
		ErrorData *error;

		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		*why = error->detail != NULL ? error->detail : error->message;
	}
	PG_END_TRY();
	return result;
}

/* Parses the option "cooldown".  Returns NULL if the value is invalid. */
static Interval *
parse_cooldown(const char *value)
{
	Interval limit = {.month = NC_MAX_COOLDOWN_YEARS * MONTHS_PER_YEAR};
	const char *ignored;
	Interval *interval =
		DatumGetIntervalP(try_input(interval_in, value, &ignored));

	if (interval == NULL || nc_lacks_unit(value) ||
		!nc_interval_is_within(interval, &limit))
		return NULL;
	return interval;
}

/*
 * Splits a comma-separated list of role names.  False if it is invalid or
 * empty.
 */
static bool
parse_roles(const char *value, List **names)
{
	return SplitIdentifierString(pstrdup(value), ',', names) && *names != NIL;
}

/*
 * Parses an option's value into its field of *options.  If the value is
 * invalid, returns false, and may set *why to an explanation.
 */
static bool
parse_value(NcOptions *options, int option, const char *value, const char **why)
{
	Datum json;

	switch (option)
	{
		case NC_SET_OWNER:
			return parse_roles(value, &options->owners) &&
				   list_length(options->owners) == 1;
		case NC_SET_OWNERS:
			return parse_roles(value, &options->owners);
		case NC_SET_MODERATORS:
			return parse_roles(value, &options->moderators);
		case NC_SET_EXCLUSIVE:
			options->exclusive_is_set = true;
			return nc_parse_boolean(value, &options->exclusive);
		case NC_SET_COOLDOWN:
			options->cooldown = parse_cooldown(value);
			return options->cooldown != NULL;
		case NC_SET_COOLDOWN_LIMIT:
			return nc_parse_cooldown_limit(value, &options->cooldown_limit);
		case NC_SET_LOOKALIKES:
			return nc_parse_boolean(value, &options->lookalikes);
		case NC_SET_LANGUAGES:
			*why = nc_languages_parse(nc_name_of_string(value),
									  &options->languages);
			return *why == NULL;
		case NC_SET_MIXED_SCRIPTS:
			return nc_parse_boolean(value, &options->mixed_scripts);
		case NC_SET_PATTERN:
			return nc_parse_pattern(value, &options->patterns, why);
		case NC_SET_PATTERNS:
			json = try_input(jsonb_in, value, why);
			return json != 0 && nc_parse_patterns(DatumGetJsonbP(json),
												  &options->patterns, why);
		default:
			elog(ERROR, "unrecognized option number: %d", option);
	}
}

/* Returns the number of the option with this name, or -1. */
int
nc_option_number(const char *name)
{
	for (int i = NC_RULE_SETTINGS; i < NC_SETTINGS; i++)
	{
		if (strcmp(name, nc_setting(i)->name) == 0)
			return i;
	}
	return -1;
}

/* Returns the error for an unknown option, with a hint that lists them all. */
static const NcErrorText *
unknown_option(const char *name)
{
	const char *names = nc_setting(NC_RULE_SETTINGS)->name;

	for (int i = NC_RULE_SETTINGS + 1; i < NC_SETTINGS; i++)
		names = psprintf("%s, %s", names, nc_setting(i)->name);
	return nc_error_text(ERRCODE_INVALID_PARAMETER_VALUE,
						 psprintf("unknown option \"%s\"", name),
						 psprintf("The options are: %s.", names));
}

/*
 * Parses a row of namecheck_option into *options.  If "value" is NULL, only
 * checks the option's name.  Returns an error, or NULL on success.
 */
static const NcErrorText *
parse_row(NcOptions *options, const char *name, const char *value)
{
	int option = nc_option_number(name);
	const char *cause;
	const char *why = NULL;

	if (strcmp(name, NC_COPIED_OPTION) == 0)
	{
		options->is_copy = true;
		return NULL;
	}
	if (option < 0)
		return strcmp(name, NC_PRESET_OPTION) == 0 ? NULL :
													 unknown_option(name);
	if (value == NULL)
		return NULL;

	cause = nc_option_too_long(option, value);
	if (cause == NULL && parse_value(options, option, value, &why))
		return NULL;
	return nc_error_text(ERRCODE_INVALID_PARAMETER_VALUE,
						 cause != NULL ? cause :
										 nc_option_invalid(option, value, why),
						 nc_setting(option)->hint);
}

/* Parses a single option.  Raises an error if its name or value is invalid. */
NcOptions
nc_option_parse(const char *name, const char *value)
{
	NcOptions parsed = {0};
	const NcErrorText *problem = parse_row(&parsed, name, value);

	if (problem != NULL)
		nc_raise(*problem);
	return parsed;
}

/*
 * Reads a namespace's options.  Returns NULL on success, or an error if some
 * option cannot be parsed, as when a newer library has set it.
 */
const NcErrorText *
nc_options_load(NcOptions *options, Oid table, const char *ns)
{
	NcTableScan scan = nc_table_scan_begin(table, "pkey", NULL, ns, NULL);
	const NcErrorText *problem = NULL;

	options->cooldown_limit = NC_DEFAULT_COOLDOWN_LIMIT;
	while (nc_table_scan_next(&scan))
	{
		const NcErrorText *found = parse_row(
			options, nc_row_text(scan.table, scan.row, NC_OPTION_COLUMN),
			nc_row_text(scan.table, scan.row, NC_VALUE_COLUMN));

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

/*
 * Like nc_option_parse(), with the further checks for a value that a user is
 * setting: any roles in the value must exist, and "name" must not be that of
 * the preset's row or of the row that marks a Citus copy.
 */
NcOptions
nc_option_validate(const char *name, const char *value)
{
	NcOptions parsed = nc_option_parse(name, value);
	const char *missing =
		nc_missing_role(list_concat_copy(parsed.owners, parsed.moderators));

	if (parsed.is_copy)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("option \"%s\" is the extension's own", name),
				 errhint("namecheck_watch() sets it on a cluster's workers.")));
	if (strcmp(name, NC_PRESET_OPTION) == 0)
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
 * Writes a row of namecheck_option, with no checks.  A NULL value deletes it.
 */
void
nc_option_store(const NameData *ns, const char *name, const char *value)
{
	NcParameter row[] = {
		{CStringGetTextDatum(name), TEXTOID},
		{CStringGetTextDatum(value != NULL ? value : ""), TEXTOID}};

	nc_settings_write(NC_OPTIONS, ns, value != NULL ? SET_OPTION : RESET_OPTION,
					  row, lengthof(row));
}

/*
 * Sets the option "owners".  A superuser who lists only other roles for a
 * namespace with no tables is setting it up for them, so the first of those
 * roles becomes its owner.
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
		/*
		 * With no recorded owner, as under an older catalog, there is no row
		 * for the OIDs.  Store the role names in namecheck_option instead.
		 */
		nc_option_store(name, NC_OWNERS_OPTION,
						roles != NIL ? nc_spell_roles(roles) : NULL);
		nc_record_owner(name, GetUserId(), InvalidOid, false);
	}
}

/*
 * Sets an option, or resets it if "value" is NULL.  Raises an error unless the
 * caller owns the namespace.
 */
void
nc_option_set(const text *given, const char *name, const char *value)
{
	NameData ns = nc_namespace_name(given);
	NcOptions parsed = nc_option_validate(name, value);

	switch (nc_option_number(name))
	{
		case NC_SET_OWNER:
			nc_table_require(NC_NAMESPACES);
			if (value == NULL)
				ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
								errmsg("a namespace must have an owner"),
								errhint("Name the role that is to own it.")));
			nc_hand_over(nc_begin_configuring(given),
						 get_role_oid(linitial(parsed.owners), false));
			break;
		case NC_SET_OWNERS:
			set_owners(given, &ns, nc_find_roles(parsed.owners));
			break;
		case NC_SET_MODERATORS:
			nc_table_require(NC_NAMESPACES);
			nc_warn_if_unwatched(nc_begin_configuring(given));
			nc_ownership_set_moderators(&ns, nc_find_roles(parsed.moderators));
			break;

		/* These options can need other triggers on the watched tables. */
		case NC_SET_EXCLUSIVE:
		case NC_SET_COOLDOWN:
		case NC_SET_LOOKALIKES:
			nc_warn_if_unwatched(nc_begin_configuring(given));
			nc_lock_watched_tables(&ns);
			nc_option_store(&ns, name, value);
			nc_watches_follow_options(&ns, parsed.exclusive ||
											   parsed.cooldown != NULL ||
											   parsed.lookalikes);
			break;
		default:
			nc_warn_if_unwatched(nc_begin_configuring(given));
			nc_option_store(&ns, name, value);
			nc_patterns_warn_of_slashes(parsed.patterns);
	}
}

Datum
namecheck_set_option(PG_FUNCTION_ARGS)
{
	nc_require_arguments(fcinfo, 0, 0, "option");
	nc_require_arguments(fcinfo, 2, 2, "namespace");
	PreventCommandIfReadOnly("namecheck_set_option()");
	nc_option_set(PG_GETARG_TEXT_PP(2), text_to_cstring(PG_GETARG_TEXT_PP(0)),
				  PG_ARGISNULL(1) ? NULL :
									text_to_cstring(PG_GETARG_TEXT_PP(1)));
	PG_RETURN_VOID();
}
