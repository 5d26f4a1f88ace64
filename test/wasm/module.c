/*
 * module.c
 *		A small sign-up policy on the core, exported from WebAssembly.
 *
 * Strings are UTF-8 with a terminating zero, in the module's memory.
 */
#include "../unit/host.h"
#include "core/filter.h"
#include "core/hash.h"
#include "core/lists.h"
#include "core/suggest.h"

#define EXPORT(type, name, parameters)                                         \
	__attribute__((visibility("default"))) type name parameters;               \
	type name parameters

/* Imported from JavaScript.  The first throws an exception. */
extern void raise_error(const char *message);
extern int random_below(int limit);

static NcRules *rules;
static NcMatcher *reserved;
static NcMatcher *blocked;
static NcFilter taken; /* of skeletons */

static uint64_t
hash_of(NcName name)
{
	NcName skeleton = nc_skeleton(name, nc_name_of_string(rules->separators));

	return nc_hash(skeleton.bytes, skeleton.length);
}

static NcVerdict
judge(NcName name)
{
	NcVerdict verdict = nc_rules_judge(rules, name, false);
	NcMatching matching = {blocked, .lookalikes = true};
	NcLoose loose;

	if (verdict.reason != NC_AVAILABLE)
		return verdict;
	nc_loose_skim(&loose, name);
	if (nc_matcher_find(reserved, &loose, &matching) != NULL)
		verdict.reason = NC_RESERVED;
	else if (nc_matcher_find(blocked, &loose, &matching) != NULL)
		verdict.reason = NC_BLOCKED;
	else if (nc_filter_contains(&taken, hash_of(name)))
		verdict.reason = NC_TAKEN;
	return verdict;
}

static int
draw(void *arg, int limit)
{
	return random_below(limit);
}

static NcVerdict
check_candidate(void *arg, NcName name)
{
	return judge(name);
}

static bool
is_listed(void *arg, NcName name)
{
	NcReason reason = judge(name).reason;

	return reason == NC_RESERVED || reason == NC_BLOCKED;
}

EXPORT(void *, allocate, (size_t bytes))
{
	return nc_alloc(bytes, 1);
}

/* "list" is a list file: wildcards are reserved, and other entries blocked. */
EXPORT(void, configure, (const char *alphabet, const char *list))
{
	NcName rest = nc_name_of_string(list);
	NcName line;

	host.on_error = raise_error;
	rules = nc_rules_compile(3, 30, nc_name_of_string(alphabet),
							 nc_name_of_string("._"));
	reserved = nc_matcher_create();
	blocked = nc_matcher_create();
	while (nc_next_line(&rest, &line))
	{
		NcName entry = nc_line_entry(line);

		if (nc_has_wildcard(entry))
			nc_matcher_add(reserved, entry, NC_RESERVED_NAME, NC_NEVER_EXPIRES);
		else
			nc_matcher_add(blocked, entry, NC_WHOLE_WORD, NC_NEVER_EXPIRES);
	}
	taken.shape = nc_shape_for(20000, 0.01);
	taken.data = nc_alloc(nc_shape_bytes(taken.shape), 1);
}

/* Returns what is wrong with the list, or an empty string. */
EXPORT(const char *, set_languages, (const char *list))
{
	NcLanguages languages = {0};
	const char *problem =
		nc_languages_parse(nc_name_of_string(list), &languages);

	rules = nc_rules_with_options(rules, languages, false);
	return problem != NULL ? problem : "";
}

EXPORT(const char *, normalize, (const char *typed))
{
	return nc_string_of(nc_normalize(rules, nc_name_of_string(typed)));
}

EXPORT(void, take, (const char *name))
{
	nc_filter_add(&taken, hash_of(nc_name_of_string(name)));
}

EXPORT(const char *, check, (const char *typed))
{
	NcVerdict verdict = judge(nc_normalize(rules, nc_name_of_string(typed)));

	return nc_verdict_message(&verdict, "");
}

/* Returns one suggestion, or an empty string. */
EXPORT(const char *, suggest, (const char *typed))
{
	NcSuggestFor site = {rules, rules->max_length, "",		 NULL,
						 draw,	check_candidate,   is_listed};
	NcVector names = nc_suggest(&site, nc_name_of_string(typed), 1);

	return names.length > 0 ? names.items[0] : "";
}

/* The digest that test/unit/unicode_test.c computes.  Frees the policy. */
EXPORT(uint64_t, digest_skeletons, (void) )
{
	uint64_t digest = 0;

	for (NcCode code = 1; code <= NC_LAST_CODE_POINT; code++)
	{
		NcCharacter character;
		NcName key;

		if (!nc_character_of(code, &character))
			continue;
		key = nc_skeleton(character.text, nc_name_of_string(""));
		digest = digest * 31 + nc_hash(key.bytes, key.length);
		host_reset();
	}
	return digest;
}
