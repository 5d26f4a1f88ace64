/*
 * lists_test.c
 *		Loose forms, wildcards, words and list files.
 */
#include "model.h"
#include "text.h"

/* Long enough for the automaton to have a prefilter, and states with no row. */
#define LONG_LIST 6000
#define MANY_LETTERS "abcdefghjknopqstuvwxyzжщюя"

static NcLoose
loose(const char *name)
{
	return nc_loose(NAME(name));
}

static void
test_loose_forms(void)
{
	int wrong = 0;

	check_name(loose("4_Dm1ñ").text, "adrnln", "digits are read as letters");
	check(memcmp(loose("am_b1").edges, (uint8_t[]){2, 1, 0, 2, 2, 2}, 6) == 0,
		  "words end at separators and digits, and an m is one character");

	/* A zero-width joiner is dropped, but rules out the ASCII path. */
	for (int i = 0; i < 5000; i++)
	{
		const char *name = random_string("abmIl014@$|*._- ~", 0, 140);
		NcLoose fast = loose(name);
		NcLoose slow = loose(nc_sprintf("%s\u200D", name));

		wrong += !nc_name_equal(fast.text, slow.text) ||
				 memcmp(fast.edges, slow.edges, fast.text.length + 1) != 0;
		host_reset();
	}
	check(wrong == 0, "the ASCII path agrees with the general one");
}

static void
test_one_wildcard(void)
{
	int wrong = 0;

	for (int i = 0; i < 50000; i++)
	{
		const char *pattern = random_string("abé**", 0, 6);
		const char *name = random_string("aabéã*", 0, 7);

		wrong += nc_wildcard_matches(NAME(pattern), NAME(name)) !=
				 model_wildcard(pattern, name);
		host_reset();
	}
	check(wrong == 0, "a wildcard agrees with the model");
	CHECK_CANCELS(nc_wildcard_matches(NAME("*aab"), repeat("a", 5000)));
}

/* Returns a random name, half of the time built around an entry. */
static const char *
name_near(const char *entry, const char *letters)
{
	NcBuffer name = {0};

	if (random_below(2) == 0)
		return random_string(letters, 0, 9);
	for (; *entry != '\0'; entry++)
		nc_buffer_append(&name, *entry == '*' ?
									NAME(random_string(letters, 0, 2)) :
									(NcName){entry, 1});
	return nc_sprintf("%s%s", nc_buffer_finish(&name).bytes,
					  random_string(letters, 0, 1));
}

/* Compares random lists of both kinds with the models. */
static void
test_lists(int lists, int entries, const char *letters, int min_length)
{
	int wrong_wildcards = 0, wrong_words = 0, matched = 0, blocked = 0;
	int names = 40 * lists;

	for (int list = 0; list < lists; list++)
	{
		NcVector wildcards = {0}, words = {0};
		NcWildcardList *by_wildcard;
		NcWords *by_word;

		for (int i = 0; i < entries; i++)
		{
			add_wildcard(&wildcards,
						 random_string(nc_sprintf("%s***", letters), min_length,
									   min_length + 4),
						 NC_NEVER_EXPIRES);
			add_word(&words, random_string(letters, min_length, min_length + 3),
					 entries > 100 && i > 30 ? random_below(2) :
											   random_below(NC_WORD_KINDS));
		}
		by_wildcard = nc_wildcard_list_compile(wildcards, false);
		by_word = nc_words_compile(words);

		for (int i = 0; i < 40; i++)
		{
			int near = random_below(entries);
			const char *name = name_near(
				((NcWildcard *) wildcards.items[near])->entry, letters);

			wrong_wildcards += !wildcards_agree(wildcards, by_wildcard, name);
			matched +=
				nc_wildcard_list_match(by_wildcard, (NcLoose){NAME(name), NULL},
									   NULL) != NULL;
			name = name_near(((NcWord *) words.items[near])->text, letters);
			wrong_words += !words_agree(words, by_word, name);
			blocked += nc_words_find_blocked(by_word, loose(name)) != NULL;
		}
		host_reset();
	}
	check(wrong_wildcards == 0 && matched > 0 && matched < names,
		  "lists of %d wildcards agree with the model: %d of %d match", entries,
		  matched, names);
	check(wrong_words == 0 && blocked > 0 && blocked < names,
		  "lists of %d words agree with the model: %d of %d match", entries,
		  blocked, names);
}

static int
compare_needles(const void *a, const void *b)
{
	return nc_name_compare(((const NcNeedle *) a)->text,
						   ((const NcNeedle *) b)->text);
}

static bool
add_up(void *sum, int number, int end)
{
	*(uint64_t *) sum += nth_hash(1000 * number + end);
	return false;
}

/*
 * Compares a large automaton with a naive search.  Strings of two letters
 * overlap even in the deep states that have no table row.  With many letters,
 * the prefilter rules out nearly every offset.
 */
