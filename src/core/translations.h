/*
 * translations.h
 *		Choosing among translations by the languages that a person asks for.
 *
 * A request is a language tag ("pt-BR"), a locale's name ("fa_IR.UTF-8"), or a
 * list as in HTTP's Accept-Language ("da, en-GB;q=0.8").  It often comes
 * straight from a browser, so what cannot be understood is skipped.
 */
#ifndef NC_CORE_TRANSLATIONS_H
#define NC_CORE_TRANSLATIONS_H

#include "core/text.h"

#define NC_FALLBACK_LANGUAGE "en"

/* One text in several languages. */
typedef struct NcTranslations
{
	NcVector languages; /* tags, as C strings */
	NcVector texts;		/* in the same order */
} NcTranslations;

extern bool nc_is_language_tag(const char *string);
extern int nc_choose_language(const char *request, const char *const *offered,
							  int count);
extern const char *nc_translation_for(const NcTranslations *translations,
									  const char *request);

#endif
