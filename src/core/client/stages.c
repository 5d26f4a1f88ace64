/*
 * stages.c
 *		Checks and suggestions with no query.
 *
 * The stages are those of check/verdict.c, in the same order.  A stage that
 * cannot be sure ends the check, since a later stage's refusal might have the
 * wrong reason.  So a remembered name is "taken" only once the rules, the lists
 * and the holds have let it pass.
 */
#include "core/client/local.h"
#include "core/unicode.h"

typedef enum Outcome
{
	PASSED,
	REFUSED,	  /* the verdict says why */
	MAYBE_IN_USE, /* by a row or a hold, as a filter says */
	UNSURE
} Outcome;

/* The state of a check, or of the checks for one call's suggestions. */
typedef struct Pass
{
	const NcClient *client;
	const NcLocalPolicy *policy;
	NcScopeHashes scope;
	NcVerdict verdict;
	NcKeyBuffer folded; /* a verdict may point into this */

	/* For suggestions. */
	bool is_unsure;
	uint64_t random;
} Pass;

static Outcome
refuse(Pass *pass, NcVerdict verdict)
{
	pass->verdict = verdict;
	return REFUSED;
}

static Outcome
judge_rules(Pass *pass, NcName name, bool ignore_case)
{
	if (pass->policy->rules == NULL)
		return PASSED;
	pass->verdict = nc_rules_judge(pass->policy->rules, name, ignore_case);
	return pass->verdict.reason == NC_AVAILABLE ? PASSED : REFUSED;
}

static Outcome
judge_patterns(Pass *pass, NcName name)
{
	const NcVector *patterns = &pass->policy->patterns;

	for (int i = 0; i < patterns->length; i++)
	{
		const NcPattern *pattern = patterns->items[i];
		int result;

		/* Engines disagree on whether "$" matches before a final newline. */
		if (pass->client->is_mirror &&
			memchr(name.bytes, '\n', name.length) != NULL)
			return UNSURE;
		result = nc_binding_test(i, name.bytes, name.length);
		if (result == 0)
			return refuse(pass, (NcVerdict){NC_BAD_FORMAT, NC_BY_RULES,
											.pattern = pattern->position,
											.message = &pattern->message});
		if (result != 1)
			return UNSURE;
	}
	return PASSED;
}

static bool
has_hidden(const NcHiddenList *list, int64_t wanted)
{
	const int64_t *entry = list->entries;

	for (int count = list->count; count > 1; count -= count / 2)
		entry += entry[count / 2] <= wanted ? count / 2 : 0;
	return *entry == wanted;
}

/*
 * True if a name's key contains the key of a hidden entry, as it must if the
 * entry matches.  A whole word also lies between edges, as in try_entry().
 */
static bool
may_match_hidden(const NcHiddenList *list, const NcLoose *name, bool as_word)
{
	for (uint64_t left = list->lengths; left != 0; left &= left - 1)
	{
		int length = __builtin_ctzll(left);

		for (int end = length; end <= name->key_length; end++)
		{
			if ((!as_word || (nc_may_be_word_edge(name, end - length) &&
							  (nc_may_be_word_edge(name, end) ||
							   nc_may_be_word_edge(name, end - 1)))) &&
				has_hidden(list,
						   nc_hidden_entry(name->key + end - length, length)))
				return true;
		}
	}
	return false;
}

/* True if a name may match an entry that only the database has. */
static bool
may_be_listed(const NcLocalPolicy *policy, const NcLoose *name)
{
	for (const NcLoose *reading = name; reading != NULL;
		 reading = reading->second)
	{
		if ((policy->reservations != NULL &&
			 nc_filter_contains(&policy->reservations->filter,
								nc_loose_hash(reading))) ||
			may_match_hidden(&policy->hidden_words, reading, true) ||
			may_match_hidden(&policy->hidden_parts, reading, false))
			return true;
	}
	return false;
}

/* As on the server, a name is also tried as a locale lowers it. */
static const char *
find_reservation(const Pass *pass, const NcLoose *name)
{
	const NcLocalPolicy *policy = pass->policy;
	const char *entry =
		nc_matcher_find(policy->reserved, name, &policy->matching);
	int needed = NC_HAS_NON_ASCII | NC_MAY_HAVE_CAPITAL;
	NcLoose lowered;

	if (entry != NULL || pass->client->is_mirror ||
		(name->contents & needed) != needed)
		return entry;
	nc_loose_skim(&lowered, nc_lower_as_most_locales(name->text));
	return nc_matcher_find(
		policy->reserved, &lowered,
		&(NcMatching){.exceptions = policy->matching.exceptions});
}

