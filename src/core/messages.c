/*
 * messages.c
 *		The names of reasons, and every sentence for the person who typed a
 *name.
 */
#include "core/rules.h"

/* A message lists no more ranges and separators than this. */
#define MAX_LISTED 24

const char *
nc_reason_name(NcReason reason)
{
	static const char *const names[] = {
		[NC_AVAILABLE] = "available",
		[NC_TAKEN] = "taken",
		[NC_HELD] = "held",
		[NC_TOO_SIMILAR] = "too_similar",
		[NC_RESERVED] = "reserved",
		[NC_BLOCKED] = "blocked",
		[NC_TOO_SHORT] = "too_short",
		[NC_TOO_LONG] = "too_long",
		[NC_BAD_CHARACTER] = "bad_character",
		[NC_BAD_SEPARATOR] = "bad_separator",
		[NC_BAD_FORMAT] = "bad_format",
		[NC_MIXED_SCRIPTS] = "mixed_scripts",
	};

	return names[reason];
}

const char *
nc_layer_name(NcLayer layer)
{
	static const char *const names[] = {
		[NC_BY_RULES] = "rules", [NC_BY_RESERVED] = "reserved",
		[NC_BY_HOLDS] = "held",	 [NC_BY_FILTER] = "filter",
		[NC_BY_INDEX] = "index",
	};

	return names[layer];
}

/*
 * Describes a character for a person.  One beyond ASCII gets its code point
 * too, since it may look just like an allowed character.
 */
const char *
nc_describe_character(NcCharacter character)
{
	const NcEncoding *encoding = nc_host_encoding();
	const char *text = nc_string_of(character.text);

	if (character.code == ' ')
		return "spaces";
	if (nc_is_invisible(character.code))
		return nc_sprintf("U+%04X", character.code);
	if (character.code < NC_ASCII_CODES)
		return nc_sprintf("\"%s\"", text);
	if (encoding != NULL && encoding->ascii_only)
		return "characters outside ASCII";
	if (character.code > NC_LAST_CODE_POINT)
		return nc_sprintf("the byte 0x%02X", (unsigned char) text[0]);
	return nc_sprintf("\"%s\" (U+%04X)", text, character.code);
}

/* Describes a member of an alphabet.  Letters and digits need no quotes. */
static const char *
describe_member(NcCharacter character)
{
	if (nc_code_has(character.code, NC_CATEGORY_LETTER | NC_CATEGORY_DIGIT) &&
		!nc_is_invisible(character.code))
		return nc_string_of(character.text);
	return nc_describe_character(character);
}

const char *
nc_describe_range(NcCharacter first, NcCharacter last)
{
	if (first.code == last.code)
		return describe_member(first);
	return nc_sprintf("%s-%s", describe_member(first), describe_member(last));
}

/* Appends the description of each character of a string. */
static NcVector
describe_each(NcVector described, const char *characters)
{
	NcName rest = nc_name_of_string(characters);
	NcCharacter character;

	while (nc_next_character(&rest, &character))
		nc_vector_append(&described, nc_describe_character(character));
	return described;
}

/* Joins strings as "a, b or c". */
static const char *
join_choices(NcVector choices)
{
	NcBuffer joined = {0};

	for (int i = 0; i < choices.length; i++)
	{
		if (i > 0)
			nc_buffer_append(
				&joined,
				nc_name_of_string(i < choices.length - 1 ? ", " : " or "));
		nc_buffer_append(&joined, nc_name_of_string(choices.items[i]));
	}
	return nc_buffer_finish(&joined).bytes;
}

/* Lists described ranges and the separators, or returns NULL if too many. */
const char *
nc_describe_allowed(NcVector ranges, const char *separators)
{
	NcVector choices = describe_each(ranges, separators);

	return choices.length <= MAX_LISTED ? join_choices(choices) : NULL;
}

static const char *
length_message(const char *bound, int limit)
{
	return nc_sprintf("Use at %s %d character%s.", bound, limit,
					  limit == 1 ? "" : "s");
}

static const char *
separator_message(const char *separators)
{
	return nc_sprintf(
		"A name cannot start or end with %s, or have two of them in a row.",
		join_choices(describe_each((NcVector){0}, separators)));
}

