/*
 * loose.c
 *		Reading a name as glyphs, and computing its coarse key.
 *
 * If disguise.c could match a text with an entry, the two have the same coarse
 * key.  The key consists of the glyphs' looks, so it has no case, accents or
 * punctuation, and digits and signs appear as letters: "4dm1n" has the key of
 * "admin".  "r", "n" and "m" are merged, because "rn" can be read as "m".  A
 * run of the same letter counts once.  scripts/unicode/generate.c decides each
 * character's look.
 *
 * Each character is read without regard to its neighbours.  So the key of a
 * substring is a substring of the name's key, whichever case and normal form
 * the two are written in.
 *
 * Most names match no entry, and need only their key.  nc_loose_skim() computes
 * the key much faster than nc_loose_read() computes the glyphs.
 */
#include "core/lists.h"
#include "core/lookalike.h"

#include "core/generated/loose.h"

#define CACHED_CHARACTERS 2048
#define MAX_PARTS (3 * NC_MAX_MAPPED_CODES)
#define DOT_ABOVE 0x307
#define MULTIPLIER 0x9E3779B1U

#define UNSPACED_SCRIPTS                                                       \
	(NC_CHINESE | NC_JAPANESE | NC_THAI | NC_LAO | NC_KHMER | NC_MYANMAR |     \
	 NC_TIBETAN)

/* The three combinations of NcEdge bits that occur between two characters. */
#define INSIDE (NC_GLYPH_EDGE | NC_CHARACTER_EDGE)
#define BREAK (INSIDE | NC_WORD_EDGE)
#define GAP (BREAK | NC_GAP)

/* The values of class_rows. */
typedef enum NcLooseClass
{
	LETTER,
	IGNORED, /* accents and invisible characters */
	SEPARATOR,
	SIGN /* a digit, or a sign that is read as a letter */
} NcLooseClass;

/* What one character contributes to a loose form. */
typedef struct CharacterInfo
{
	NcCode character;
	NcCode skimmable;  /* "character" if skim() can handle it, or else 0 */
	NcCode letter;	   /* its letter in the key; 0 if it yields no glyph */
	NcGlyph glyph;	   /* its first glyph, with no edge or position */
	uint8_t contents;  /* NcContents bits */
	bool is_single;	   /* it decomposes to just one code point */
	uint8_t continues; /* no word edge if it follows this NcGlyphKind */
} CharacterInfo;

static CharacterInfo cache[CACHED_CHARACTERS];

/* The state of reading a name. */
typedef struct Reader
{
	NcLoose *loose;
	int capacity;		  /* of loose->glyphs and of loose->key */
	NcGlyphKind previous; /* kind of the last letter, digit or separator */
} Reader;

/* The edge between two characters, as edges[first's kind][second's kind]. */
static const uint8_t edges[NC_PUNCTUATION + 1][NC_PUNCTUATION] = {
	[NC_SMALL_LETTER] = {INSIDE, BREAK, BREAK, BREAK, BREAK, INSIDE},
	[NC_CAPITAL_LETTER] = {INSIDE, INSIDE, BREAK, BREAK, BREAK, INSIDE},
	[NC_UNSPACED_LETTER] = {BREAK, BREAK, BREAK, BREAK, BREAK, INSIDE},
	[NC_DIGIT] = {BREAK, BREAK, BREAK, INSIDE, BREAK, INSIDE},
	[NC_SIGN] = {BREAK, BREAK, BREAK, BREAK, INSIDE, INSIDE},
	[NC_SPELLING_MARK] = {INSIDE, BREAK, BREAK, BREAK, BREAK, INSIDE},
	[NC_PUNCTUATION] = {GAP, GAP, GAP, GAP, GAP, GAP},
};

static NcLooseClass
class_of(NcCode code)
{
	return nc_table_value(NC_UNICODE_TABLE(class_rows), code);
}

/*
 * True if a loose form has no glyph for the character: it is an accent, a
 * space, punctuation, or invisible.
 */
