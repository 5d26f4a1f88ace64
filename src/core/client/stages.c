/*
 * stages.c
 *		Checks and suggestions in the client, with no query.
 *
 * The stages are those of check/verdict.c, in the same order.  If a stage
 * cannot be sure of its result, we stop and let the database answer.  A later
 * stage might be sure to refuse the name, but the server could give the earlier
 * stage's reason.  Likewise, a remembered name is called "taken" only after it
 * has passed the rules, the lists and the holds.
 */
#include "core/client/local.h"

typedef enum Outcome
{
	PASSED,
	REFUSED,	  /* Check.verdict says why */
	MAYBE_IN_USE, /* a filter says that a row or a hold may have it */
	UNSURE
} Outcome;

/* The state of one check, or of all the checks for one call's suggestions. */
typedef struct Check
{
	const NcClient *client;
	const NcLocalPolicy *policy;
	NcScopeHashes scope;
	NcVerdict verdict;
	NcKeyBuffer folded; /* the folded name; "verdict" may point into it */

	/* For suggestions: whether any check was UNSURE, and the random state. */
	bool is_unsure;
	uint64_t random;
} Check;

static Outcome
refuse(Check *check, NcVerdict verdict)
{
	check->verdict = verdict;
	return REFUSED;
}

static Outcome
judge_rules(Check *check, NcName name, bool ignore_case)
{
	if (check->policy->rules == NULL)
		return PASSED;
	check->verdict = nc_rules_judge(check->policy->rules, name, ignore_case);
	return check->verdict.reason == NC_AVAILABLE ? PASSED : REFUSED;
}

static Outcome
judge_patterns(Check *check, NcName name)
{
	const NcVector *patterns = &check->policy->patterns;

	for (int i = 0; i < patterns->length; i++)
	{
		const NcPattern *pattern = patterns->items[i];
		int result;

		/* Regex engines disagree on whether "$" matches before a newline. */
		if (check->client->is_mirror &&
			memchr(name.bytes, '\n', name.length) != NULL)
			return UNSURE;
		result = nc_binding_test(i, name.bytes, name.length);
		if (result == 0)
			return refuse(check, (NcVerdict){NC_BAD_FORMAT, NC_BY_RULES,
											 .pattern = pattern->position,
											 .message = &pattern->message});
		if (result != 1)
			return UNSURE;
	}
	return PASSED;
}

/* Binary search in a non-empty list of hidden entries. */
static bool
has_hidden(const NcHiddenList *list, int64_t wanted)
{
	const int64_t *entry = list->entries;

	for (int count = list->count; count > 1; count -= count / 2)
		entry += entry[count / 2] <= wanted ? count / 2 : 0;
	return *entry == wanted;
}

/*
 * True if a name's coarse key contains the key of a hidden entry, which is
 * necessary for that entry to match.  With "as_word", the key must also lie
 * between word edges, as in try_entry() in lists.c.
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

/* True if a name may match an entry whose text only the database has. */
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

/*
 * Returns a reservation that matches a name, or NULL.  A client with no
 * database also tries the name as lower() would convert it, as the server does.
 * A mirror need not, because judge_lists() has already sent to the database any
 * name for which that matters.
 */
static const char *
find_reservation(const Check *check, const NcLoose *name)
{
	const NcLocalPolicy *policy = check->policy;
	const char *entry =
		nc_matcher_find(policy->reserved, name, &policy->matching);
	int needed = NC_HAS_NON_ASCII | NC_MAY_HAVE_CAPITAL;
	NcLoose lowered;

	if (entry != NULL || check->client->is_mirror ||
		(name->contents & needed) != needed)
		return entry;
	nc_loose_skim(&lowered, nc_lower_as_most_locales(name->text));
	return nc_matcher_find(
		policy->reserved, &lowered,
		&(NcMatching){.exceptions = policy->matching.exceptions});
}

static Outcome
judge_lists(Check *check, NcName name)
{
	const NcLocalPolicy *policy = check->policy;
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
		(entry = find_reservation(check, &loose)) != NULL)
		return refuse(check,
					  (NcVerdict){NC_RESERVED, NC_BY_RESERVED, .entry = entry});
	if (words != NULL &&
		(entry = nc_matcher_find(words, &loose, &policy->matching)) != NULL)
		return refuse(check,
					  (NcVerdict){NC_BLOCKED, NC_BY_RESERVED, .entry = entry});
	return PASSED;
}

/*
 * Returns false if the server might truncate the name, or refuse it as too long
 * for a column or an index.
 */
