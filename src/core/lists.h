/*
 * lists.h
 *		Matching names against lists of wildcards and words, and reading lists.
 *
 * A name is matched either case-folded or in its loose form; see loose.c.
 */
#ifndef NC_CORE_LISTS_H
#define NC_CORE_LISTS_H

#include "core/unicode.h"

/* What lies at an offset of a loose form, from the weakest to the strongest. */
typedef enum NcEdge
{
	NC_NO_EDGE,		   /* within one character, as in the "rn" of an "m" */
	NC_CHARACTER_EDGE, /* between two characters of a word */
	NC_WORD_EDGE	   /* an end, a dropped separator, or where a run of digits
						* and signs starts or stops */
} NcEdge;

/* A loose form.  With NULL for "edges", it is a case-folded name instead. */
typedef struct NcLoose
{
	NcName text;		  /* may be empty; a loose form never contains "*" */
	const uint8_t *edges; /* an NcEdge for each offset, text.length included */
} NcLoose;

/* Room for the loose form of a short ASCII name, and for a last wide copy. */
typedef struct NcLooseBuffer
{
	char bytes[2 * NC_SHORT_NAME_BYTES + 4];
	uint8_t edges[2 * NC_SHORT_NAME_BYTES + 4];
} NcLooseBuffer;

#define NC_NEVER_EXPIRES INT64_MAX

/* A pattern in which "*" matches any run of characters. */
typedef struct NcWildcard
{
	const char *entry;	/* as it is stored */
	NcName pattern;		/* case-folded; it need not have a star */
	int64_t expires_at; /* by nc_host_now() */
} NcWildcard;

typedef enum NcWordKind
{
	NC_WHOLE_WORD, /* the name, or a part between separators and digits */
	NC_ANYWHERE,
	NC_ALLOWED_WORD, /* an exception: a match inside it does not count */
	NC_WORD_KINDS
} NcWordKind;

typedef struct NcWord
{
	const char *text; /* case-folded */
	NcWordKind kind;
} NcWord;

/* Compiled lists. */
typedef struct NcMatcher NcWildcardList;
typedef struct NcWords NcWords;

/* What a line of a file seems to be. */
typedef enum NcLineForm
{
	NC_PLAIN_LINE,
	NC_CSV_LINE,
	NC_JSON_LINE,
	NC_BULLET_LINE, /* of YAML or Markdown */
	NC_GARBLED_LINE /* read in the wrong encoding, or not text at all */
} NcLineForm;

typedef struct NcAutomaton NcAutomaton;

/* A string for an automaton to find, and the number to report for it. */
typedef struct NcNeedle
{
	NcName text;
	int number;
} NcNeedle;

/* Is told that a string ends at an offset.  Returns true to stop the search. */
typedef bool (*NcFound)(void *arg, int number, int end);

/* loose.c */
extern NcLoose nc_loose(NcName name);
extern NcLoose nc_loose_in(NcName name, NcLooseBuffer *buffer);
extern bool nc_loose_drops(NcCode code);
extern int nc_loose_ascii_class(char character);

/* lists.c */
extern bool nc_wildcard_matches(NcName pattern, NcName name);
extern NcWildcardList *nc_wildcard_list_compile(NcVector wildcards,
												bool loosely);
extern const char *nc_wildcard_list_match(NcWildcardList *list, NcLoose name,
										  const NcWords *exceptions);
extern NcWords *nc_words_compile(NcVector words);
extern const char *nc_words_find_blocked(const NcWords *words, NcLoose name);
extern NcVector nc_words_blocked(const NcWords *words, NcWordKind kind);

/* list_file.c */
extern bool nc_next_line(NcName *rest, NcName *line);
extern NcName nc_line_entry(NcName line);
extern NcLineForm nc_line_form(NcName entry);

/* automaton.c */
extern NcAutomaton *nc_automaton_build(const NcNeedle *sorted, int count);
extern bool nc_automaton_search(const NcAutomaton *automaton, NcName text,
								NcFound found, void *arg);

static inline bool
nc_has_wildcard(NcName name)
{
	return memchr(name.bytes, '*', name.length) != NULL;
}

#endif