bool
nc_loose_drops(NcCode code)
{
	return class_of(code) == IGNORED || class_of(code) == SEPARATOR;
}

/* Classifies a code point that has no decomposition. */
static NcGlyphKind
glyph_kind(NcCode code)
{
	NcScripts scripts = nc_code_scripts(code);
	NcCode lowered[NC_MAX_MAPPED_CODES];

	/*
	 * In the scripts from Devanagari to Tai Tham, every mark is part of the
	 * spelling: even a different tone mark makes a different word.
	 */
	if (nc_code_has(code, NC_CATEGORY_MARK) && !nc_is_invisible(code))
		return class_of(code) == LETTER ||
					   nc_code_between(code, 0x900, 0x1AAF) ?
				   NC_SPELLING_MARK :
				   NC_ACCENT;
	if (class_of(code) == IGNORED)
		return NC_UNSEEN;
	if (class_of(code) == SEPARATOR)
		return NC_PUNCTUATION;
	if (class_of(code) == SIGN)
		return nc_code_has(code, NC_CATEGORY_DIGIT) ? NC_DIGIT : NC_SIGN;
	if (scripts != NC_ALL_SCRIPTS && (scripts & UNSPACED_SCRIPTS) != 0)
		return NC_UNSPACED_LETTER;
	nc_code_lower(code, lowered);
	return lowered[0] != code ? NC_CAPITAL_LETTER : NC_SMALL_LETTER;
}

/*
 * Returns the look of a case-folded code point.  If it looks like a sequence of
 * characters, we return a hash of the sequence, beyond Unicode's range, so that
 * it remains a single glyph.
 */
static NcCode
look_of(NcCode code)
{
	NcCode looks[NC_MAX_MAPPED_CODES];
	int count = nc_table_map(NC_UNICODE_TABLE(loose_rows), code, looks);
	NcCode hash = 0;

	if (count == 1)
		return looks[0];
	if (count == 2 && looks[0] == 'r' && looks[1] == 'n')
		return 'm';
	for (int i = 0; i < count; i++)
		hash = (hash + looks[i]) * MULTIPLIER;
	return hash >> 8 | 0x800000;
}

/* Stores a character's NFKD, case-folded, and returns its length. */
static int
decompose(NcCode character, NcCode parts[MAX_PARTS])
{
	NcCode unfolded[NC_MAX_MAPPED_CODES];
	int count = nc_code_nfkd(character, unfolded);
	int length = 0;

	for (int i = 0; i < count; i++)
		length += nc_code_fold(unfolded[i], parts + length);
	return length;
}

/* True if the code points are all ASCII letters. */
static bool
are_ascii_letters(const NcCode *codes, int count)
{
	for (int i = 0; i < count; i++)
	{
		if (!nc_code_between(codes[i] | 0x20, 'a', 'z'))
			return false;
	}
	return count > 0;
}

/*
 * Stores a character's "second look", which is the ASCII letters that it
 * resembles as typed, and returns their number, which may be 0.  The glyph's
 * own look can differ, because it is taken after decomposing and folding.  For
 * example, a Greek capital nu looks like "N", but its small form looks like
 * "v".
 */
static int
second_look(NcCode character, NcCode folded, NcCode letters[MAX_PARTS])
{
	int count = nc_table_map(NC_UNICODE_TABLE(loose_rows), folded, letters);

	if (count == 1 || !are_ascii_letters(letters, count))
		count = nc_code_look(character, letters);
	return are_ascii_letters(letters, count) ? count : 0;
}

