/*
 * loose.c
 *		Reading a name as glyphs, and computing its coarse key.
 *
 * The key is equal for everything that disguise.c could take for one entry.  It
 * has the glyphs' looks, so no case, accents or punctuation, and has digits and
 * signs as letters ("4dm1n").  It merges "r", "n" and "m", because "rn" can be
 * read as "m", and a run of one letter counts once.  Each character's look is
 * decided by scripts/unicode/generate.c.
 *
 * Each character is read without regard to its neighbours.  So a part of a name
 * has a part of the name's key, in any case and any normal form.
 *
 * Most names need no more than their key, which nc_loose_skim() computes much
 * faster.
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

/* The values of an edge between two characters. */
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

/* What a character contributes to a loose form. */
typedef struct Traits
{
	NcCode character;
	NcCode skimmed; /* the same if it has no further glyph; otherwise 0 */
	NcCode letter;	/* for the key; 0 if it makes no glyph */
	NcGlyph glyph;	/* its first, with no edge or position */
	uint8_t contents;
	bool is_single;	   /* it has no further glyph or accent */
	uint8_t continues; /* the kind after which it surely starts no word */
} Traits;

static Traits cache[CACHED_CHARACTERS];

/* The state of reading a name. */
typedef struct Reader
{
	NcLoose *loose;
	int capacity;		  /* of its glyphs and its key */
	NcGlyphKind previous; /* of the last character that can end a word */
} Reader;

/* The edge between two characters, by the kinds of the first and the second. */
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

/* True for an accent, an invisible character, a space or punctuation. */
bool
nc_loose_drops(NcCode code)
{
	return class_of(code) == IGNORED || class_of(code) == SEPARATOR;
}

