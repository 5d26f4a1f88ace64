/*
 * translations.c
 *		Choosing among translations by the languages that a person asks for.
 *
 * A request is a language tag ("pt-BR"), a locale's name ("fa_IR.UTF-8"), or a
 * list as in HTTP's Accept-Language ("da, en-GB;q=0.8").  Requests often come
 * straight from a browser, so we skip any part that we cannot parse.
 */
#include "core/languages.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TAG_CHARACTERS LETTERS "0123456789-_"

/* The weight of a language that has no "q", in thousandths. */
#define FULL_WEIGHT 1000

/* Only the first MAX_REQUESTED languages of a request are considered. */
#define MAX_REQUESTED 32

/* True for a language code of two or three letters, with optional subtags. */
bool
nc_is_language_tag(const char *string)
{
	size_t letters = strspn(string, LETTERS);

	return letters >= 2 && letters <= 3 && letters == strcspn(string, "-_") &&
		   string[strspn(string, TAG_CHARACTERS)] == '\0';
}

/* Takes the first subtag off *tag, and returns it.  Empty if none is left. */
static NcName
next_subtag(const char **tag)
{
	NcName subtag = {*tag, (int) strspn(*tag, LETTERS "0123456789")};

	*tag += subtag.length;
	if (**tag == '-' || **tag == '_')
		(*tag)++;
	return subtag;
}

static bool
same_subtag(NcName a, NcName b)
{
	for (int i = 0; i < a.length && a.length == b.length; i++)
	{
		if ((a.bytes[i] | 0x20) != (b.bytes[i] | 0x20))
			return false;
	}
	return a.length == b.length;
}

/*
 * Scores how well an offered tag suits a wanted tag.  Higher is better, and 0
 * means a different language.  For "pt-BR", the best offer is "pt-BR", then
 * "pt", then "pt-PT".
 */
static int
closeness(const char *wanted, const char *offered)
{
	for (int shared = 0;; shared++)
	{
		NcName subtag = next_subtag(&offered);

		if (subtag.length == 0)
			return 2 * shared;
		if (!same_subtag(subtag, next_subtag(&wanted)))
			return NC_MAX(2 * shared - 1, 0);
	}
}

/* Returns the index of the offered tag that is closest to "wanted", or -1. */
static int
closest(const char *wanted, const char *const *offered, int count)
{
	int best = -1;
	int best_closeness = 0;

	for (int i = 0; i < count; i++)
	{
		int value = (wanted[0] | 0x20) == (offered[i][0] | 0x20) ?
						closeness(wanted, offered[i]) :
						0;

		if (value > best_closeness)
		{
			best = i;
			best_closeness = value;
		}
	}
	return best;
}

/* Returns the "q" of a request's first language, in thousandths. */
static int
weight_of(const char *request)
{
	const char *q = request + strcspn(request, "=,");
	int weight = 0;

	if (*q != '=')
		return FULL_WEIGHT;
	q += 1 + strspn(q + 1, " ");
	for (int unit = *q == '.' ? FULL_WEIGHT / 10 : FULL_WEIGHT;
		 nc_code_in(*q, ".0123456789"); q++)
	{
		if (*q == '.')
			continue;
		weight += (*q - '0') * unit;
		unit /= 10;
	}
	return weight;
}

/*
 * Returns the index of the offered tag that best suits a request.  If none
 * suits it, returns the index of NC_FALLBACK_LANGUAGE, or -1 if that is not
 * offered.
 */
int
nc_choose_language(const char *request, const char *const *offered, int count)
{
	int best = -1;
	int best_weight = 0;

	for (int i = 0; i < MAX_REQUESTED && *request != '\0'; i++)
	{
		int weight;
		int found;

		request += strspn(request, ", \t");
		weight = weight_of(request);
		found = weight > best_weight ? closest(request, offered, count) : -1;
		if (found >= 0)
		{
			best = found;
			best_weight = weight;
		}
		request += strcspn(request, ",");
	}
	return best >= 0 ? best : closest(NC_FALLBACK_LANGUAGE, offered, count);
}

/* Returns the text that suits a request best, or NULL if none does. */
const char *
nc_translation_for(const NcTranslations *translations, const char *request)
{
	int index = nc_choose_language(
		request, (const char *const *) translations->languages.items,
		translations->languages.length);

	return index >= 0 ? translations->texts.items[index] : NULL;
}
