/*
 * suggest.c
 *		username_suggest(): free names near one that is not.
 *
 * Candidates are the name rearranged, or with a small word or a number added.
 * The numbers are random, so that two people are seldom offered the same name,
 * and they grow longer as tries fail, so that a crowded name needs few more
 * tries than a rare one.
 */
#include "postgres.h"

#include <limits.h>

#include "common/string.h"
#include "funcapi.h"
#include "lib/stringinfo.h"
#include "nodes/value.h"
#include "utils/builtins.h"

#include "policy/lists.h"
#include "policy/privileges.h"
#include "policy/row_security.h"
#include "policy/scope.h"
#include "policy/verdict.h"
#include "username/arguments.h"
#include "username/normalize.h"
#include "username/spelling.h"

#define MAX_SUGGESTIONS 100
#define MAX_TRIES(count) (60 + 6 * (count))
#define MAX_STEM_CHARACTERS 64
#define FAILURES_PER_DIGIT 3
#define MAX_DIGITS 9

PG_FUNCTION_INFO_V1(username_suggest);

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
	NcSpelling spelling;
	int min_length;
	int max_length;
	const char *stem; /* the name, less any number at its end */
	List *worded;	  /* the candidates with no number, best first */
	int failures;
	List *tried;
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
	char *respelled = nc_respell(&suggester->spelling, name, INT_MAX);
	int spaces = suggester->spelling.separator[0] == '\0' && strchr(name, ' ');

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

/* Leaves the stem empty if there is nothing to go by. */
static Suggester
make_suggester(NcNamespace *ns, NcName typed)
{
	Suggester suggester = {.min_length = ns->settings->rules != NULL ?
											 ns->settings->rules->min_length :
											 1,
						   .max_length = nc_namespace_max_length(ns)};
	const char *at_sign;
	const char *base;
	NcName name;

	typed.length = pg_mbcliplen(typed.bytes, typed.length, NC_MAX_NFC_BYTES);
	suggester.tried =
		list_make1(makeString(pnstrdup(typed.bytes, typed.length)));

	/* People type their e-mail address into this field. */
	name = nc_normalize(ns->settings->rules, typed);
	at_sign = memchr(name.bytes, '@', name.length);
	if (at_sign != NULL && at_sign > name.bytes)
		name.length = (int) (at_sign - name.bytes);

	suggester.spelling = nc_spelling_for(ns->settings->rules, name);
	base = nc_respell(&suggester.spelling, pnstrdup(name.bytes, name.length),
					  Min(suggester.max_length, MAX_STEM_CHARACTERS));
	suggester.stem = nc_without_number(&suggester.spelling, base);
	add_worded(&suggester, base);

	/* "hey_support" would only be a way round the reservation. */
	if (nc_is_listed(ns, nc_name_of_string(suggester.stem)))
		return suggester;

	add_rearrangements(&suggester, suggester.stem);
	if (pg_is_ascii(suggester.stem))
		add_affixes(&suggester);
	return suggester;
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

/* The stem gives way to the number, never the other way round. */
static const char *
with_number(const Suggester *suggester, bool apart)
{
	int stem_length = length_of(suggester->stem);
	int digits = Min(2 + suggester->failures / FAILURES_PER_DIGIT, MAX_DIGITS);
	const char *number;

	digits = Max(digits, suggester->min_length - stem_length);
	digits = Min(digits, suggester->max_length - 1);
	number = random_number(suggester->spelling.digits, digits);
	if (number == NULL)
		return NULL;

	apart = apart && stem_length + 1 + digits <= suggester->max_length;
	return psprintf("%s%s%s",
					nc_respell(&suggester->spelling, suggester->stem,
							   suggester->max_length - digits),
					apart ? suggester->spelling.separator : "", number);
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
		   (attempt % 2 == 0 || !suggester->spelling.has_numbers))
	{
		name = linitial(suggester->worded);
		suggester->worded = list_delete_first(suggester->worded);
		if (is_new(suggester, name))
			return name;
	}

	name = with_number(suggester, attempt % 4 == 3);
	return name != NULL && is_new(suggester, name) ? name : NULL;
}

static void
suggest(Suggester *suggester, NcQuestion question, int count,
		ReturnSetInfo *result)
{
	int found = 0;

	for (int attempt = 0; attempt < MAX_TRIES(count) && found < count;
		 attempt++)
	{
		const char *name = next_candidate(suggester, attempt);
		bool isnull = false;
		Datum value;

		CHECK_FOR_INTERRUPTS();
		if (name != NULL)
			question.name = nc_name_of_string(name);
		if (name == NULL || nc_check(&question).reason != NC_AVAILABLE)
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

Datum
username_suggest(PG_FUNCTION_ARGS)
{
	int count = PG_GETARG_INT32(1);
	NcQuestion question = {.ns = NC_GETARG_TEXT(2),
						   .scope = PG_GETARG_DATUM(3)};
	NcNamespace *ns = nc_namespace_for_check(question.ns);
	Suggester suggester;

	if (count < 0 || count > MAX_SUGGESTIONS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot make %d suggestions", count),
						errhint("Ask for between 0 and %d.", MAX_SUGGESTIONS)));
	if (ns->problem != NULL)
		nc_raise(*ns->problem);
	if (ns->sources == NIL)
		nc_raise(nc_explain_empty_namespace(NameStr(ns->name)));
	nc_row_security_apply(ns->policies, NULL,
						  nc_scope_argument(ns, question.scope));

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	suggester = make_suggester(ns, NC_GETARG_NAME(0));
	nc_cache_pin();
	if (suggester.stem[0] != '\0')
		suggest(&suggester, question, count,
				(ReturnSetInfo *) fcinfo->resultinfo);
	nc_cache_unpin();
	return (Datum) 0;
}