/* Classifies a code point that has no decomposition. */
NcGlyphKind
nc_glyph_kind(NcCode code)
{
	NcScripts scripts = nc_code_scripts(code);
	NcCode lowered[NC_MAX_MAPPED_CODES];

	/* From Devanagari to Tai Tham, even a tone mark makes another word. */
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
 * Returns the look of a folded code point.  One that looks like several gets a
 * number beyond Unicode, so that it remains one glyph.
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
 * Stores the ASCII letters that a character looks like as it was typed, and
 * returns their number, which may be 0.  Decomposing and folding can hide
 * those: a Greek capital nu folds to the look of a "v", but reads as "N".
 */
static int
second_look(NcCode character, NcCode folded, NcCode letters[MAX_PARTS])
{
	int count = nc_table_map(NC_UNICODE_TABLE(loose_rows), folded, letters);

	if (count == 1 || !are_ascii_letters(letters, count))
		count = nc_code_look(character, letters);
	return are_ascii_letters(letters, count) ? count : 0;
}

/* Returns the NcContents of a character, given its first glyph. */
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

static __attribute__((noinline)) void
compute_traits(NcCode character, Traits *traits)
{
	NcCode parts[MAX_PARTS];
	NcGlyph glyph = {0};
	int count;

	nc_code_nfkd(character, parts);
	glyph.kind = nc_glyph_kind(parts[0]);
	count = decompose(character, parts);
	if (glyph.kind == NC_ACCENT)
		glyph.kind = nc_glyph_kind(parts[0]); /* one folds to an iota */
	glyph.code = glyph.kind == NC_DIGIT ?
					 (NcCode) ('0' + nc_code_digit_value(parts[0])) :
					 parts[0];
	glyph.look = look_of(glyph.code);

	*traits = (Traits){character,
					   character,
					   .glyph = glyph,
					   .contents = contents_of(character, &glyph),
					   .is_single = count == 1,
					   .continues = glyph.kind};
	for (int i = 1; i < count; i++)
	{
		if (nc_glyph_kind(parts[i]) != NC_ACCENT)
			traits->skimmed = 0;
	}
	if (glyph.kind == NC_CAPITAL_LETTER || glyph.kind == NC_UNSPACED_LETTER)
		traits->continues = UINT8_MAX;
	if (glyph.kind < NC_PUNCTUATION)
		traits->letter = nc_code_in(glyph.look, "rm") ? 'n' : glyph.look;
	if (traits->letter >= NC_ASCII_CODES)
		traits->contents |= NC_HAS_WIDE_KEY;
}

/* The result is valid until the next call. */
static inline const Traits *
traits_of(NcCode character)
{
	Traits *traits = &cache[character % CACHED_CHARACTERS];

	if (__builtin_expect(traits->character != character, false))
		compute_traits(character, traits);
	return traits;
}

/* Decodes a name's first character.  Those with no code point stay distinct. */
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

/* Makes a loose form empty.  Until it is skimmed, any place may be an edge. */
static inline void
begin(NcLoose *loose, NcName name, NcGlyph *glyphs)
{
	loose->text = name;
	loose->contents = loose->key_length = loose->nglyphs = 0;
	loose->key = loose->key_space;
	loose->narrow_key = loose->narrow_space;
	loose->word_edges = UINT64_MAX;
	loose->glyphs = glyphs;
	loose->second = NULL;
}

/* Makes room for one more glyph, and for the one that follows the last. */
static void
make_room(Reader *reader)
{
	NcLoose *loose = reader->loose;
	NcGlyph *glyphs = nc_grow(NULL, &reader->capacity, loose->nglyphs + 2,
							  sizeof(NcGlyph) + sizeof(NcCode) + 1);
	NcCode *key = (NcCode *) (glyphs + reader->capacity);

	memcpy(glyphs, loose->glyphs, loose->nglyphs * sizeof(NcGlyph));
	memcpy(key, loose->key, loose->key_length * sizeof(NcCode));
	loose->narrow_key =
		memcpy(key + reader->capacity, loose->narrow_key, loose->key_length);
	nc_loose_free(loose);
	loose->glyphs = glyphs;
	loose->key = key;
}

/* Appends a glyph, and its letter unless the key ends with that. */
static void
add_glyph(Reader *reader, const Traits *traits, uint8_t edge, int start,
		  int end)
{
	NcLoose *loose = reader->loose;
	NcGlyph *glyph;

	if (loose->nglyphs + 2 > reader->capacity)
		make_room(reader);
	if (loose->key_length == 0 ||
		loose->key[loose->key_length - 1] != traits->letter)
	{
		loose->narrow_key[loose->key_length] = (char) traits->letter;
		loose->key[loose->key_length++] = traits->letter;
	}
	loose->contents |= traits->contents & NC_HAS_WIDE_KEY;
	glyph = &loose->glyphs[loose->nglyphs++];
	*glyph = traits->glyph;
	glyph->edge = edge;
	glyph->start = start;
	glyph->end = end;
	glyph->place = loose->key_length - 1;
}

/* Reads a character, or a further part of the one between these offsets. */
static void
add_part(Reader *reader, const Traits *traits, bool is_first, int start,
		 int end)
{
	NcLoose *loose = reader->loose;
	NcGlyphKind kind = traits->glyph.kind;
	NcCode code = traits->glyph.code;
	NcGlyph *last = loose->nglyphs > 0 && reader->previous != NC_PUNCTUATION ?
						&loose->glyphs[loose->nglyphs - 1] :
						NULL;

	if (kind == NC_PUNCTUATION)
		reader->previous = kind;
	else if (kind == NC_ACCENT && last != NULL)
	{
		/* A Turkish dotted capital folds to an "i" with a second dot. */
		if (code != DOT_ABOVE || last->code != 'i')
			last->accents += code * code * MULTIPLIER;
		last->end = end;
	}
	else if (kind < NC_PUNCTUATION && !is_first && last != NULL)
		add_glyph(reader, traits, NC_GLYPH_EDGE, start, end);
	else if (kind < NC_PUNCTUATION)
	{
		/* A word also starts at the last capital of several: "XMLFile". */
		if (kind == NC_SMALL_LETTER && last != NULL &&
			last->kind == NC_CAPITAL_LETTER && last->edge != NC_GLYPH_EDGE)
			last->edge |= NC_WORD_EDGE;
		add_glyph(reader, traits, edges[reader->previous][kind], start, end);
		if (kind != NC_SPELLING_MARK || last == NULL)
			reader->previous = kind;
	}
}

/* Reads a character that has several parts, or else its second look. */
static void
add_parts(Reader *reader, Traits whole, bool by_look, int start, int end)
{
	NcCode parts[MAX_PARTS];
	int count = by_look ?
					second_look(whole.character, whole.glyph.code, parts) :
					decompose(whole.character, parts);

	for (int i = 0; i < count; i++)
	{
		Traits part = *traits_of(parts[i]);

		if (by_look)
			part.glyph.code = whole.glyph.code;
		if (by_look || i == 0)
			part.glyph.kind = whole.glyph.kind;
		add_part(reader, &part, i == 0, start, end);
	}
}

/* Reads a name in one way: by its characters, or by any second looks. */
static void
read_name(NcLoose *loose, NcName name, bool by_look)
{
	Reader reader = {loose, NC_LENGTHOF(loose->glyph_space), NC_SMALL_LETTER};

	begin(loose, name, loose->glyph_space);
	for (int start = 0, end, count = 0; start < name.length; start = end)
	{
		NcCharacter character = decode(nc_name_after(name, start));
		const Traits *traits = traits_of(character.code);
		bool uses_look =
			by_look && (traits->contents & NC_HAS_SECOND_LOOK) != 0;

		nc_allow_cancel(count++);
		end = start + character.text.length;
		loose->contents |= traits->contents & ~NC_HAS_WIDE_KEY;
		if (traits->is_single && !uses_look)
			add_part(&reader, traits, true, start, end);
		else
			add_parts(&reader, *traits, uses_look, start, end);
	}

	loose->glyphs[loose->nglyphs] =
		(NcGlyph){.kind = NC_PUNCTUATION,
				  .edge = (reader.previous == NC_PUNCTUATION ? GAP : BREAK) |
						  NC_NAME_EDGE,
				  .place = loose->key_length};
	loose->key[loose->key_length] = 0;
	loose->glyphs[0].edge |= BREAK | NC_NAME_EDGE;
}

/* Second looks are Latin letters, so they are read only among others. */
static inline bool
needs_second_reading(int contents)
{
	return (contents & NC_HAS_SECOND_LOOK) != 0 &&
		   (contents & NC_HAS_LATIN) != 0;
}

/* Computes a name's whole loose form, which points to the name. */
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
 * Computes a short name's key without its glyphs.  Every check runs this loop,
 * so it calls nothing, and returns false at a character that is not cached.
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
		const Traits *traits;

		if (code >= NC_ASCII_CODES)
		{
			NcCharacter wide =
				nc_read_utf8((NcName){next - 1, (int) (end - next + 1)});

			code = wide.code;
			next += wide.text.length - 1;
		}
		traits = &cache[code % CACHED_CHARACTERS];
		if (traits->skimmed != code)
			return false;
		contents |= traits->contents;
		if (traits->letter != 0)
		{
			last += traits->letter != last_letter;
			loose->key_space[last] = last_letter = traits->letter;
			loose->narrow_space[last] = (char) last_letter;
			if (__builtin_expect(traits->continues != last_kind, false))
				word_edges |= UINT64_C(1) << last;
		}
		last_kind = traits->glyph.kind;
	}
	begin(loose, name, NULL);
	loose->contents = contents;
	loose->key_length = (int) last + 1;
	loose->key_space[last + 1] = 0;
	loose->word_edges = word_edges | UINT64_C(1) << (last + 1);
	return !needs_second_reading(contents);
}

/* Like nc_loose_read(), but leaves out the glyphs of a usual name. */
void
nc_loose_skim(NcLoose *loose, NcName name)
{
	if (name.length > NC_LOOSE_BYTES ||
		(nc_host_encoding() != NULL && !nc_is_ascii(name)) ||
		!skim(loose, name))
		nc_loose_read(loose, name);
}

/* Frees what reading a long or unusual name has allocated. */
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

/* Returns a text's coarse key, or NULL if no ASCII name could have that. */
const char *
nc_ascii_key(NcName name)
{
	const char *key = NULL;
	NcLoose loose;

	nc_loose_skim(&loose, name);
	if ((loose.contents & NC_HAS_WIDE_KEY) == 0)
		key = nc_string_of((NcName){loose.narrow_key, loose.key_length});
	nc_loose_free(&loose);
	return key;
}

/* Hashes a name's coarse key, as the filter of reservations does. */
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
