/*
 * suggest.c
 *		username_suggest(): free names that are close to a given one.
 *
 * core/suggest.c generates the names, and calls back here to test them against
 * the database.  Being available is not enough: a suggestion must not be a way
 * around a reservation, nor differ from a name in use only in its separators.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "utils/formatting.h"

#include "check/check.h"
#include "core/unicode.h"

/* Try at most 64 combinations of separators; later positions share one. */
#define MAX_VARIANTS 64

#define MAX_SUGGESTIONS 100

PG_FUNCTION_INFO_V1(username_suggest);
PG_FUNCTION_INFO_V1(username_suggest_bigint);

/* The argument of the callbacks that core/suggest.c is given. */
typedef struct Vetting
{
	NcNamespace *ns;
	NcQuestion question; /* with no name */
	const NcSpelling *spelling;
} Vetting;

/* Checks a name as the caller would, without counting it in the statistics. */
static NcVerdict
ask(const Vetting *vetting, const char *name)
{
	NcQuestion question = vetting->question;

	CHECK_FOR_INTERRUPTS();
	question.name = nc_name_of_string(name);
	question.uncounted = true;
	return nc_check(&question);
}

/* True if a name is reserved or blocked, as opposed to being in use. */
static bool
is_forbidden(const Vetting *vetting, const char *name)
{
	NcReason reason = ask(vetting, name).reason;

	/* A short name never reaches the lists, but "me" would pass as "me42". */
	if (reason == NC_TOO_SHORT)
		return nc_is_listed(vetting->ns, nc_name_of_string(name));
	return reason == NC_RESERVED || reason == NC_BLOCKED;
}

static bool
is_in_use(const Vetting *vetting, const char *name)
{
	NcReason reason = ask(vetting, name).reason;

	return reason == NC_TAKEN || reason == NC_HELD || reason == NC_TOO_SIMILAR;
}

static char *
join(const List *parts)
{
	StringInfoData joined;
	ListCell *cell;

	initStringInfo(&joined);
	foreach(cell, parts)
		appendStringInfoString(&joined, lfirst(cell));
	return joined.data;
}

/*
 * True if a stem is reserved or blocked, even without its number or separators.
 * Suggesting "hey_support" or "support1_42" would evade a reservation.
 */
static bool
is_forbidden_stem(void *arg, const char *stem)
{
	const Vetting *vetting = arg;
	const char *bare = nc_without_number(vetting->spelling, stem);
	const char *joined =
		join(nc_list_of_vector(nc_split_parts(vetting->spelling, bare)));

	return is_forbidden(vetting, stem) ||
		   (strcmp(bare, stem) != 0 && is_forbidden(vetting, bare)) ||
		   (strcmp(joined, bare) != 0 && is_forbidden(vetting, joined));
}

/*
 * True if a name is in use that consists of these parts, with any separator or
 * none between them.  A variant's number has one digit for each gap.
 */
static bool
is_variant_in_use(const Vetting *vetting, const List *parts)
{
	List *joints = lcons("", nc_list_of_vector(vetting->spelling->separators));
	int choices = list_length(joints);
	int variants = 1;
	StringInfoData name;

	for (int i = 1; i < list_length(parts) &&
					(i == 1 || variants * choices <= MAX_VARIANTS);
		 i++)
		variants *= choices;

	initStringInfo(&name);
	for (int variant = 0; variant < variants; variant++)
	{
		int place = 1;

		resetStringInfo(&name);
		appendStringInfoString(&name, linitial(parts));
		for (int i = 1; i < list_length(parts); i++)
		{
			appendStringInfo(
				&name, "%s%s",
				(char *) list_nth(joints, variant / place % choices),
				(char *) list_nth(parts, i));
			if (place * choices < variants)
				place *= choices;
		}
		if (is_in_use(vetting, name.data))
			return true;
	}
	return false;
}

/*
 * True if adding one separator gives a name in use, as "john.smith" for
 * "johnsmith".
 */
static bool
is_in_use_when_split(const Vetting *vetting, const char *joined)
{
	NcName rest = nc_name_of_string(joined);
	NcCharacter character;

	while (nc_next_character(&rest, &character) && rest.length > 0)
	{
		if (is_variant_in_use(vetting,
							  list_make2(pnstrdup(joined, rest.bytes - joined),
										 pstrdup(rest.bytes))))
			return true;
	}
	return false;
}

/*
 * True if a name is available, and no name in use differs from it only in its
 * separators.  Where a word or a number was added to the stem, separators are
 * varied only at the places where the name splits into parts.
 */
