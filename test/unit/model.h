/*
 * model.h
 *		Naive models of list matching, for the property tests and the fuzzer.
 *
 * They try every entry at every place, so they need no key and no trie.  They
 * share the reading of a name, and the test of one entry, with the core.
 */
#ifndef NC_TEST_MODEL_H
#define NC_TEST_MODEL_H

#include "core/lists.h"

/* A matcher, and its entries by their kinds. */
typedef struct Model
{
	NcMatcher *matcher;
	NcVector entries[NC_WORD_KINDS + 1];
} Model;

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

static inline void
model_add(Model *model, const char *entry, NcEntryKind kind)
{
	nc_vector_append(&model->entries[kind], entry);
	nc_matcher_add(model->matcher, nc_name_of_string(entry), kind,
				   NC_NEVER_EXPIRES);
}

/* True if a name has an allowed word's glyphs and gaps from this glyph on. */
static inline bool
is_spelled_at(const NcLoose *name, int at, const NcLoose *word)
{
	for (int i = 0; i <= word->nglyphs; i++)
	{
		const NcGlyph *glyph = &name->glyphs[at + i];
		const NcGlyph *wanted = &word->glyphs[i];
		bool is_inner = i > 0 && i < word->nglyphs;

		if ((is_inner || (wanted->edge & NC_GAP) != 0) &&
			(glyph->edge & NC_GAP) != (wanted->edge & NC_GAP))
			return false;
		if (i < word->nglyphs &&
			(glyph->code != wanted->code || glyph->accents != wanted->accents))
			return false;
	}
	return word->nglyphs > 0;
}

/* True if an allowed word covers the bytes from "start" to "end". */
static inline bool
model_excuses(const Model *model, const NcLoose *name, int start, int end)
{
	NcVector allowed = model->entries[NC_ALLOWED_WORD];

	for (int i = 0; i < allowed.length; i++)
	{
		NcLoose word;

		nc_loose_read(&word, nc_name_of_string(allowed.items[i]));
		for (int at = 0; at + word.nglyphs <= name->nglyphs; at++)
		{
			if (is_spelled_at(name, at, &word) &&
				name->glyphs[at].start <= start &&
				end <= name->glyphs[at + word.nglyphs - 1].end)
				return true;
		}
	}
	return false;
}

/* True if one entry matches one reading of a name. */
static inline bool
model_matches(const Model *model, const char *entry, NcEntryKind kind,
			  const NcLoose *name, const NcLoose *reading,
			  const NcMatching *matching)
{
	NcEdge edge = kind == NC_WHOLE_WORD ? NC_WORD_EDGE : NC_CHARACTER_EDGE;
	NcLoose word;

	if (kind == NC_RESERVED_NAME)
		return nc_reservation_matches(nc_name_of_string(entry), reading,
									  matching);
	nc_loose_read(&word, nc_name_of_string(entry));
	for (int at = 0; word.nglyphs > 0 && at < reading->nglyphs; at++)
	{
		int end = nc_disguise_end(reading, at, &word, kind, edge, edge,
								  &matching->languages);

		if (end >= 0 && !model_excuses(model, name, reading->glyphs[at].start,
									   reading->glyphs[end - 1].end))
			return true;
	}
	return false;
}

/* True if the core names an entry that matches, or rightly names none. */
static inline bool
model_agrees(const Model *model, const char *name, bool lookalikes,
			 bool *matches)
{
	NcMatching matching = {model->matcher, .lookalikes = lookalikes};
	const char *found;
	NcLoose skimmed, loose;

	nc_loose_skim(&skimmed, nc_name_of_string(name));
	nc_loose_read(&loose, nc_name_of_string(name));
	found = nc_matcher_find(model->matcher, &skimmed, &matching);
	*matches = found != NULL;
	for (NcEntryKind kind = 0; kind <= NC_WORD_KINDS; kind++)
	{
		for (int i = 0;
			 kind != NC_ALLOWED_WORD && i < model->entries[kind].length; i++)
		{
			const char *entry = model->entries[kind].items[i];

			if ((found == NULL || strcmp(found, entry) == 0) &&
				(model_matches(model, entry, kind, &loose, &loose, &matching) ||
				 (loose.second != NULL &&
				  model_matches(model, entry, kind, &loose, loose.second,
								&matching))))
				return found != NULL;
		}
	}
	return found == NULL;
}

#endif
