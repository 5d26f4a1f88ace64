/*
 * lists.h
 *		Matching names against reservations and blocked words, and reading list
 *		files.
 *
 * Matching has two steps.  First a name's coarse key (loose.c) finds the
 * entries that the name might match (lists.c).  Then disguise.c compares the
 * name with each of those entries.  That test has a direction: the name "4dmin"
 * matches the entry "admin", but the name "admin" does not match the entry
 * "4dmin".
 */
#ifndef NC_CORE_LISTS_H
#define NC_CORE_LISTS_H

#include "core/hash.h"
#include "core/languages.h"

/*
 * Raise this whenever the results of nc_loose_hash() change, because filters of
 * those hashes are saved to disk and sent to mirrors.
 */
#define NC_LOOSE_HASH_VERSION 2

/* A name of up to this many bytes is read without allocating memory. */
#define NC_LOOSE_BYTES 63

#define NC_NEVER_EXPIRES INT64_MAX

/* The kind of a character, or of one part of its decomposition. */
typedef enum NcGlyphKind
{
	NC_SMALL_LETTER, /* or a letter of a script with no case */
	NC_CAPITAL_LETTER,
	NC_UNSPACED_LETTER, /* of a script written without spaces */
	NC_DIGIT,
	NC_SIGN,		  /* such as "@", which can be read as a letter */
	NC_SPELLING_MARK, /* a vowel sign, a tone mark or the like */

	/* Characters of these kinds yield no glyph. */
	NC_PUNCTUATION,
	NC_ACCENT,
	NC_UNSEEN
} NcGlyphKind;

/* The kinds of boundary that can precede a glyph.  Several bits may be set. */
typedef enum NcEdge
{
	NC_GLYPH_EDGE = 1 << 0,		/* always set */
	NC_CHARACTER_EDGE = 1 << 1, /* not set inside a ligature or a syllable */
	NC_WORD_EDGE = 1 << 2,		/* a word may start or end here */
	NC_GAP = 1 << 3,	  /* punctuation or white space was dropped here */
	NC_NAME_EDGE = 1 << 4 /* the start or the end of the name */
} NcEdge;

/* One letter, digit or sign of a name, with its accents. */
typedef struct NcGlyph
{
	NcCode code;	  /* case-folded and decomposed, without the accents */
	NcCode look;	  /* equal for glyphs that can be confused */
	uint32_t accents; /* a hash of the accents; 0 if none */
	uint8_t kind;	  /* an NcGlyphKind */
	uint8_t edge;	  /* NcEdge bits */
	int start;		  /* byte offsets of its character in the name */
	int end;
	int place; /* position of its letter in the coarse key */
} NcGlyph;

/* Flags for what a name contains anywhere. */
typedef enum NcContents
{
	NC_HAS_NON_ASCII = 1 << 0,
	NC_HAS_LATIN = 1 << 1,
	NC_HAS_OTHER_SCRIPT = 1 << 2,
	NC_HAS_SECOND_LOOK = 1 << 3, /* see second_look() in loose.c */
	NC_MAY_HAVE_CAPITAL = 1 << 4 /* a capital, or an unknown character */
} NcContents;

/*
 * A name's loose form: its coarse key, and usually its glyphs.  The struct
 * points into itself, so it must not be copied.
 */
typedef struct NcLoose
{
	NcName text;
	int contents; /* NcContents bits */
	NcCode *key;  /* the coarse key, followed by a 0 */
	int key_length;

	/* Bit i is set if a word may start or end at position i of the key. */
	uint64_t word_edges;

	/*
	 * The glyphs, or NULL if nc_loose_skim() omitted them.  glyphs[nglyphs] is
	 * a sentinel that matches nothing, and whose "edge" describes the name's
	 * end.
	 */
	NcGlyph *glyphs;
	int nglyphs;

	/*
	 * A second loose form of the name, or NULL.  See second_look() in loose.c.
	 */
	struct NcLoose *second;

	/* Where "key" and "glyphs" point, unless the name is long. */
	NcCode key_space[NC_LOOSE_BYTES + 1];
	NcGlyph glyph_space[NC_LOOSE_BYTES + 1];
} NcLoose;

typedef enum NcEntryKind
{
	NC_WHOLE_WORD,	 /* blocked where it is a whole word */
	NC_ANYWHERE,	 /* blocked as any part of a name */
	NC_ALLOWED_WORD, /* an exception: a match inside it does not count */
	NC_RESERVED_NAME /* matches a whole name; "*" matches any text */
} NcEntryKind;

#define NC_WORD_KINDS NC_RESERVED_NAME

/* A set of entries of any kinds.  More can be added between searches. */
typedef struct NcMatcher NcMatcher;

/* The parts of a policy that affect matching.  A zeroed struct is valid. */
typedef struct NcMatching
{
	NcMatcher *exceptions; /* the matcher with the allowed words, or NULL */
	bool lookalikes;	   /* reservations also match in disguise */
	NcLanguages languages; /* their letters stand for themselves */

	/*
	 * If set, this is called to confirm each match.  The host can then leave
	 * deleted entries in a matcher instead of rebuilding it.
	 */
	bool (*is_listed)(void *arg, const char *entry, NcEntryKind kind);
	void *arg;
} NcMatching;

/* The format that one line of a list file suggests. */
typedef enum NcLineForm
{
	NC_PLAIN_LINE,
	NC_DELIMITED_LINE, /* either CSV or a phrase with a comma */
	NC_CSV_LINE,
	NC_JSON_LINE,
	NC_BULLET_LINE, /* an item in YAML or Markdown */
	NC_GARBLED_LINE /* read in the wrong encoding, or not text at all */
} NcLineForm;

/* loose.c */
extern void nc_loose_read(NcLoose *loose, NcName name);
extern void nc_loose_skim(NcLoose *loose, NcName name);
extern void nc_loose_free(NcLoose *loose);
extern uint64_t nc_hash_loosely(NcName name);
extern bool nc_loose_drops(NcCode code);

/* disguise.c */
extern int nc_disguise_end(const NcLoose *name, int start, const NcLoose *entry,
						   NcEntryKind kind, NcEdge start_edge, NcEdge end_edge,
						   const NcLanguages *languages);

/* lists.c */
extern NcMatcher *nc_matcher_create(void);
extern void nc_matcher_add(NcMatcher *list, NcName text, NcEntryKind kind,
						   int64_t expires_at);
extern int nc_matcher_length(const NcMatcher *list);
extern const char *nc_matcher_find(NcMatcher *list, const NcLoose *name,
								   const NcMatching *matching);
extern bool nc_reservation_matches(NcName reservation, const NcLoose *name,
								   const NcMatching *matching);
extern bool nc_wildcard_matches(NcName pattern, NcName name);
extern bool nc_next_piece(NcName *rest, NcName *piece);

/* list_file.c */
extern bool nc_next_line(NcName *rest, NcName *line);
extern NcName nc_line_entry(NcName line);
extern NcLineForm nc_line_form(NcName entry);

/* Hashes a coarse key, as the filter of reservations does. */
static inline uint64_t
nc_loose_hash(const NcLoose *loose)
{
	return nc_hash(loose->key, loose->key_length * sizeof(NcCode));
}

/* Returns false only if no word starts or ends at this position of the key. */
static inline bool
nc_may_be_word_edge(const NcLoose *name, int place)
{
	return place > NC_LOOSE_BYTES || (name->word_edges >> place & 1) != 0;
}

static inline bool
nc_has_wildcard(NcName name)
{
	return memchr(name.bytes, '*', name.length) != NULL;
}

#endif
