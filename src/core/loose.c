/*
 * loose.c
 *		Reading a name as glyphs, and computing its coarse key.
 *
 * The key is equal for everything that disguise.c could take for one entry.  It
 * has the glyphs' looks, so no case, accents or punctuation, and has digits and
 * signs as letters ("4dm1n").  It merges "r", "n" and "m", since "rn" looks
 *like "m", and a run of one letter counts once.  scripts/unicode/generate.c
 *decides each character's look.
 *
 * Each character is read without regard to its neighbours.  So a part of a name
 * has a part of the name's key, in any case and any normal form.
 */
#include "core/hash.h"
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
	NcGlyph glyph; /* its first, with no edge or position */
	NcCode character;
	NcCode letter; /* for the key */
	uint8_t contents;
	bool is_single; /* it has no further glyph or accent */
} Traits;

/* The state of reading a name. */
typedef struct Reader
{
	NcGlyph *next;
	int key_length;
	NcCode letter;		  /* the key's last */
	NcGlyphKind previous; /* of the last character that can end a word */
} Reader;

/* The edge between two characters, by the kinds of the first and the second. */
static const uint8_t edges[NC_PUNCTUATION + 1][NC_PUNCTUATION] = {
	[NC_SMALL_LETTER] = {INSIDE, BREAK, BREAK, BREAK, BREAK, INSIDE},
	[NC_CAPITAL_LETTER] = {INSIDE, INSIDE, BREAK, BREAK, BREAK, INSIDE},
	[NC_UNSPACED_LETTER] = {BREAK, BREAK, BREAK, BREAK, BREAK, INSIDE},
	[NC_DIGIT] = {BREAK, BREAK, BREAK, INSIDE, BREAK, INSIDE},
	[NC_SIGN] = {BREAK, BREAK, BREAK, BREAK, INSIDE, INSIDE},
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

static __attribute__((noinline)) Traits
compute_traits(NcCode character)
{
	NcCode parts[MAX_PARTS];
	Traits traits = {.character = character};
	NcGlyph *glyph = &traits.glyph;
	int count;

	nc_code_nfkd(character, parts);
	glyph->kind = nc_glyph_kind(parts[0]);
	traits.is_single = decompose(character, parts) == 1;
	if (glyph->kind == NC_ACCENT)
		glyph->kind = nc_glyph_kind(parts[0]); /* one folds to an iota */
	glyph->code = glyph->kind == NC_DIGIT ?
					  (NcCode) ('0' + nc_code_digit_value(parts[0])) :
					  parts[0];
	glyph->look = look_of(glyph->code);
	traits.letter = nc_code_in(glyph->look, "rm") ? 'n' : glyph->look;

	if (glyph->kind <= NC_UNSPACED_LETTER)
		traits.contents = (nc_code_scripts(glyph->code) & NC_LATIN) != 0 ?
							  NC_HAS_LATIN :
							  NC_HAS_OTHER_SCRIPT;
	if (nc_code_lower_twin(character) != character ||
		glyph->kind == NC_CAPITAL_LETTER ||
		(glyph->kind == NC_SMALL_LETTER &&
		 !nc_code_has(character, NC_CATEGORY_LETTER)))
		traits.contents |= NC_MAY_HAVE_CAPITAL;
	if (character < NC_ASCII_CODES)
		return traits;

	traits.contents |= NC_HAS_NON_ASCII;
	count = second_look(character, glyph->code, parts);
	if (glyph->kind < NC_SPELLING_MARK &&
		(count > 1 || (count == 1 && look_of(parts[0] | 0x20) != glyph->look)))
		traits.contents |= NC_HAS_SECOND_LOOK;
	return traits;
}

/* The result is valid until the next call. */
static inline const Traits *
traits_of(NcCode character)
{
	static Traits cache[CACHED_CHARACTERS];
	Traits *traits = &cache[character % CACHED_CHARACTERS];

	if (__builtin_expect(traits->character != character, false))
		*traits = compute_traits(character);
	return traits;
}

/* Appends a glyph, and its letter unless the key ends with that. */
static inline void
add_glyph(NcLoose *loose, Reader *reader, const Traits *traits, uint8_t edge,
		  int start, int end)
{
	NcGlyph *glyph = reader->next++;

	loose->key[reader->key_length] = traits->letter;
	reader->key_length += traits->letter != reader->letter;
	reader->letter = traits->letter;
	*glyph = traits->glyph;
	glyph->edge = edge;
	glyph->start = start;
	glyph->end = end;
	glyph->place = reader->key_length - 1;
}

/* Reads a character, or a further part of the one at this offset. */
static inline void
add_part(NcLoose *loose, Reader *reader, const Traits *traits, bool is_first,
		 int start, int end)
{
	NcGlyphKind kind = traits->glyph.kind;
	NcGlyph *last = reader->next - 1;

	if (__builtin_expect(kind >= NC_PUNCTUATION, false))
	{
		if (kind == NC_PUNCTUATION)
			reader->previous = kind;
		if (kind != NC_ACCENT || reader->next == loose->glyphs ||
			reader->previous == NC_PUNCTUATION)
			return;

		/* A Turkish dotted capital folds to an "i" with a second dot. */
		if (traits->glyph.code != DOT_ABOVE || last->code != 'i')
			last->accents +=
				traits->glyph.code * traits->glyph.code * MULTIPLIER;
		last->end = end;
		return;
	}
	if (!is_first && reader->previous != NC_PUNCTUATION)
	{
		add_glyph(loose, reader, traits, NC_GLYPH_EDGE, start, end);
		return;
	}

	/* A word also starts at the last capital of several, as in "XMLFile". */
	if (reader->previous == NC_CAPITAL_LETTER && kind == NC_SMALL_LETTER &&
		last->edge != NC_GLYPH_EDGE)
		last->edge |= NC_WORD_EDGE;
	add_glyph(loose, reader, traits, edges[reader->previous][kind], start, end);
	if (kind != NC_SPELLING_MARK)
		reader->previous = kind;
}

/* Makes room for "needed" glyphs in all, and returns the new capacity. */
static int
make_room(NcLoose *loose, Reader *reader, int needed)
{
	size_t nglyphs = reader->next - loose->glyphs;
	int capacity;
	NcGlyph *glyphs =
		nc_grow(NULL, &capacity, needed, sizeof(NcGlyph) + sizeof(NcCode));
	NcCode *key = (NcCode *) (glyphs + capacity);

	memcpy(glyphs, loose->glyphs, nglyphs * sizeof(NcGlyph));
	memcpy(key, loose->key, reader->key_length * sizeof(NcCode));
	nc_loose_free(loose);
	loose->glyphs = glyphs;
	loose->key = key;
	reader->next = glyphs + nglyphs;
	return capacity;
}

/* Reads a character that has several parts, or else its second look. */
static __attribute__((noinline)) Reader
add_parts(NcLoose *loose, Reader reader, Traits whole, bool by_look, int start,
		  int end, int *capacity)
{
	NcCode parts[MAX_PARTS];
	int count = by_look ?
					second_look(whole.character, whole.glyph.code, parts) :
					decompose(whole.character, parts);
	int needed = (int) (reader.next - loose->glyphs) + count +
				 loose->text.length - end + 1;

	if (needed > *capacity)
		*capacity = make_room(loose, &reader, needed);
	for (int i = 0; i < count; i++)
	{
		Traits part = *traits_of(parts[i]);

		if (by_look)
			part.glyph.code = whole.glyph.code;
		if (by_look || i == 0)
			part.glyph.kind = whole.glyph.kind;
		add_part(loose, &reader, &part, i == 0, start, end);
	}
	return reader;
}

/* Decodes a character beyond ASCII.  Those with no code point stay distinct. */
static inline NcCharacter
decode(NcName rest, bool is_utf8)
{
	NcCharacter character =
		is_utf8 ? nc_read_utf8(rest) : nc_decode_character(rest);

	if (character.code > NC_LAST_CODE_POINT)
		character.code =
			NC_LAST_CODE_POINT + 1 +
			nc_hash(character.text.bytes, character.text.length) % 0x600000;
	return character;
}

/* Reads a name in one way: by its characters, or by any second looks. */
static void
read_name(NcLoose *loose, NcName name, bool by_look)
{
	Reader reader = {loose->glyph_space, .previous = NC_SMALL_LETTER};
	int capacity = NC_LENGTHOF(loose->glyph_space);
	bool is_utf8 = nc_host_encoding() == NULL;
	int contents = 0;

	loose->text = name;
	loose->glyphs = loose->glyph_space;
	loose->key = loose->key_space;
	loose->second = NULL;
	if (name.length >= capacity)
	{
		Reader moved = reader;

		capacity = make_room(loose, &moved, name.length + 1);
		reader = moved;
	}

	for (int start = 0, end, count = 0; start < name.length; start = end)
	{
		NcCode code = (unsigned char) name.bytes[start];
		const Traits *traits;
		bool uses_look;

		nc_allow_cancel(count++);
		end = start + 1;
		if (code >= NC_ASCII_CODES)
		{
			NcCharacter character = decode(nc_name_after(name, start), is_utf8);

			code = character.code;
			end = start + character.text.length;
		}
		traits = traits_of(code);
		contents |= traits->contents;
		uses_look = by_look && (traits->contents & NC_HAS_SECOND_LOOK) != 0;
		if (__builtin_expect(traits->is_single && !uses_look, true))
			add_part(loose, &reader, traits, true, start, end);
		else
			reader = add_parts(loose, reader, *traits, uses_look, start, end,
							   &capacity);
	}

	*reader.next =
		(NcGlyph){.kind = NC_PUNCTUATION,
				  .edge = (reader.previous == NC_PUNCTUATION ? GAP : BREAK) |
						  NC_NAME_EDGE,
				  .place = reader.key_length};
	loose->glyphs[0].edge |= BREAK | NC_NAME_EDGE;
	loose->nglyphs = (int) (reader.next - loose->glyphs);
	loose->key_length = reader.key_length;
	loose->contents = contents;
}

/*
 * Computes a name's loose form, which points to the name.  Second looks are
 * Latin letters, so they are read only among others.
 */
void
nc_loose_read(NcLoose *loose, NcName name)
{
	read_name(loose, name, false);
	if ((loose->contents & NC_HAS_SECOND_LOOK) != 0 &&
		(loose->contents & NC_HAS_LATIN) != 0)
	{
		loose->second = nc_host_realloc(NULL, sizeof(NcLoose));
		read_name(loose->second, name, true);
	}
}

/* Frees what reading a long or unusual name has allocated. */
void
nc_loose_free(NcLoose *loose)
{
	if (loose->glyphs != loose->glyph_space)
		nc_free(loose->glyphs);
	if (loose->second == NULL)
		return;
	nc_loose_free(loose->second);
	nc_free(loose->second);
}

/* Stores a key as bytes: one for an ASCII letter, and three for any other. */
static int
key_bytes(const NcLoose *loose, char *bytes)
{
	char *next = bytes;

	for (int i = 0; i < loose->key_length; i++)
	{
		NcCode letter = loose->key[i];

		if (letter >= NC_ASCII_CODES)
		{
			*next++ = (char) (letter >> 16 | 0x80);
			*next++ = (char) (letter >> 8);
		}
		*next++ = (char) letter;
	}
	return (int) (next - bytes);
}

/* Returns a name's coarse key.  It is text only if it is ASCII. */
NcName
nc_loose_key(NcName name)
{
	NcLoose loose;
	char *bytes;

	read_name(&loose, name, false);
	bytes = nc_alloc(loose.key_length + 1, 3);
	name = (NcName){bytes, key_bytes(&loose, bytes)};
	nc_loose_free(&loose);
	return name;
}

/* Hashes the bytes of a loose form's key. */
uint64_t
nc_loose_hash(const NcLoose *loose)
{
	char space[3 * NC_LOOSE_BYTES];
	char *bytes = loose->key_length <= NC_LOOSE_BYTES ?
					  space :
					  nc_alloc(loose->key_length, 3);
	uint64_t hash = nc_hash(bytes, key_bytes(loose, bytes));

	if (bytes != space)
		nc_free(bytes);
	return hash;
}

/* Hashes a name's coarse key, as the filter of reservations does. */
uint64_t
nc_hash_loosely(NcName name)
{
	NcLoose loose;
	uint64_t hash;

	read_name(&loose, name, false);
	hash = nc_loose_hash(&loose);
	nc_loose_free(&loose);
	return hash;
}
