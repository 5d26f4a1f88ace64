/*
 * model.h
 *		Naive models of list matching, for the property tests and the fuzzer.
 *
 * They try every entry at every offset, and share only nc_loose() with the
 *core.
 */
#ifndef NC_TEST_MODEL_H
#define NC_TEST_MODEL_H

#include "core/lists.h"

/* True if a wildcard matches a whole name.  Both must be valid UTF-8. */
static inline bool
model_wildcard(const char *pattern, const char *name)
{
	size_t length = strlen(name);

	/* reached[i]: the pattern so far can match the name's first i bytes. */
	bool *reached = nc_alloc(length + 1, sizeof(bool));

	reached[0] = true;
	for (; *pattern != '\0'; pattern++)
	{
		if (*pattern == '*')
		{
			for (size_t i = 1; i <= length; i++)
				reached[i] |= reached[i - 1];
			continue;
		}
		for (size_t i = length; i > 0; i--)
			reached[i] = reached[i - 1] && name[i - 1] == *pattern;
		reached[0] = false;
	}
	return reached[length];
}

static inline bool
occurs_at(NcName text, int offset, NcName part)
{
	return offset + part.length <= text.length &&
		   memcmp(text.bytes + offset, part.bytes, part.length) == 0;
}

/* True if an allowed word covers a match, with the same word edges. */
static inline bool
model_excuses(NcVector words, NcLoose name, int start, int end)
{
	for (int i = 0; i < words.length; i++)
	{
		const NcWord *word = words.items[i];
		NcLoose allowed;

		if (word->kind != NC_ALLOWED_WORD)
			continue;
		allowed = nc_loose(nc_name_of_string(word->text));
		for (int at = 0; at <= start; at++)
		{
			if (end <= at + allowed.text.length &&
				occurs_at(name.text, at, allowed.text) &&
				(name.edges[start] != NC_WORD_EDGE ||
				 allowed.edges[start - at] == NC_WORD_EDGE) &&
				(name.edges[end] != NC_WORD_EDGE ||
				 allowed.edges[end - at] == NC_WORD_EDGE))
				return true;
		}
	}
	return false;
}

/* True if this one of the words blocks a name. */
static inline bool
model_blocks(NcVector words, const NcWord *word, NcLoose name)
{
	NcName form = nc_loose(nc_name_of_string(word->text)).text;
	NcEdge edge =
		word->kind == NC_WHOLE_WORD ? NC_WORD_EDGE : NC_CHARACTER_EDGE;

	if (word->kind == NC_ALLOWED_WORD || form.length == 0)
		return false;
	for (int at = 0; at < name.text.length; at++)
	{
		if (occurs_at(name.text, at, form) && name.edges[at] >= edge &&
			name.edges[at + form.length] >= edge &&
			!model_excuses(words, name, at, at + form.length))
			return true;
	}
	return false;
}

/* True if the core names a word that blocks the name, or rightly names none. */
static inline bool
words_agree(NcVector words, const NcWords *compiled, const char *name)
{
	NcLoose loose = nc_loose(nc_name_of_string(name));
	const char *found = nc_words_find_blocked(compiled, loose);

	for (int i = 0; i < words.length; i++)
	{
		const NcWord *word = words.items[i];

		if ((found == NULL || found == word->text) &&
			model_blocks(words, word, loose))
			return found != NULL;
	}
	return found == NULL;
}

/* The same for wildcards, whose entries must be their patterns. */
static inline bool
wildcards_agree(NcVector wildcards, NcWildcardList *compiled, const char *name)
{
	const char *found = nc_wildcard_list_match(
		compiled, (NcLoose){nc_name_of_string(name), NULL}, NULL);

	for (int i = 0; i < wildcards.length; i++)
	{
		const NcWildcard *wildcard = wildcards.items[i];

		if ((found == NULL || found == wildcard->entry) &&
			model_wildcard(wildcard->entry, name))
			return found != NULL;
	}
	return found == NULL;
}

static inline void
add_word(NcVector *words, const char *text, NcWordKind kind)
{
	NcWord *word = nc_alloc(1, sizeof(NcWord));

	*word = (NcWord){text, kind};
	nc_vector_append(words, word);
}

static inline void
add_wildcard(NcVector *wildcards, const char *text, int64_t expires_at)
{
	NcWildcard *wildcard = nc_alloc(1, sizeof(NcWildcard));

	*wildcard = (NcWildcard){text, nc_name_of_string(text), expires_at};
	nc_vector_append(wildcards, wildcard);
}

#endif