static void
test_every_occurrence(const char *letters, int min_length)
{
	NcNeedle *needles = nc_alloc(LONG_LIST, sizeof(NcNeedle));
	NcAutomaton *automaton;
	int wrong = 0, found = 0;

	/* Every other string takes in its terminator, which anchors it. */
	for (int i = 0; i < LONG_LIST; i++)
	{
		needles[i] =
			(NcNeedle){NAME(random_string(i < 20 ? MANY_LETTERS : letters,
										  min_length, 18)),
					   i};
		needles[i].text.length += i % 2;
	}
	nc_sort(needles, LONG_LIST, sizeof(NcNeedle), compare_needles);
	automaton = nc_automaton_build(needles, LONG_LIST);

	for (int i = 0; i < 200; i++)
	{
		NcName text =
			NAME(nc_sprintf("%s%s", random_string(letters, 0, 12),
							needles[random_below(LONG_LIST)].text.bytes));
		uint64_t got = 0, expected = 0;

		nc_automaton_search(automaton, text, add_up, &got);
		text.length++;
		for (int j = 0; j < LONG_LIST; j++)
		{
			for (int at = 0; at < text.length; at++)
			{
				if (occurs_at(text, at, needles[j].text))
					add_up(&expected, needles[j].number,
						   at + needles[j].text.length);
			}
		}
		wrong += got != expected;
		found += got != 0;
	}
	check(wrong == 0 && found == 200,
		  "the automaton finds every occurrence, over %s", letters);
}

static void
test_examples(void)
{
	/* A name, the wildcard that it matches loosely, and its blocked word. */
	static const char *const cases[][3] = {
		{"4cme_inc", "acme*", NULL}, {"my.b0t", "*_bot", NULL},
		{"robot", NULL, NULL},		 {"staff", "*staff*", NULL},
		{"stafford", NULL, NULL},	 {"big_t04d", NULL, "toad"},
		{"toadstool", NULL, NULL},	 {"xnewtx", NULL, "newt"},
		{"newton", NULL, NULL},		 {"newt_on", NULL, "newt"},
	};
	NcVector wildcards = {0}, words = {0};
	NcWildcardList *list;
	NcWords *compiled;

	add_wildcard(&wildcards, "acme*", 100);
	add_wildcard(&wildcards, "*_bot", NC_NEVER_EXPIRES);
	add_wildcard(&wildcards, "*staff*", NC_NEVER_EXPIRES);
	add_wildcard(&wildcards, "*_*", NC_NEVER_EXPIRES);
	add_word(&words, "toad", NC_WHOLE_WORD);
	add_word(&words, "newt", NC_ANYWHERE);
	add_word(&words, "newton", NC_ALLOWED_WORD);
	add_word(&words, "stafford", NC_ALLOWED_WORD);
	list = nc_wildcard_list_compile(wildcards, true);
	compiled = nc_words_compile(words);

	for (size_t i = 0; i < LENGTH(cases); i++)
	{
		NcLoose name = loose(cases[i][0]);

		check_string(nc_wildcard_list_match(list, name, compiled), cases[i][1],
					 nc_sprintf("wildcards on %s", cases[i][0]));
		check_string(nc_words_find_blocked(compiled, name), cases[i][2],
					 nc_sprintf("words on %s", cases[i][0]));
	}
	host.now = 100;
	check_string(nc_wildcard_list_match(list, loose("acme"), compiled), NULL,
				 "a wildcard expires");
	CHECK_CANCELS(
		nc_words_find_blocked(compiled, nc_loose(repeat("xtoadx", 50))));
}

static void
test_list_files(void)
{
	static const struct
	{
		const char *entry;
		NcLineForm form;
	} forms[] = {
		{"two words", NC_PLAIN_LINE}, {"[deleted]", NC_PLAIN_LINE},
		{"a,b", NC_CSV_LINE},		  {"'a'", NC_CSV_LINE},
		{"[\"a\"]", NC_JSON_LINE},	  {"- a", NC_BULLET_LINE},
		{"a\uFFFD", NC_GARBLED_LINE},
	};
	NcName rest = NAME("\uFEFFone\r\n# note\n c# # why\rt\u200Bwo\u2028last");
	NcBuffer entries = {0};
	NcName line;

	while (nc_next_line(&rest, &line))
	{
		nc_buffer_append(&entries, nc_line_entry(line));
		nc_buffer_append_byte(&entries, '|');
	}
	check_name(nc_buffer_finish(&entries), "one||c#|two|last|",
			   "line ends, comments and stray marks");
	for (size_t i = 0; i < LENGTH(forms); i++)
		check(nc_line_form(NAME(forms[i].entry)) == forms[i].form,
			  "the form of %s", forms[i].entry);
}

int
main(void)
{
	test_loose_forms();
	test_one_wildcard();
	test_lists(500, 6, "amrn1_é", 1);
	test_lists(2, LONG_LIST, MANY_LETTERS, 6);
	test_every_occurrence("ab", 14);
	test_every_occurrence(MANY_LETTERS, 8);
	test_examples();
	test_list_files();
	return done_testing();
}