/* Returns the NcContents bits of a character, given its first glyph. */
static int
contents_of(NcCode character, const NcGlyph *glyph)
{
	NcCode letters[MAX_PARTS];
	int count = second_look(character, glyph->code, letters);
	int contents = character >= NC_ASCII_CODES ? NC_HAS_NON_ASCII : 0;

	if (contents != 0 && glyph->kind < NC_SPELLING_MARK &&
		(count > 1 ||
		 (count == 1 && look_of(letters[0] | 0x20) != glyph->look)))
		contents |= NC_HAS_SECOND_LOOK;
	if (glyph->kind <= NC_UNSPACED_LETTER)
		contents |= (nc_code_scripts(glyph->code) & NC_LATIN) != 0 ?
						NC_HAS_LATIN :
						NC_HAS_OTHER_SCRIPT;
	if (glyph->kind == NC_CAPITAL_LETTER ||
		(glyph->kind == NC_SMALL_LETTER &&
		 !nc_code_has(character, NC_CATEGORY_LETTER)))
		contents |= NC_MAY_HAVE_CAPITAL;
	return contents;
}

/* Fills in a cache entry.  Not inlined, to keep the callers' loops short. */
static __attribute__((noinline)) void
compute_info(NcCode character, CharacterInfo *info)
{
	NcCode parts[MAX_PARTS];
	NcGlyph glyph = {0};
	int count;

	nc_code_nfkd(character, parts);
	glyph.kind = glyph_kind(parts[0]);
	count = decompose(character, parts);
	if (glyph.kind == NC_ACCENT)
		glyph.kind = glyph_kind(parts[0]); /* U+0345 folds to a letter */
	glyph.code = glyph.kind == NC_DIGIT ?
					 (NcCode) ('0' + nc_code_digit_value(parts[0])) :
					 parts[0];
	glyph.look = look_of(glyph.code);

	*info = (CharacterInfo){character,
							character,
							.glyph = glyph,
							.contents = contents_of(character, &glyph),
							.is_single = count == 1,
							.continues = glyph.kind};
	for (int i = 1; i < count; i++)
	{
		if (glyph_kind(parts[i]) != NC_ACCENT)
			info->skimmable = 0;
	}
	if (glyph.kind == NC_CAPITAL_LETTER || glyph.kind == NC_UNSPACED_LETTER)
		info->continues = UINT8_MAX;
	if (glyph.kind < NC_PUNCTUATION)
		info->letter = nc_code_in(glyph.look, "rm") ? 'n' : glyph.look;
}

/*
 * Looks a character up in the cache.  The result is valid until the next call.
 */
static inline const CharacterInfo *
character_info(NcCode character)
{
	CharacterInfo *info = &cache[character % CACHED_CHARACTERS];

	if (__builtin_expect(info->character != character, false))
		compute_info(character, info);
	return info;
}

/*
 * Decodes a name's first character.  An unmapped character gets a code that is
 * derived from its bytes, so that different ones do not match each other.
 */
static NcCharacter
decode(NcName rest)
{
	NcCharacter character = {0};

	nc_next_character(&rest, &character);
	if (character.code > NC_LAST_CODE_POINT)
		character.code =
			NC_LAST_CODE_POINT + 1 +
			nc_hash(character.text.bytes, character.text.length) % 0x600000;
	return character;
}

/* Initializes an empty loose form, in which any position may be a word edge. */
static inline void
begin(NcLoose *loose, NcName name, NcGlyph *glyphs)
{
	loose->text = name;
	loose->contents = loose->key_length = loose->nglyphs = 0;
	loose->key = loose->key_space;
	loose->word_edges = UINT64_MAX;
	loose->glyphs = glyphs;
	loose->second = NULL;
}

/*
 * Moves the glyphs and the key to one larger allocation, which has room for one
 * more glyph and the sentinel.
 */
static void
make_room(Reader *reader)
{
	NcLoose *loose = reader->loose;
	NcGlyph *glyphs = nc_grow(NULL, &reader->capacity, loose->nglyphs + 2,
							  sizeof(NcGlyph) + sizeof(NcCode));
	NcCode *key = (NcCode *) (glyphs + reader->capacity);

	memcpy(glyphs, loose->glyphs, loose->nglyphs * sizeof(NcGlyph));
	memcpy(key, loose->key, loose->key_length * sizeof(NcCode));
	nc_loose_free(loose);
	loose->glyphs = glyphs;
	loose->key = key;
}