static Outcome
judge_lists(Pass *pass, NcName name)
{
	const NcLocalPolicy *policy = pass->policy;
	NcMatcher *words = policy->matching.exceptions;
	const char *entry;
	NcKeyBuffer unused;
	NcName lowered = name;
	NcLoose loose;

	if (!policy->has_lists)
		return PASSED;
	nc_loose_skim(&loose, name);
	if ((policy->locale != NULL && (loose.contents & NC_HAS_NON_ASCII) != 0 &&
		 !nc_map_name(policy->locale, &lowered, &unused)) ||
		may_be_listed(policy, &loose))
		return UNSURE;

	if (policy->reserved != NULL &&
		(entry = find_reservation(pass, &loose)) != NULL)
		return refuse(pass,
					  (NcVerdict){NC_RESERVED, NC_BY_RESERVED, .entry = entry});
	if (words != NULL &&
		(entry = nc_matcher_find(words, &loose, &policy->matching)) != NULL)
		return refuse(pass,
					  (NcVerdict){NC_BLOCKED, NC_BY_RESERVED, .entry = entry});
	return PASSED;
}

/* False if the server might cut a name, or refuse it for its column. */
static bool
fits_columns(const Pass *pass, NcName name)
{
	int limit = pass->policy->column_length;

	return !pass->client->is_mirror ||
		   (name.length <= NC_MAX_MIRRORED_BYTES &&
			(name.length <= limit || nc_count_characters(name) <= limit));
}

/* Runs the stages that look at one column.  "source" is NULL for a document. */
static Outcome
judge_column(Pass *pass, const NcLocalSource *source, NcName typed)
{
	const NcCharacterMap *fold = source != NULL ? source->fold : NULL;
	Outcome outcome = judge_rules(pass, typed, fold != NULL);
	NcName stored = typed;

	if (outcome == PASSED && fold != NULL)
		outcome = nc_map_name(fold, &stored, &pass->folded) &&
						  fits_columns(pass, stored) ?
					  judge_rules(pass, stored, true) :
					  UNSURE;
	if (outcome == PASSED)
		outcome = judge_patterns(pass, stored);
	if (outcome == PASSED && pass->policy->conditions != NULL &&
		nc_binding_test(NC_PREDICATE, typed.bytes, typed.length) != 1)
		outcome = UNSURE;
	return outcome == PASSED ? judge_lists(pass, stored) : outcome;
}

/*
 * Runs the stages of holds, rows and look-alikes.  A hold in any table comes
 * before a row in any, whereas look-alikes come after both.
 */
static Outcome
judge_names(Pass *pass, NcName name)
{
	const NcLocalPolicy *policy = pass->policy;
	bool maybe = false;
	bool is_taken = false;

	for (int i = 0; i < policy->nsources; i++)
	{
		const NcLocalSource *source = &policy->sources[i];
		NcHashed hashed;

		if (source->of_lookalikes && maybe)
			break;
		if (!nc_hash_name(policy, source, name, &pass->scope, &hashed))
			return UNSURE;
		if (policy->holds != NULL &&
			nc_filter_contains(&policy->holds->filter, hashed.hold))
			return MAYBE_IN_USE;

		for (int j = 0; j < hashed.nroutes; j++)
		{
			const NcFilterCopy *copy = hashed.routes[j].copy;

			if (!nc_filter_contains(&copy->filter, hashed.row))
				continue;
			maybe = true;
			is_taken |=
				copy->era != 0 && nc_taken_has(&pass->client->taken,
											   nc_taken_key(copy, hashed.row));
		}
	}
	if (is_taken && !pass->scope.is_wide)
		return refuse(pass,
					  (NcVerdict){.reason = NC_TAKEN, .layer = NC_BY_INDEX});
	return maybe ? MAYBE_IN_USE : PASSED;
}

static Outcome
judge(Pass *pass, NcName name)
{
	const NcLocalPolicy *policy = pass->policy;
	Outcome outcome = fits_columns(pass, name) ? PASSED : UNSURE;

	if (!pass->client->is_mirror && name.length > NC_MAX_NAME_BYTES &&
		policy->rules == NULL)
		return refuse(pass, (NcVerdict){.reason = NC_TOO_LONG});
	if (!pass->client->is_mirror)
		return judge_column(pass, NULL, name);

	for (int i = 0; outcome == PASSED && i < policy->nsources &&
					!policy->sources[i].of_lookalikes;
		 i++)
		outcome = judge_column(pass, &policy->sources[i], name);
	return outcome == PASSED ? judge_names(pass, name) : outcome;
}

