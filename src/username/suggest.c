/*
 * suggest.c
 *		username_suggest(): free names near one that is not.
 *
 * Candidates are the name rearranged, or with a small word or a number added.
 * The numbers are random, so that two people are seldom offered the same name,
 * and they grow longer as tries fail, so that a crowded name needs few more
 * tries than a rare one.  vetting.c says which of them may be offered.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "common/string.h"
#include "funcapi.h"
#include "lib/stringinfo.h"
#include "nodes/value.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "policy/privileges.h"
#include "policy/row_security.h"
#include "policy/scope.h"
#include "text/unicode.h"
#include "username/arguments.h"
#include "username/normalize.h"
#include "username/vetting.h"

#define MAX_SUGGESTIONS 100
#define MAX_TRIES(count) (60 + 6 * (count))
#define MAX_STEM_CHARACTERS 64
#define FAILURES_PER_DIGIT 3
#define MAX_DIGITS 9

PG_FUNCTION_INFO_V1(username_suggest);
PG_FUNCTION_INFO_V1(username_suggest_bigint);

/* Before and after the stem.  None says that the account is the true one. */
static const char *const affixes[][2] = {
	{"its ", ""},  {"", " here"}, {"hey ", ""},	  {"", " online"},
	{"just ", ""}, {"", " now"},  {"hello ", ""}, {"", " again"},
};

/* Slang and hate symbols, which nobody should be handed. */
static const char *const loaded_numbers[] = {"14", "18",  "69",
											 "88", "420", "666"};

typedef struct Suggester
{
	NcVetting vetting;
	NcSpelling spelling;
	int min_length;
	int max_length;
	const char *stem; /* the name, respelled; empty if nothing is to be built */
	List *worded;	  /* the candidates with no number added, best first */
	int failures;	  /* candidates that were of no use */
	List *tried;	  /* of String */
} Suggester;

/* By random(), so that setseed() makes it repeatable. */
static int
random_below(int limit)
{
	return (int) (DatumGetFloat8(DirectFunctionCall1(drandom, 0)) * limit);
}

static int
length_of(const char *name)
{
	return nc_count_characters(nc_name_of_string(name));
}

/* A word that is cut short would look like a mistake. */
static void
add_worded(Suggester *suggester, const char *name)
{
	char *respelled = nc_respell(&suggester->spelling, name);
	int spaces = suggester->spelling.separators == NIL && strchr(name, ' ');

	if (length_of(respelled) == length_of(name) - spaces &&
		length_of(respelled) <= suggester->max_length)
		suggester->worded = lappend(suggester->worded, respelled);
}

/* From john.smith: johnsmith, john_smith, smith.john, j.smith. */
static void
add_rearrangements(Suggester *suggester, const char *name)
{
	const char *separator = suggester->spelling.separator;
	const char *split = separator[0] != '\0' ? strstr(name, separator) : NULL;
	NcName rest = nc_name_of_string(name);
	NcCharacter initial;
	const char *first;
	const char *last;
	ListCell *cell;

	if (split == NULL || !nc_next_character(&rest, &initial))
		return;

	first = pnstrdup(name, split - name);
	last = split + strlen(separator);
	add_worded(suggester, psprintf("%s%s", first, last));
	foreach(cell, suggester->spelling.separators)
		add_worded(suggester,
				   psprintf("%s%s%s", first, (char *) lfirst(cell), last));
	add_worded(suggester, psprintf("%s %s", last, first));
	add_worded(suggester,
			   psprintf("%s %s", pnstrdup(name, initial.text.length), last));
}

static void
add_affixes(Suggester *suggester)
{
	int start = random_below(lengthof(affixes));

	for (int i = 0; i < (int) lengthof(affixes); i++)
	{
		const char *const *affix = affixes[(start + i) % lengthof(affixes)];

		add_worded(suggester,
				   psprintf("%s%s%s", affix[0], suggester->stem, affix[1]));
	}
}

/* Chooses the stem, and the candidates that need no number. */
static void
prepare(Suggester *suggester, NcName typed)
{
	const NcRules *rules = suggester->vetting.ns->settings->rules;
	char *at_sign;
	char *name;

	typed.length = pg_mbcliplen(typed.bytes, typed.length, NC_MAX_NFC_BYTES);
	suggester->tried =
		list_make1(makeString(pnstrdup(typed.bytes, typed.length)));
	typed = nc_normalize(rules, typed);
	name = pnstrdup(typed.bytes, typed.length);
	at_sign = name[0] != '@' ? strchr(name, '@') : NULL;

	/* Any address but the one that was typed is somebody else's. */
	if (nc_is_for_addresses(&suggester->vetting, name, at_sign != NULL))
	{
		if (at_sign != NULL && at_sign[1] != '\0')
			suggester->worded = list_make1(name);
		return;
	}

	/* People type their e-mail address into this field. */
	if (at_sign != NULL)
		*at_sign = '\0';

	suggester->spelling = nc_spelling_for(rules, nc_name_of_string(name));
	name =
		nc_shorten(&suggester->spelling, nc_respell(&suggester->spelling, name),
				   Min(suggester->max_length, MAX_STEM_CHARACTERS));
	if (name[0] == '\0' || nc_is_forbidden_stem(&suggester->vetting, name))
		return;

	suggester->stem = name;
	add_worded(suggester, name);
	add_rearrangements(suggester, name);
	if (pg_is_ascii(name))
		add_affixes(suggester);
}

