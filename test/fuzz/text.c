/*
 * text.c
 *		libFuzzer target for everything in the core that reads text.
 *
 * The input is a list file.  Its first entry is also a name, and the next two
 * are also an alphabet and separators.  None need be valid UTF-8.
 */
#include <setjmp.h>
#include <stdlib.h>

#include "../unit/host.h"
#include "../unit/model.h"
#include "core/lookalike.h"
#include "core/suggest.h"

extern int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static jmp_buf on_error;

static void
require(bool condition)
{
	if (!condition)
		abort();
}

static void
catch_error(const char *message)
{
	longjmp(on_error, 1);
}

static bool
is_valid_utf8(NcName text)
{
	NcCharacter character;

	while (nc_next_character(&text, &character))
	{
		if (character.code > NC_LAST_CODE_POINT)
			return false;
	}
	return true;
}

static void
try_lists(NcVector entries, const char *name, bool is_valid)
{
	Model model = {.matcher = nc_matcher_create()};
	bool matches;

	for (int i = 1; i < entries.length; i++)
		model_add(&model, entries.items[i], i % (NC_WORD_KINDS + 1));

	/* The pieces of a malformed character are not read as the whole one is. */
	require(model_agrees(&model, name, false, &matches) || !is_valid);
	require(model_agrees(&model, name, true, &matches) || !is_valid);
}

static int
middle(void *rules, int limit)
{
	return limit / 2;
}

static NcVerdict
check_candidate(void *rules, NcName name)
{
	return nc_rules_judge(rules, name, false);
}

static bool
is_listed(void *rules, NcName name)
{
	return false;
}

/* The name's length picks the languages, which may be none. */
static NcRules *
rules_for(NcName name, NcName alphabet, NcName separators)
{
	static const char *const lists[] = {
		"", "", "ur,fa,ar", "tr,ro,ca", "ja,ko", "uz,uk,he", "any"};
	NcLanguages languages = {0};

	nc_languages_parse(alphabet, &languages);
	nc_languages_parse(
		nc_name_of_string(lists[name.length % NC_LENGTHOF(lists)]), &languages);
	return nc_rules_with_options(nc_rules_compile(2, 20, alphabet, separators),
								 languages, alphabet.length % 2);
}

static void
try_rules(NcName name, NcName alphabet, NcName separators)
{
	NcRules *rules = rules_for(name, alphabet, separators);
	const char *language = nc_string_of(separators);
	NcVerdict verdict;
	NcName tidied;

	host.on_error = NULL;
	tidied = nc_normalize(rules, name);
	require(!is_valid_utf8(name) ||
			nc_name_equal(nc_normalize(rules, tidied), tidied));
	require(nc_rules_judge(rules, name, false).reason != NC_AVAILABLE ||
			nc_name_equal(nc_to_nfc(name), name));
	verdict = nc_rules_judge(rules, tidied, true);
	require(nc_verdict_message(&verdict, language)[0] != '\0');
	nc_suggest(&(NcSuggestFor){rules, 20, language, rules, middle,
							   check_candidate, is_listed},
			   name, 3);
}

static void
try_lookalikes(NcName a, NcName b)
{
	NcKeyBuffer buffers[2];

	require(nc_name_equal(nc_lookalike_key(a, &buffers[0]),
						  nc_lookalike_key(b, &buffers[1])) ||
			!nc_names_look_alike(a, b, NULL));
}

static void
try_text(NcName text)
{
	NcName rest = text;
	NcVector entries = {0};
	NcName line;

	require(nc_name_equal(nc_encode(nc_decode(text)), text));
	while (nc_next_line(&rest, &line))
	{
		NcName entry = nc_line_entry(line);

		if (entry.length > 0 && nc_line_form(entry) != NC_GARBLED_LINE)
			nc_vector_append(&entries, nc_string_of(entry));
	}
	if (entries.length < 3)
		return;

	line = nc_name_of_string(entries.items[0]);
	require(!is_valid_utf8(line) || is_valid_utf8(nc_case_fold(line)));
	nc_skeleton(line, nc_name_of_string(entries.items[2]));
	try_lookalikes(line, nc_name_of_string(entries.items[1]));
	try_lists(entries, line.bytes, is_valid_utf8(text));

	/* Only compiling the rules may raise an error. */
	host.on_error = catch_error;
	try_rules(line, nc_name_of_string(entries.items[1]),
			  nc_name_of_string(entries.items[2]));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The core's text has no zero byte, and the models are slow. */
	NcName text = {(const char *) data,
				   (int) strnlen((const char *) data, NC_MIN(size, 300))};

	if (setjmp(on_error) == 0)
		try_text(text);
	host.on_error = NULL;
	host_reset();
	return 0;
}