static bool
is_worth_offering(void *arg, const char *stem, const char *name)
{
	const Vetting *vetting = arg;
	const char *joined_stem;
	List *parts;

	if (ask(vetting, name).reason != NC_AVAILABLE)
		return false;
	if (stem[0] == '\0')
		return true;
	parts = nc_list_of_vector(nc_split_parts(vetting->spelling, name));
	if (is_variant_in_use(vetting, parts))
		return false;
	joined_stem =
		join(nc_list_of_vector(nc_split_parts(vetting->spelling, stem)));
	return strcmp(join(parts), joined_stem) != 0 ||
		   !is_in_use_when_split(vetting, joined_stem);
}

static bool
is_named_for_email(const NcSource *source)
{
	char *name =
		get_attname(source->definition.table, source->column.attnum, true);

	if (name == NULL)
		return false;
	name = asc_tolower(name, strlen(name));
	return strstr(name, "email") != NULL || strstr(name, "e_mail") != NULL ||
		   strcmp(name, "mail") == 0;
}

/*
 * True if the namespace is for e-mail addresses, judging by a column's name or
 * by whether the rules accept this address.
 */
static bool
is_for_addresses(void *arg, const char *name, bool is_address)
{
	const Vetting *vetting = arg;
	const NcRules *rules = vetting->ns->settings->rules;
	NcVerdict verdict;
	ListCell *cell;

	if (rules != NULL && nc_rules_classify(rules, '@') == NC_FOREIGN)
		return false;
	foreach(cell, vetting->ns->sources)
	{
		if (is_named_for_email(lfirst(cell)))
			return true;
	}
	if (!is_address)
		return false;
	verdict = ask(vetting, name);
	return verdict.reason == NC_AVAILABLE || verdict.layer != NC_BY_RULES;
}

/* Uses the session's random(), so that setseed() makes suggestions repeat. */
static int
random_below(int limit)
{
	return (int) (DatumGetFloat8(DirectFunctionCall1(drandom, 0)) * limit);
}

/* Puts up to "count" suggestions in the function's result. */
static void
suggest(NcNamespace *ns, NcQuestion question, NcName typed, int count,
		ReturnSetInfo *result)
{
	NcSpelling spelling = {ns->settings->rules};
	Vetting vetting = {ns, question, &spelling};
	NcVetter vetter = {&vetting, random_below, is_for_addresses,
					   is_forbidden_stem, is_worth_offering};
	NcVector names = nc_suggest(&spelling, &vetter, typed,
								nc_namespace_max_length(ns), count);

	for (int i = 0; i < names.length; i++)
	{
		Datum value = CStringGetTextDatum(names.items[i]);
		bool isnull = false;

		tuplestore_putvalues(result->setResult, result->setDesc, &value,
							 &isnull);
	}
}

/* Does the work of both SQL functions, which differ in the count's type. */
static Datum
return_suggestions(FunctionCallInfo fcinfo, int64 count)
{
	NcQuestion question = {.ns = NC_GETARG_TEXT(2),
						   .scope = PG_GETARG_DATUM(3)};
	NcNamespace *ns = nc_namespace_for_check(question.ns);

	if (count < 0 || count > MAX_SUGGESTIONS)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot make %lld suggestions", (long long) count),
				 errhint("Ask for between 0 and %d.", MAX_SUGGESTIONS)));
	nc_namespace_require_sources(ns);
	nc_row_security_apply(ns->policies, NULL,
						  nc_scope_argument(ns, question.scope));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	nc_cache_pin();
	suggest(ns, question, NC_GETARG_NAME(0), (int) count,
			(ReturnSetInfo *) fcinfo->resultinfo);
	nc_cache_unpin();
	return (Datum) 0;
}

Datum
username_suggest(PG_FUNCTION_ARGS)
{
	return return_suggestions(fcinfo, PG_GETARG_INT32(1));
}

/*
 * Also needs the right to run the function with an integer count, since a DBA
 * may have revoked that before this one existed.
 */
Datum
username_suggest_bigint(PG_FUNCTION_ARGS)
{
	const char *name = "username_suggest";
	Oid types[] = {TEXTOID, INT4OID, TEXTOID, JSONBOID};
	Oid original = GetSysCacheOid3(
		PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
		PointerGetDatum(buildoidvector(types, lengthof(types))),
		ObjectIdGetDatum(get_func_namespace(fcinfo->flinfo->fn_oid)));

	if (!DatumGetBool(DirectFunctionCall2(has_function_privilege_id,
										  ObjectIdGetDatum(original),
										  CStringGetTextDatum("EXECUTE"))))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, name);
	return return_suggestions(fcinfo, PG_GETARG_INT64(1));
}