/*
 * Appends a glyph.  Also appends its letter to the key, unless the key already
 * ends with that letter.
 */
static void
add_glyph(Reader *reader, const CharacterInfo *info, uint8_t edge, int start,
		  int end)
{
	NcLoose *loose = reader->loose;
	NcGlyph *glyph;

	if (loose->nglyphs + 2 > reader->capacity)
		make_room(reader);
	if (loose->key_length == 0 ||
		loose->key[loose->key_length - 1] != info->letter)
		loose->key[loose->key_length++] = info->letter;
	glyph = &loose->glyphs[loose->nglyphs++];
	*glyph = info->glyph;
	glyph->edge = edge;
	glyph->start = start;
	glyph->end = end;
	glyph->place = loose->key_length - 1;
}

/*
 * Adds one code point of a character's decomposition to the loose form.
 * "start" and "end" are the byte offsets of the whole character.
 */
static void
add_part(Reader *reader, const CharacterInfo *info, bool is_first, int start,
		 int end)
{
	NcLoose *loose = reader->loose;
	NcGlyphKind kind = info->glyph.kind;
	NcCode code = info->glyph.code;
	NcGlyph *last = loose->nglyphs > 0 && reader->previous != NC_PUNCTUATION ?
						&loose->glyphs[loose->nglyphs - 1] :
						NULL;

	if (kind == NC_PUNCTUATION)
		reader->previous = kind;
	else if (kind == NC_ACCENT && last != NULL)
	{
		/* Ignore the extra dot that folding gives Turkish's dotted I. */
		if (code != DOT_ABOVE || last->code != 'i')
			last->accents += code * code * MULTIPLIER;
		last->end = end;
	}
	else if (kind < NC_PUNCTUATION && !is_first && last != NULL)
		add_glyph(reader, info, NC_GLYPH_EDGE, start, end);
	else if (kind < NC_PUNCTUATION)
	{
		/* In "XMLFile", a word starts at the last capital of the run. */
		if (kind == NC_SMALL_LETTER && last != NULL &&
			last->kind == NC_CAPITAL_LETTER && last->edge != NC_GLYPH_EDGE)
			last->edge |= NC_WORD_EDGE;
		add_glyph(reader, info, edges[reader->previous][kind], start, end);
		if (kind != NC_SPELLING_MARK || last == NULL)
			reader->previous = kind;
	}
}

/*
 * Adds all parts of a character's decomposition or, with "by_look", all letters
 * of its second look.
 */
static void
add_parts(Reader *reader, CharacterInfo whole, bool by_look, int start, int end)
{
	NcCode parts[MAX_PARTS];
	int count = by_look ?
					second_look(whole.character, whole.glyph.code, parts) :
					decompose(whole.character, parts);

	for (int i = 0; i < count; i++)
	{
		CharacterInfo part = *character_info(parts[i]);

		if (by_look)
			part.glyph.code = whole.glyph.code;
		if (by_look || i == 0)
			part.glyph.kind = whole.glyph.kind;
		add_part(reader, &part, i == 0, start, end);
	}
}

/*
 * Computes one loose form of a name.  With "by_look", each character that has a
 * second look is read by that look.
 */
static void
read_name(NcLoose *loose, NcName name, bool by_look)
{
	Reader reader = {loose, NC_LENGTHOF(loose->glyph_space), NC_SMALL_LETTER};

	begin(loose, name, loose->glyph_space);
	for (int start = 0, end, count = 0; start < name.length; start = end)
	{
		NcCharacter character = decode(nc_name_after(name, start));
		const CharacterInfo *info = character_info(character.code);
		bool uses_look = by_look && (info->contents & NC_HAS_SECOND_LOOK) != 0;

		nc_allow_cancel(count++);
		end = start + character.text.length;
		loose->contents |= info->contents;
		if (info->is_single && !uses_look)
			add_part(&reader, info, true, start, end);
		else
			add_parts(&reader, *info, uses_look, start, end);
	}

	loose->glyphs[loose->nglyphs] =
		(NcGlyph){.kind = NC_PUNCTUATION,
				  .edge = (reader.previous == NC_PUNCTUATION ? GAP : BREAK) |
						  NC_NAME_EDGE,
				  .place = loose->key_length};
	loose->key[loose->key_length] = 0;
	loose->glyphs[0].edge |= BREAK | NC_NAME_EDGE;
}