static bool
fits_columns(const Check *check, NcName name)
{
	int limit = check->policy->column_length;

	return !check->client->is_mirror ||
		   (name.length <= NC_MAX_MIRRORED_BYTES &&
			(name.length <= limit || nc_count_characters(name) <= limit));
}

/*
 * Runs the stages that depend on how one column stores a name: rules, patterns,
 * constraints and lists.
 */
static Outcome
judge_column(Check *check, const NcLocalSource *source, NcName typed)
{
	const NcCharacterMap *fold = source->fold;
	Outcome outcome = judge_rules(check, typed, fold != NULL);
	NcName stored = typed;

	if (outcome == PASSED && fold != NULL)
		outcome = nc_map_name(fold, &stored, &check->folded) &&
						  fits_columns(check, stored) ?
					  judge_rules(check, stored, true) :
					  UNSURE;
	if (outcome == PASSED)
		outcome = judge_patterns(check, stored);
	if (outcome == PASSED && check->policy->conditions != NULL &&
		nc_binding_test(NC_PREDICATE, typed.bytes, typed.length) != 1)
		outcome = UNSURE;
	return outcome == PASSED ? judge_lists(check, stored) : outcome;
}

/*
 * Runs the stages of holds, rows and look-alikes.  The server reports a hold in
 * preference to a row, whichever tables they are in, so a possible hold ends
 * the check at once.  It reports look-alikes last, so we skip them once a row
 * may have the name.
 */
static Outcome
judge_names(Check *check, NcName name)
{
	const NcLocalPolicy *policy = check->policy;
	bool maybe = false;
	bool is_taken = false;

	for (int i = 0; i < policy->nsources; i++)
	{
		const NcLocalSource *source = &policy->sources[i];
		NcHashed hashed;

		if (source->of_lookalikes && maybe)
			break;
		if (!nc_hash_name(policy, source, name, &check->scope, &hashed))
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
				copy->era != 0 && nc_taken_has(&check->client->taken,
											   nc_taken_key(copy, hashed.row));
		}
	}
	if (is_taken && !check->scope.is_wide)
		return refuse(check,
					  (NcVerdict){.reason = NC_TAKEN, .layer = NC_BY_INDEX});
	return maybe ? MAYBE_IN_USE : PASSED;
}

/* Runs all the stages. */
static Outcome
judge(Check *check, NcName name)
{
	const NcLocalPolicy *policy = check->policy;
	Outcome outcome = fits_columns(check, name) ? PASSED : UNSURE;

	if (!check->client->is_mirror && name.length > NC_MAX_NAME_BYTES &&
		policy->rules == NULL)
		return refuse(check, (NcVerdict){.reason = NC_TOO_LONG});

	for (int i = 0; outcome == PASSED && i < policy->nsources &&
					!policy->sources[i].of_lookalikes;
		 i++)
		outcome = judge_column(check, &policy->sources[i], name);
	return outcome == PASSED && check->client->is_mirror ?
			   judge_names(check, name) :
			   outcome;
}

/*
 * True if the client may judge a name.  On invalid text, a mirror lets the
 * database raise the error, and a policy raises it here.
 */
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
 * True if the client may also normalize a name, or make suggestions.  In a
 * database that is not UTF-8, the results depend on which characters its
 * encoding has.
 */
static bool
can_spell(const NcClient *client, NcName name)
{
	return can_judge(client, name) && client->policy->is_utf8;
}

/* Initializes a check.  Returns false if the database must judge the scope. */
static bool
begin_check(Check *check, const NcClient *client, NcName scope)
{
	check->client = client;
	check->policy = client->policy;
	return !client->is_mirror ||
		   nc_hash_scope(client->policy, scope, &check->scope);
}

/*
 * True if a refusal applies whoever the caller is.  The server might accept the
 * name if it is the row's current name, or if it is listed and the holder has a
 * grant for it.
 */
static bool
stands_for_anyone(const NcVerdict *verdict, int flags)
{
	return (flags & NC_WITH_CURRENT_NAME) == 0 &&
		   !((flags & NC_WITH_HOLDER) != 0 && verdict->layer == NC_BY_RESERVED);
}

/*
 * The body of nc_client_check().  Not inlined, because that function calls
 * setjmp(), and so is optimized poorly.
 */
