/*
 * reason.c
 *		Why a name can be had or not, and the words for it.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "policy/reason.h"

const char *
nc_reason_name(NcReason reason)
{
	static const char *const names[] = {
		[NC_AVAILABLE] = "available",
		[NC_TAKEN] = "taken",
		[NC_RESERVED] = "reserved",
		[NC_BLOCKED] = "blocked",
		[NC_TOO_SHORT] = "too_short",
		[NC_TOO_LONG] = "too_long",
		[NC_BAD_CHARACTER] = "bad_character",
		[NC_BAD_SEPARATOR] = "bad_separator",
	};

	return names[reason];
}

const char *
nc_layer_name(NcLayer layer)
{
	static const char *const names[] = {
		[NC_BY_RULES] = "rules",
		[NC_BY_RESERVED] = "reserved",
		[NC_BY_FILTER] = "filter",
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
	NcName rest = nc_name_of_string(separators);
	NcCharacter separator;
	StringInfoData list;

	initStringInfo(&list);
	while (nc_next_character(&rest, &separator))
	{
		if (list.len > 0)
			appendStringInfoString(&list, rest.length > 0 ? ", " : " or ");
		appendStringInfoString(&list, nc_describe_character(separator));
	}
	return psprintf(
		"A name cannot start or end with %s, or have two of them in a row.",
		list.data);
}

/* A sentence for the person who typed the name. */
const char *
nc_verdict_message(const NcVerdict *verdict)
{
	switch (verdict->reason)
	{
		case NC_AVAILABLE:
			return "That name is available.";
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
			return psprintf("A name cannot contain %s.",
							verdict->character.text.length > 0 ?
								nc_describe_character(verdict->character) :
								"{character}");
		case NC_BAD_SEPARATOR:
			return separator_message(verdict->separators);
	}
	elog(ERROR, "unexpected reason %d", (int) verdict->reason);
}
