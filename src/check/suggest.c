/*
 * suggest.c
 *		username_suggest(): free names that are close to a given one.
 *
 * core/suggest.c makes up the suggestions, and calls back here for whatever
 * needs the database.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/formatting.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(username_suggest);
PG_FUNCTION_INFO_V1(username_suggest_bigint);

/* The argument that the core passes to our callbacks. */
typedef struct Callbacks
{
	NcNamespace *ns;
	NcQuestion question; /* "name" is not set */
} Callbacks;

/* Callback: checks a suggestion just as username_check() would. */
static NcVerdict
check(void *arg, NcName name)
{
	NcQuestion question = ((Callbacks *) arg)->question;

	question.name = name;
	return nc_check(&question);
}

static bool
is_listed(void *arg, NcName name)
{
	return nc_is_listed(((Callbacks *) arg)->ns, name);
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

/* True if a watched column's name suggests that it stores e-mail addresses. */
bool
nc_namespace_has_addresses(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		if (is_named_for_email(lfirst(cell)))
			return true;
	}
	return false;
}

static bool
has_addresses(void *arg)
{
	return nc_namespace_has_addresses(((Callbacks *) arg)->ns);
}

/* Uses the session's random(), so that setseed() makes suggestions repeat. */
static int
random_below(void *arg, int limit)
{
	return (int) (DatumGetFloat8(DirectFunctionCall1(drandom, 0)) * limit);
}

/* Puts up to "count" suggestions in the function's result. */
static void
suggest(NcNamespace *ns, NcQuestion question, NcName typed, int count,
		ReturnSetInfo *result)
{
	NcSuggestFor site = {ns->settings->rules, nc_namespace_max_length(ns),
						 nc_language_setting, &(Callbacks){ns, question},
						 random_below,		  check,
						 is_listed,			  has_addresses};
	NcVector names = nc_suggest(&site, typed, count);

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
						   .scope = PG_GETARG_DATUM(3),
						   .uncounted = true};
	NcNamespace *ns = nc_namespace_for_check(question.ns);

	nc_require_suggestion_count(count);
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

Datum
username_suggest_bigint(PG_FUNCTION_ARGS)
{
	nc_require_original(fcinfo, "username_suggest",
						(Oid[]){TEXTOID, INT4OID, TEXTOID, JSONBOID});
	return return_suggestions(fcinfo, PG_GETARG_INT64(1));
}
