/*
 * lists.h
 *		Matching names against reservations and words, and reading list files.
 *
 * A name's coarse key finds the entries that it might match (loose.c, lists.c),
 * and a test in one direction decides: a character of the name may stand for a
 * letter of the entry, but not the reverse (disguise.c).
 */
#ifndef NC_CORE_LISTS_H
#define NC_CORE_LISTS_H

#include "core/hash.h"
#include "core/languages.h"

/* Changes whenever nc_loose_hash() does, since filters are saved and sent. */
#define NC_LOOSE_HASH_VERSION 2

/* A name of up to this many bytes is read without allocating memory. */
#define NC_LOOSE_BYTES 63

#define NC_NEVER_EXPIRES INT64_MAX

typedef enum NcGlyphKind
{
	NC_SMALL_LETTER, /* or one of a script that has no case */
	NC_CAPITAL_LETTER,
	NC_UNSPACED_LETTER, /* of a script that is written without spaces */
	NC_DIGIT,
	NC_SIGN,		  /* such as "@", which can be read as a letter */
	NC_SPELLING_MARK, /* a vowel sign, a tone mark or the like */

	/* These make no glyph. */
	NC_PUNCTUATION,
	NC_ACCENT,
	NC_UNSEEN
} NcGlyphKind;

/* What comes before a glyph.  These are bits, and several may be set. */
typedef enum NcEdge
{
	NC_GLYPH_EDGE = 1 << 0,		/* always set */
	NC_CHARACTER_EDGE = 1 << 1, /* not set inside a Hangul syllable, say */
	NC_WORD_EDGE = 1 << 2,
	NC_GAP = 1 << 3, /* punctuation or white space was dropped */
	NC_NAME_EDGE = 1 << 4
} NcEdge;

/* One letter, digit or sign of a name, with its accents. */
typedef struct NcGlyph
{
	NcCode code;	  /* case-folded and decomposed, without the accents */
	NcCode look;	  /* the same for all that can be taken for each other */
	uint32_t accents; /* a hash; 0 if there are none */
	uint8_t kind;	  /* an NcGlyphKind */
	uint8_t edge;	  /* NcEdge bits */
	int start;		  /* the byte offsets of its character in the name */
	int end;
	int place; /* of its letter in the key */
} NcGlyph;

/* What a name has somewhere.  These are bits. */
typedef enum NcContents
{
	NC_HAS_NON_ASCII = 1 << 0,
	NC_HAS_LATIN = 1 << 1,
	NC_HAS_OTHER_SCRIPT = 1 << 2,
	NC_HAS_SECOND_LOOK = 1 << 3, /* a character that can be read in two ways */
	NC_HAS_WIDE_KEY = 1 << 4,	 /* a letter of the key is not ASCII */
	NC_MAY_HAVE_CAPITAL = 1 << 5 /* one, or a character that is new to us */
} NcContents;

/* A name's loose form.  It points into itself, so it cannot be copied. */
typedef struct NcLoose
{
	NcName text;
	int contents; /* NcContents bits */
	NcCode *key;  /* the coarse key, in which no letter comes twice in a row */
	char *narrow_key;	 /* the same as bytes, unless NC_HAS_WIDE_KEY */
	int key_length;		 /* "key" has a 0 after that many */
	uint64_t word_edges; /* a bit for each place in the key that may have one */

	/* NULL if the name was only skimmed.  One more than counted has its end. */
	NcGlyph *glyphs;
	int nglyphs;
	struct NcLoose *second; /* the name read by its second looks, or NULL */

	NcCode key_space[NC_LOOSE_BYTES + 1];
	char narrow_space[NC_LOOSE_BYTES + 1];
	NcGlyph glyph_space[NC_LOOSE_BYTES + 1];
} NcLoose;

typedef enum NcEntryKind
{
	NC_WHOLE_WORD,	 /* is blocked between two edges of words */
	NC_ANYWHERE,	 /* is blocked as any part of a name */
	NC_ALLOWED_WORD, /* an exception: a match inside it does not count */
	NC_RESERVED_NAME /* of a whole name; "*" matches any run of characters */
} NcEntryKind;

#define NC_WORD_KINDS NC_RESERVED_NAME

/* Entries of any kinds.  More can be added between searches. */
typedef struct NcMatcher NcMatcher;

/* The policy under which a name is matched.  A struct of zeros is valid. */
typedef struct NcMatching
{
	NcMatcher *exceptions; /* a list whose allowed words apply, or NULL */
	bool lookalikes;	   /* reservations match loosely, as words always do */
	NcLanguages languages; /* their letters stand for no others */

	/* If set, confirms each match, so a matcher may keep removed entries. */
	bool (*is_listed)(void *arg, const char *entry, NcEntryKind kind);
	void *arg;
} NcMatching;

/* What a line of a file seems to be. */
typedef enum NcLineForm
{
	NC_PLAIN_LINE,
	NC_DELIMITED_LINE, /* a phrase with a comma, or CSV; other lines tell */
	NC_CSV_LINE,
	NC_JSON_LINE,
	NC_BULLET_LINE, /* of YAML or Markdown */
	NC_GARBLED_LINE /* read in the wrong encoding, or not text at all */
} NcLineForm;

/* loose.c */
extern void nc_loose_read(NcLoose *loose, NcName name);
extern void nc_loose_skim(NcLoose *loose, NcName name);
extern void nc_loose_free(NcLoose *loose);
extern const char *nc_ascii_key(NcName name);
extern uint64_t nc_hash_loosely(NcName name);
extern bool nc_loose_drops(NcCode code);
extern NcGlyphKind nc_glyph_kind(NcCode code);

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

/* Hashes a coarse key.  An ASCII one is hashed as text, as a mirror does it. */
static inline uint64_t
nc_loose_hash(const NcLoose *loose)
{
	if ((loose->contents & NC_HAS_WIDE_KEY) != 0)
		return nc_hash((char *) loose->key, loose->key_length * sizeof(NcCode));
	return nc_hash(loose->narrow_key, loose->key_length);
}

/* False if a word surely neither starts nor ends at a place in a key. */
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