static bool
is_loaded(const char *number)
{
	for (int i = 0; i < (int) lengthof(loaded_numbers); i++)
	{
		if (strcmp(number, loaded_numbers[i]) == 0)
			return true;
	}
	return strstr(number, "1488") != NULL;
}

static char *
random_number(List *digits, int length)
{
	StringInfoData number;

	initStringInfo(&number);
	for (int i = 0; i < length && digits != NIL; i++)
	{
		/* No leading zero. */
		int lowest = i == 0 && list_length(digits) > 1;

		appendStringInfoString(
			&number,
			list_nth(digits,
					 lowest + random_below(list_length(digits) - lowest)));
	}
	return is_loaded(number.data) ? NULL : number.data;
}

static bool
ends_in_digit(const char *name)
{
	NcName rest = nc_name_of_string(name);
	NcCharacter last = {0};

	while (rest.length > 0)
		nc_next_character(&rest, &last);
	return nc_code_digit_value(last.code) >= 0;
}

/*
 * Adds a random number.  The stem gives way to it, never the other way round,
 * and a separator keeps it apart from a number of the name's own.
 */
static const char *
with_number(const Suggester *suggester, bool apart)
{
	const NcSpelling *spelling = &suggester->spelling;
	int stem_length = length_of(suggester->stem);
	int digits = Min(2 + suggester->failures / FAILURES_PER_DIGIT, MAX_DIGITS);
	const char *separator;
	const char *number;
	const char *stem;
	int room;

	digits = Max(digits, suggester->min_length - stem_length);
	digits = Min(digits, suggester->max_length - 1);
	number = random_number(spelling->digits, digits);
	if (number == NULL)
		return NULL;

	room = suggester->max_length - digits;
	apart =
		ends_in_digit(suggester->stem) ? room > 1 : apart && stem_length < room;
	separator = apart ? spelling->separator : "";
	stem = nc_shorten(spelling, suggester->stem, room - length_of(separator));
	if (strcmp(stem, suggester->stem) != 0 &&
		nc_is_forbidden_stem(&suggester->vetting, stem))
		return NULL;
	return psprintf("%s%s%s", stem, separator, number);
}

static bool
is_new(Suggester *suggester, const char *name)
{
	int before = list_length(suggester->tried);

	suggester->tried =
		list_append_unique(suggester->tried, makeString(pstrdup(name)));
	return list_length(suggester->tried) > before;
}

/* Words and numbers take turns, unless the numbers would be mere letters. */
static const char *
next_candidate(Suggester *suggester, int attempt)
{
	const char *name;

	while (suggester->worded != NIL &&
		   (attempt % 2 == 0 || suggester->spelling.zero == 0))
	{
		name = linitial(suggester->worded);
		suggester->worded = list_delete_first(suggester->worded);
		if (is_new(suggester, name))
			return name;
	}

	if (suggester->stem[0] == '\0')
		return NULL;
	name = with_number(suggester, attempt % 4 == 3);
	return name != NULL && is_new(suggester, name) ? name : NULL;
}

static void
suggest(Suggester *suggester, int count, ReturnSetInfo *result)
{
	int found = 0;

	for (int attempt = 0; attempt < MAX_TRIES(count) && found < count;
		 attempt++)
	{
		const char *name = next_candidate(suggester, attempt);
		bool isnull = false;
		Datum value;

		if (name == NULL ||
			!nc_is_worth_offering(&suggester->vetting, suggester->stem, name))
		{
			suggester->failures++;
			continue;
		}
		value = CStringGetTextDatum(name);
		tuplestore_putvalues(result->setResult, result->setDesc, &value,
							 &isnull);
		found++;
	}
}

/* Does the work of both SQL functions, which differ in the count's type. */
static Datum
return_suggestions(FunctionCallInfo fcinfo, int64 count)
{
	NcQuestion question = {.ns = NC_GETARG_TEXT(2),
						   .scope = PG_GETARG_DATUM(3)};
	NcNamespace *ns = nc_namespace_for_check(question.ns);
	Suggester suggester;

	if (count < 0 || count > MAX_SUGGESTIONS)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot make %lld suggestions", (long long) count),
				 errhint("Ask for between 0 and %d.", MAX_SUGGESTIONS)));
	nc_namespace_require_sources(ns);
	nc_row_security_apply(ns->policies, NULL,
						  nc_scope_argument(ns, question.scope));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	suggester = (Suggester){.vetting = {ns, question, &suggester.spelling},
							.spelling.separator = "",
							.min_length = ns->settings->rules != NULL ?
											  ns->settings->rules->min_length :
											  1,
							.max_length = nc_namespace_max_length(ns),
							.stem = ""};
	nc_cache_pin();
	prepare(&suggester, NC_GETARG_NAME(0));
	suggest(&suggester, (int) count, (ReturnSetInfo *) fcinfo->resultinfo);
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