/* A person cannot delete an invisible character, so this says to retype. */
const char *
nc_invisible_message(const char *character, const char *allowed)
{
	return nc_sprintf(
		"A name cannot contain the invisible character %s. Type the name again%s%s.",
		character, allowed != NULL ? ", using " : "",
		allowed != NULL ? allowed : "");
}

static const char *
character_message(const NcVerdict *verdict)
{
	const char *character = "{character}";
	NcCharacter resembled;

	if (verdict->character.text.length > 0)
	{
		character = nc_describe_character(verdict->character);
		if (nc_is_invisible(verdict->character.code))
			return nc_invisible_message(character, verdict->allowed);
	}
	if (verdict->resembles != 0 &&
		nc_character_of(verdict->resembles, &resembled))
		character = nc_sprintf("%s, which only looks like %s", character,
							   nc_describe_character(resembled));
	if (verdict->allowed == NULL)
		return nc_sprintf("A name cannot contain %s. Remove or replace it.",
						  character);
	return nc_sprintf("A name cannot contain %s. Use %s.", character,
					  verdict->allowed);
}

static const char *
flaw_message(const NcVerdict *verdict)
{
	const char *character = nc_describe_character(verdict->character);
	NcCharacter other = verdict->character;

	if (verdict->clashes_with != 0)
		nc_character_of(verdict->clashes_with, &other);
	switch (verdict->flaw)
	{
		case NC_FLAW_SCRIPTS:
			return nc_sprintf(
				"A name cannot mix %s with %s, which is from another script. Use one script.",
				nc_describe_character(other), character);
		case NC_FLAW_DIGITS:
			return nc_sprintf(
				"A name cannot mix %s with %s. Use one kind of digits.",
				nc_describe_character(other), character);
		case NC_FLAW_DIRECTIONS:
			return nc_sprintf(
				"A name cannot mix %s with %s, which is written in the other direction.",
				nc_describe_character(other), character);
		case NC_FLAW_RTL_EDGE:
			return "A name that is written from right to left must start with a letter, and end with a letter or a digit.";
		case NC_FLAW_LONE_MARK:
			return nc_sprintf(
				"The mark %s must follow a letter that it belongs to.",
				character);
		case NC_FLAW_DOUBLED_MARK:
			return nc_sprintf("A letter cannot have the mark %s twice.",
							  character);
		case NC_FLAW_PILED_MARKS:
			return nc_sprintf("A letter has too many marks. Remove %s.",
							  character);
		case NC_FLAW_NOT_NFC:
			return nc_sprintf(
				"%s is not in its standard form (NFC). Type the name again.",
				character);
		default:
			return nc_sprintf(
				"A name cannot have %s in that place. Remove it, or type the name again.",
				character);
	}
}

/* Returns a sentence for the person who typed the name. */
const char *
nc_verdict_message(const NcVerdict *verdict, const char *language)
{
	const char *own = verdict->message != NULL ?
						  nc_translation_for(verdict->message, language) :
						  NULL;

	if (own != NULL)
		return own;
	switch (verdict->reason)
	{
		case NC_AVAILABLE:
			return "That name is available.";
		case NC_HELD:
			return "That name is being kept for someone else. Choose another, or try later.";
		case NC_TOO_SIMILAR:
			return "That name looks too much like one that is in use. Choose another.";
		case NC_TAKEN:
			return "That name is taken.";
		case NC_RESERVED:
			return "That name is reserved.";
		case NC_BLOCKED:
			return "That name has a word that is not allowed.";
		case NC_TOO_SHORT:
			return length_message("least", verdict->limit);
		case NC_TOO_LONG:
			return verdict->limit > 0 ? length_message("most", verdict->limit) :
										"That name is too long.";
		case NC_BAD_CHARACTER:
		case NC_MIXED_SCRIPTS:
			return verdict->flaw != NC_NO_FLAW ? flaw_message(verdict) :
												 character_message(verdict);
		case NC_BAD_SEPARATOR:
			return separator_message(verdict->separators);
		case NC_BAD_FORMAT:
			return "That name is not in a format that is allowed. Try another.";
	}
	nc_host_raise(NC_INVALID_ARGUMENT,
				  nc_sprintf("unknown reason %d", (int) verdict->reason),
				  "The verdict may come from another version of namecheck.");
}