static __attribute__((noinline)) NcAnswer
answer_check(const NcClient *client, NcName name, NcName scope, NcName language,
			 int flags)
{
	Outcome outcome;
	Check check;

	if (!can_judge(client, name) || !begin_check(&check, client, scope))
		return NC_ANSWER_UNKNOWN;
	outcome = judge(&check, name);
	if (outcome == PASSED)
		return NC_ANSWER_AVAILABLE;
	if (outcome != REFUSED ||
		(client->is_mirror && !stands_for_anyone(&check.verdict, flags)))
		return NC_ANSWER_UNKNOWN;
	if (check.verdict.reason == NC_TAKEN)
		return NC_ANSWER_TAKEN;
	if (!check.policy->is_utf8)
		return NC_ANSWER_UNKNOWN;

	nc_reply = nc_verdict_json(&check.verdict, name, nc_string_of(language),
							   NULL, check.policy->shows_entries);
	return NC_ANSWER_IN_REPLY;
}

int
nc_client_check(NcClient *client, const char *name, int name_length,
				const char *scope, int scope_length, const char *language,
				int language_length, int flags)
{
	NC_ENTER(NC_FAILED);
	return answer_check(client, (NcName){name, name_length},
						(NcName){scope, scope_length},
						(NcName){language, language_length}, flags);
}

int
nc_client_verdict(int answer, const char *language, int language_length)
{
	NcVerdict verdict = {.layer = NC_BY_FILTER};

	if (answer == NC_ANSWER_TAKEN)
		verdict = (NcVerdict){.reason = NC_TAKEN, .layer = NC_BY_INDEX};
	if (answer == NC_ANSWER_BAD_FORMAT)
		verdict = (NcVerdict){.reason = NC_BAD_FORMAT, .layer = NC_BY_RULES};

	NC_ENTER(NC_FAILED);
	nc_reply = nc_verdict_json(
		&verdict, (NcName){"", 0},
		nc_string_of((NcName){language, language_length}), NULL, false);
	return 0;
}

int
nc_client_normalize(NcClient *client, const char *name, int name_length)
{
	NC_ENTER(NC_FAILED);
	if (!can_spell(client, (NcName){name, name_length}))
		return NC_ANSWER_UNKNOWN;

	/* Copy the result, since it may point into the caller's argument. */
	nc_reply = nc_normalize(client->policy->rules, (NcName){name, name_length});
	nc_reply.bytes = nc_string_of(nc_reply);
	return NC_ANSWER_IN_REPLY;
}

/*
 * The callbacks of NcSuggestFor.
 */

static int
random_below(void *arg, int limit)
{
	Check *check = arg;

	check->random = nc_hash(&check->random, sizeof(check->random));
	return (int) ((check->random >> 32) * limit >> 32);
}

/* A name that may be in use counts as taken here, so it is never offered. */
static NcVerdict
judge_candidate(void *arg, NcName name)
{
	Check *check = arg;
	Outcome outcome = judge(check, name);

	check->is_unsure |= outcome == UNSURE;
	if (outcome == REFUSED)
		return check->verdict;
	return (NcVerdict){.reason = outcome == PASSED ? NC_AVAILABLE : NC_TAKEN,
					   .layer = NC_BY_FILTER};
}

static bool
is_listed(void *arg, NcName name)
{
	Check *check = arg;
	const NcLocalPolicy *policy = check->policy;
	Outcome outcome = PASSED;

	for (int i = 0; outcome == PASSED && i < policy->nsources &&
					!policy->sources[i].of_lookalikes;
		 i++)
	{
		const NcCharacterMap *fold = policy->sources[i].fold;
		NcName stored = name;

		outcome = fold == NULL || nc_map_name(fold, &stored, &check->folded) ?
					  judge_lists(check, stored) :
					  UNSURE;
	}
	check->is_unsure |= outcome == UNSURE;
	return outcome != PASSED;
}

static bool
has_addresses(void *arg)
{
	return ((Check *) arg)->policy->has_addresses;
}

int
nc_client_suggest(NcClient *client, const char *name, int name_length,
				  const char *scope, int scope_length, const char *language,
				  int language_length, int count, uint32_t seed)
{
	Check check = {.random = seed};
	NcBuffer *json;
	NcVector names;

	NC_ENTER(NC_FAILED);
	json = nc_json_begin("[]");
	nc_require_suggestion_count(count);
	if (!can_spell(client, (NcName){name, name_length}) ||
		!begin_check(&check, client, (NcName){scope, scope_length}))
		return NC_ANSWER_UNKNOWN;
	names = nc_suggest(
		&(NcSuggestFor){check.policy->rules, check.policy->max_length,
						nc_string_of((NcName){language, language_length}),
						&check, random_below, judge_candidate, is_listed,
						has_addresses},
		(NcName){name, name_length}, count);
	if (check.is_unsure)
		return NC_ANSWER_UNKNOWN;

	for (int i = 0; i < names.length; i++)
		nc_json_add_string(json, NULL, names.items[i]);
	nc_reply = nc_buffer_finish(json);
	return NC_ANSWER_IN_REPLY;
}
