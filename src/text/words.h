/*
 * words.h
 *		Finding blocked words in a name, and the allowed words that excuse them.
 */
#ifndef NC_WORDS_H
#define NC_WORDS_H

#include "nodes/pg_list.h"

#include "text/loose.h"

typedef enum NcWordKind
{
	NC_WHOLE_WORD, /* the name, or a part between separators and digits */
	NC_ANYWHERE,
	NC_ALLOWED_WORD,
	NC_WORD_KINDS
} NcWordKind;

typedef struct NcWord
{
	const char *text; /* case-folded */
	NcWordKind kind;
} NcWord;

/* The bytes of a text that something matched. */
typedef struct NcSpan
{
	int start;
	int end;
} NcSpan;

typedef struct NcWords NcWords;

extern NcWords *nc_words_compile(List *words);
extern const char *nc_words_find_blocked(const NcWords *words, NcLoose name);

/* "words" may be NULL.  A name with no edges is case-folded, and not loose. */
extern bool nc_words_allow(const NcWords *words, NcLoose name, NcSpan match);
extern List *nc_words_blocked(const NcWords *words, NcWordKind kind);

#endif
