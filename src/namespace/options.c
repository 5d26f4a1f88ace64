/*
 * options.c
 *		A namespace's options, as namecheck_set_option() sets them.
 *
 * A value is stored as text, except that ownership.c stores "owner" and
 * "owners".
 */
#include "postgres.h"

#include "common/string.h"
#include "utils/varlena.h"

#include "namespace/namespace.h"

#define MAX_VALUE_BYTES 4096
#define MAX_COOLDOWN_YEARS 100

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
parse_exclusive(NcOptions *options, const char *value)
{
	options->exclusive_is_set = true;
	return parse_bool(value, &options->exclusive);
}

static bool
parse_lookalikes(NcOptions *options, const char *value)
{
	return parse_bool(value, &options->lookalikes);
}

/*
 * Is it longer than zero, and no longer than the limit?  Its parts may differ
 * in sign, as after a subtraction, but for months, whose length varies.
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

/* interval_in() has no way to fail softly before PostgreSQL 16. */
static bool
parse_cooldown(NcOptions *options, const char *value)
{
	MemoryContext caller = CurrentMemoryContext;
	Interval limit = {.month = MAX_COOLDOWN_YEARS * MONTHS_PER_YEAR};

	/* It would read a bare number as seconds, which nobody means here. */
	if (value[strspn(value, "0123456789.+ \t\r\n")] == '\0')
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

/* One that was read from a file ends in a line break, which no name has. */
static bool
parse_pattern(NcOptions *options, const char *value)
{
	char *source = pstrdup(value);

	pg_strip_crlf(source);
	options->pattern = nc_pattern_compile(source, &options->why_invalid);
	return options->pattern != NULL;
}

static const struct
{
	const char *name;
	bool (*parse)(NcOptions *options, const char *value);
	const char *hint; /* for a value that it refuses */
} known_options[] = {
	{NC_OWNER_OPTION, parse_owner,
	 "Give one role's name, in double quotes if it has capitals or spaces."},
	{NC_OWNERS_OPTION, parse_owners,
	 "Give role names with commas between, and double quotes around any that has capitals or spaces."},
	{NC_EXCLUSIVE_OPTION, parse_exclusive, "Give on or off."},
	{NC_COOLDOWN_OPTION, parse_cooldown,
	 "Give an interval with its unit, above zero and up to " CppAsString2(
		 MAX_COOLDOWN_YEARS) " years, such as '30 days', or null for none."},
	{NC_LOOKALIKES_OPTION, parse_lookalikes, "Give on or off."},
	{"pattern", parse_pattern,
	 "Give a regular expression that the whole name must match, such as '[a-z][a-z0-9]*', or null for none."},
};

static const NcErrorText *
bad_option(const char *cause, const char *cure)
{
	return nc_error_text(ERRCODE_INVALID_PARAMETER_VALUE, cause, cure);
}

/*
 * Sets one option from its text, or with a NULL value just checks its name.
 * Returns what is wrong, or NULL.
 */
const NcErrorText *
nc_option_parse(NcOptions *options, const char *option, const char *value)
{
	StringInfoData names;

	if (strcmp(option, NC_COPIED_OPTION) == 0)
	{
		options->is_copy = true;
		return NULL;
	}

	initStringInfo(&names);
	for (int i = 0; i < (int) lengthof(known_options); i++)
	{
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 known_options[i].name);
		if (strcmp(option, known_options[i].name) != 0)
			continue;
		if (value != NULL && strlen(value) > MAX_VALUE_BYTES)
			return bad_option(
				psprintf("the value of option \"%s\" has more than %d bytes",
						 option, MAX_VALUE_BYTES),
				known_options[i].hint);
		if (value != NULL && !known_options[i].parse(options, value))
			return bad_option(
				psprintf("invalid value for option \"%s\": \"%s\"%s", option,
						 value,
						 options->why_invalid ?
							 psprintf(" (%s)", options->why_invalid) :
							 ""),
				known_options[i].hint);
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
	const NcErrorText *problem = nc_option_parse(&parsed, option, value);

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
 * Reads a namespace's options.  Returns what is wrong with one, such as that a
 * newer library has set it, or NULL.
 */
const NcErrorText *
nc_options_load(NcOptions *options, Oid table, const char *ns)
{
	NcTableScan scan =
		nc_table_scan_begin(table, NC_OPTIONS_TABLE "_pkey", NULL, ns, NULL);
	const NcErrorText *problem = NULL;

	while (nc_table_scan_next(&scan))
	{
		const NcErrorText *found =
			nc_option_parse(options, read_text(&scan, NC_OPTION_COLUMN),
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

/* Returns the OIDs of the roles with these names, as far as they exist. */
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

/* Returns one of these names that is no role's, or NULL. */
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

/* Spells out the roles that still exist, as the option "owners" takes them. */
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
