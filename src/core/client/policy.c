/*
 * policy.c
 *		Reading a policy from a document, with no database.
 *
 * Three things cannot be validated without a server: that a role exists, that
 * an interval is valid, and that a pattern compiles.
 */
#include "core/client/local.h"

/* Lowers each character on its own, as lower() does in most databases. */
NcName
nc_lower_as_most_locales(NcName name)
{
	NcCodes string = nc_decode(name);

	for (int i = 0; i < string.length; i++)
		string.codes[i] = string.codes[i] == NC_DOTTED_CAPITAL_I ?
							  'i' :
							  nc_code_lower_twin(string.codes[i]);
	return nc_encode(string);
}

/* Adds a reservation or a word to the policy's matchers. */
void
nc_policy_add_entry(NcLocalPolicy *policy, NcName entry, NcEntryKind kind)
{
	NcMatcher **list = kind == NC_RESERVED_NAME ? &policy->reserved :
												  &policy->matching.exceptions;

	policy->has_lists = true;
	if (*list == NULL)
		*list = nc_matcher_create();
	nc_matcher_add(*list, entry, kind, NC_NEVER_EXPIRES);
}

/*
 * Adds the patterns of the option "patterns".  Returns NULL on success, or else
 * a message that says what is wrong.
 */
const char *
nc_policy_add_patterns(NcLocalPolicy *policy, NcJson array)
{
	NcJsonLoop loop = {.rest = array};

	if (nc_json_type(array) != NC_JSON_ARRAY)
		return "it is not a JSON array";
	while (nc_json_next(&loop))
	{
		NcPattern *pattern = nc_alloc(1, sizeof(NcPattern));
		const char *problem = nc_read_pattern(loop.value, loop.count, pattern);

		if (problem != NULL)
			return nc_sprintf("pattern %d: %s", loop.count, problem);
		nc_vector_append(&policy->patterns, pattern);
	}
	return NULL;
}

/* The same for the option "pattern", which must be added after "patterns". */
const char *
nc_policy_add_lone_pattern(NcLocalPolicy *policy, const char *value)
{
	NcPattern *pattern = nc_alloc(1, sizeof(NcPattern));

	nc_vector_append(&policy->patterns, pattern);
	return nc_read_lone_pattern(value, pattern);
}

/* True if an option's value is valid.  If not, may set *why to the cause. */
static bool
is_valid_option(int option, const char *value, const char **why)
{
	NcLocalPolicy unused = {0};
	bool boolean;
	int number;

	if (nc_setting(option)->type == NC_BOOLEAN_VALUE)
		return nc_parse_boolean(value, &boolean);
	if (option == NC_SET_COOLDOWN)
		return !nc_lacks_unit(value) && strpbrk(value, "123456789") != NULL;
	if (option == NC_SET_COOLDOWN_LIMIT)
		return nc_parse_cooldown_limit(value, &number);
	if (option == NC_SET_LANGUAGES)
		*why = nc_languages_parse(nc_name_of_string(value),
								  &unused.matching.languages);
	if (option == NC_SET_PATTERN)
		*why = nc_policy_add_lone_pattern(&unused, value);
	if (option == NC_SET_PATTERNS)
		*why = nc_policy_add_patterns(&unused,
									  nc_json_parse(nc_name_of_string(value)));
	return *why == NULL && value[0] != '\0';
}

/* The "validate" callback of NcDocument. */
static void
validate_option(int option, const char *value)
{
	const char *message = nc_option_too_long(option, value);
	const char *why = NULL;

	if (message == NULL && !is_valid_option(option, value, &why))
		message = nc_option_invalid(option, value, why);
	if (message != NULL)
		nc_host_raise(NC_INVALID_ARGUMENT, message, nc_setting(option)->hint);
}

static bool
is_on(const char *value)
{
	bool result;

	return value != NULL && nc_parse_boolean(value, &result) && result;
}

/* Applies a document's settings, which have been validated. */
static void
apply_settings(NcLocalPolicy *policy, const char *const *settings)
{
	if (settings[NC_SET_LANGUAGES] != NULL)
		nc_languages_parse(nc_name_of_string(settings[NC_SET_LANGUAGES]),
						   &policy->matching.languages);
	policy->rules = nc_rules_with_options(
		nc_rules_of_settings(settings), policy->matching.languages,
		is_on(settings[NC_SET_MIXED_SCRIPTS]));
	policy->max_length =
		policy->rules != NULL ? policy->rules->max_length : NC_MAX_NAME_BYTES;
	policy->matching.lookalikes = is_on(settings[NC_SET_LOOKALIKES]);

	if (settings[NC_SET_PATTERNS] != NULL)
		nc_policy_add_patterns(policy, nc_json_parse(nc_name_of_string(
										   settings[NC_SET_PATTERNS])));
	if (settings[NC_SET_PATTERN] != NULL)
		nc_policy_add_lone_pattern(policy, settings[NC_SET_PATTERN]);
}

/* Reads a document, or fails as namecheck_apply() would. */
static NcLocalPolicy *
read_document(NcName json)
{
	NcLocalPolicy *policy = nc_alloc(1, sizeof(NcLocalPolicy));
	NcDocument document = {.json = nc_json_parse(json),
						   .validate = validate_option,
						   .lower = nc_lower_as_most_locales};

	if (!nc_is_valid_text(json))
		nc_fail("22021", "the policy is not valid UTF-8",
				"Save the document in that encoding.");
	nc_being_read = &document;
	nc_document_interpret(&document);
	nc_being_read = NULL;

	apply_settings(policy, document.settings);
	for (NcEntryKind kind = 0; kind < NC_LISTS; kind++)
	{
		for (int i = 0; i < document.lists[kind].length; i++)
			nc_policy_add_entry(
				policy, ((NcEntry *) document.lists[kind].items[i])->stored,
				kind);
	}
	policy->shows_entries = policy->is_utf8 = true;
	policy->nsources = 1;
	policy->sources = nc_alloc(1, sizeof(NcLocalSource));
	return policy;
}

NcClient *
nc_client_policy(const char *json, int length)
{
	NcLocalPolicy *policy;
	NcClient *client;

	NC_ENTER(NULL);
	policy = read_document((NcName){json, length});
	client = nc_alloc_lasting(sizeof(NcClient));
	policy->memory = nc_pool_keep();
	client->policy = policy;
	client->is_current = true;
	return client;
}