/*
 * True if a name must also be read by its second looks.  Those are Latin
 * letters, so they matter only in a name that has other Latin letters.
 */
static inline bool
needs_second_reading(int contents)
{
	return (contents & NC_HAS_SECOND_LOOK) != 0 &&
		   (contents & NC_HAS_LATIN) != 0;
}

/*
 * Computes a name's loose form, with its glyphs.  The result points to the
 * name's bytes.  The caller should release it with nc_loose_free().
 */
void
nc_loose_read(NcLoose *loose, NcName name)
{
	read_name(loose, name, false);
	if (needs_second_reading(loose->contents))
	{
		loose->second = nc_host_realloc(NULL, sizeof(NcLoose));
		read_name(loose->second, name, true);
	}
}

/*
 * Computes a short name's key and word edges, but not its glyphs.  Returns
 * false if the name needs nc_loose_read(): it has a character that is not
 * cached or that yields several glyphs, or it needs a second reading.  Every
 * check runs this loop, so the loop calls no function.
 */
static inline bool
skim(NcLoose *loose, NcName name)
{
	const char *end = name.bytes + name.length;
	uint64_t word_edges = 1;
	NcCode last_letter = 0;
	uint8_t last_kind = NC_PUNCTUATION;
	uint8_t contents = 0;
	ptrdiff_t last = -1;

	for (const char *next = name.bytes; next < end;)
	{
		NcCode code = (unsigned char) *next++;
		const CharacterInfo *info;

		if (code >= NC_ASCII_CODES)
		{
			NcCharacter wide =
				nc_read_utf8((NcName){next - 1, (int) (end - next + 1)});

			code = wide.code;
			next += wide.text.length - 1;
		}
		info = &cache[code % CACHED_CHARACTERS];
		if (info->skimmable != code)
			return false;
		contents |= info->contents;
		if (info->letter != 0)
		{
			last += info->letter != last_letter;
			loose->key_space[last] = last_letter = info->letter;
			if (__builtin_expect(info->continues != last_kind, false))
				word_edges |= UINT64_C(1) << last;
		}
		last_kind = info->glyph.kind;
	}
	begin(loose, name, NULL);
	loose->contents = contents;
	loose->key_length = (int) last + 1;
	loose->key_space[last + 1] = 0;
	loose->word_edges = word_edges | UINT64_C(1) << (last + 1);
	return !needs_second_reading(contents);
}

/* Like nc_loose_read(), but omits the glyphs when that is faster. */
void
nc_loose_skim(NcLoose *loose, NcName name)
{
	if (name.length > NC_LOOSE_BYTES ||
		(nc_host_encoding() != NULL && !nc_is_ascii(name)) ||
		!skim(loose, name))
		nc_loose_read(loose, name);
}

/* Frees the memory that reading a long or unusual name allocated. */
void
nc_loose_free(NcLoose *loose)
{
	if (loose->key != loose->key_space)
		nc_free(loose->glyphs);
	if (loose->second == NULL)
		return;
	nc_loose_free(loose->second);
	nc_free(loose->second);
}

/* Computes a name's coarse key, and returns its hash. */
uint64_t
nc_hash_loosely(NcName name)
{
	NcLoose loose;
	uint64_t hash;

	nc_loose_skim(&loose, name);
	hash = nc_loose_hash(&loose);
	nc_loose_free(&loose);
	return hash;
}