/* True if the client may judge a name.  A policy fails on invalid text. */
static bool
can_judge(const NcClient *client, NcName name)
{
	if (!client->is_current)
		return false;
	if (nc_is_valid_text(name))
		return client->policy->is_utf8 || nc_is_ascii(name);
	if (!client->is_mirror)
		nc_fail("22021", "the name has a zero byte, or is not valid Unicode",
				"Remove such characters, which no database can store.");
	return false;
}

/*
 * True if the client may also spell names and messages.  In another encoding
 * than UTF-8, those depend on which characters the encoding has.
 */
bool
nc_local_can_word(const NcClient *client, NcName name)
{
	return can_judge(client, name) && client->policy->is_utf8;
}

static bool
begin_pass(Pass *pass, const NcClient *client, NcName scope)
{
	pass->client = client;
	pass->policy = client->policy;
	return !client->is_mirror ||
		   nc_hash_scope(client->policy, scope, &pass->scope);
}

/* False if a row's present name, or a holder's grant, may lift a refusal. */
static bool
stands_for_anyone(const NcVerdict *verdict, int flags)
{
	return (flags & NC_WITH_CURRENT_NAME) == 0 &&
		   !((flags & NC_WITH_HOLDER) != 0 && verdict->layer == NC_BY_RESERVED);
}

NcAnswer
nc_local_check(const NcClient *client, NcName name, NcName scope,
			   NcName language, int flags)
{
	Outcome outcome;
	Pass pass;

	if (!can_judge(client, name) || !begin_pass(&pass, client, scope))
		return NC_ANSWER_UNKNOWN;
	outcome = judge(&pass, name);
	if (outcome == PASSED)
		return NC_ANSWER_AVAILABLE;
	if (outcome != REFUSED ||
		(client->is_mirror && !stands_for_anyone(&pass.verdict, flags)))
		return NC_ANSWER_UNKNOWN;
	if (pass.verdict.reason == NC_TAKEN)
		return NC_ANSWER_TAKEN;
	if (!pass.policy->is_utf8)
		return NC_ANSWER_UNKNOWN;

	nc_reply = nc_verdict_json(&pass.verdict, name, nc_string_of(language),
							   NULL, pass.policy->shows_entries);
	return NC_ANSWER_IN_REPLY;
}

/*
 * The callbacks of NcSuggestFor.
 */

static int
random_below(void *arg, int limit)
{
	Pass *pass = arg;

	pass->random = nc_hash(&pass->random, sizeof(pass->random));
	return (int) ((pass->random >> 32) * limit >> 32);
}

/* A name that a filter may have counts as taken, so it is never offered. */
static NcVerdict
check_candidate(void *arg, NcName name)
{
	Pass *pass = arg;
	Outcome outcome = judge(pass, name);

	pass->is_unsure |= outcome == UNSURE;
	if (outcome == REFUSED)
		return pass->verdict;
	return (NcVerdict){.reason = outcome == PASSED ? NC_AVAILABLE : NC_TAKEN,
					   .layer = NC_BY_FILTER};
}

static bool
is_listed(void *arg, NcName name)
{
	Pass *pass = arg;
	const NcLocalPolicy *policy = pass->policy;
	Outcome outcome =
		pass->client->is_mirror ? PASSED : judge_lists(pass, name);

	for (int i = 0; outcome == PASSED && i < policy->nsources &&
					!policy->sources[i].of_lookalikes;
		 i++)
	{
		const NcCharacterMap *fold = policy->sources[i].fold;
		NcName stored = name;

		outcome = fold == NULL || nc_map_name(fold, &stored, &pass->folded) ?
					  judge_lists(pass, stored) :
					  UNSURE;
	}
	pass->is_unsure |= outcome == UNSURE;
	return outcome != PASSED;
}

static bool
has_addresses(void *arg)
{
	return ((Pass *) arg)->policy->has_addresses;
}

NcAnswer
nc_local_suggest(const NcClient *client, NcName name, NcName scope,
				 NcName language, int count, uint32_t seed)
{
	Pass pass = {.random = seed};
	NcBuffer json = {0};
	NcVector names;

	nc_require_suggestion_count(count);
	if (!nc_local_can_word(client, name) || !begin_pass(&pass, client, scope))
		return NC_ANSWER_UNKNOWN;
	names =
		nc_suggest(&(NcSuggestFor){pass.policy->rules, pass.policy->max_length,
								   nc_string_of(language), &pass, random_below,
								   check_candidate, is_listed, has_addresses},
				   name, count);
	if (pass.is_unsure)
		return NC_ANSWER_UNKNOWN;

	for (int i = 0; i < names.length; i++)
		nc_json_put_string(&json, NULL, names.items[i]);
	nc_reply = nc_json_end_array(&json);
	return NC_ANSWER_IN_REPLY;
}
