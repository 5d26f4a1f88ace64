/*
 * reason.c
 *		Why a name can be had or not, and the words for it.
 */
#include "postgres.h"

#include "policy/reason.h"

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

static const char *
length_message(const char *bound, int limit)
{
	return psprintf("Use at %s %d character%s.", bound, limit,
					limit == 1 ? "" : "s");
}

static const char *
separator_message(const char *separators)
{
	return psprintf(
		"A name cannot start or end with %s, or have two of them in a row.",
		nc_join_choices(nc_describe_characters(separators)));
}

/* A person cannot delete what they cannot see, so this one says to retype. */
const char *
nc_invisible_message(const char *character, const char *allowed)
{
	return psprintf(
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
		character = psprintf("%s, which only looks like %s", character,
							 nc_describe_character(resembled));
	if (verdict->allowed == NULL)
		return psprintf("A name cannot contain %s. Remove or replace it.",
						character);
	return psprintf("A name cannot contain %s. Use %s.", character,
					verdict->allowed);
}

/* A sentence for the person who typed the name. */
const char *
nc_verdict_message(const NcVerdict *verdict)
{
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
			return character_message(verdict);
		case NC_BAD_SEPARATOR:
			return separator_message(verdict->separators);
		case NC_BAD_FORMAT:
			return "That name is not in a format that is allowed. Try another.";
	}
	elog(ERROR, "unexpected reason %d", (int) verdict->reason);
}
