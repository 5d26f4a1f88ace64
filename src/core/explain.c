/*
 * explain.c
 *		A verdict as the JSON object that username_explain() returns.
 */
#include "core/json.h"
#include "core/rules.h"

/* Adds a string to the object, unless it is NULL. */
static void
add_text(NcBuffer *json, const char *key, const char *value)
{
	if (value != NULL)
		nc_json_add_string(json, key, value);
}

/* Adds a number to the object, unless it is zero. */
static void
add_number(NcBuffer *json, const char *key, int value)
{
	if (value != 0)
		nc_json_add_int(json, key, value);
}

/* Returns a character's position in a name, from 1, or 0 if it is absent. */
static int
position_of(NcName character, NcName name)
{
	NcCharacter next;

	for (int position = 1; nc_next_character(&name, &next); position++)
	{
		if (nc_name_equal(next.text, character))
			return position;
	}
	return 0;
}

/*
 * Returns a verdict on "name" as JSON.  "until" is the end of a hold as the
 * host formats it, or NULL.  Only a moderator is told which entry, hold or name
 * is in the way.
 */
NcName
nc_verdict_json(const NcVerdict *verdict, NcName name, const char *language,
				const char *until, bool for_moderator)
{
	NcName character = verdict->character.text;
	NcBuffer *json = nc_json_begin("{}");

	nc_json_add_bool(json, "available", verdict->reason == NC_AVAILABLE);
	add_text(json, "reason", nc_reason_name(verdict->reason));
	add_text(json, "message", nc_verdict_message(verdict, language));
	add_text(json, "decided_by", nc_layer_name(verdict->layer));
	add_number(json, "limit", verdict->limit);
	if (character.length > 0)
	{
		add_text(json, "character", nc_string_of(character));
		add_number(json, "position", position_of(character, name));
	}
	add_number(json, "pattern", verdict->pattern);
	add_text(json, "constraint", verdict->constraint);
	add_text(json, "separators", verdict->separators);
	add_text(json, "until", until);
	if (for_moderator)
	{
		add_text(json, "entry", verdict->entry);
		add_text(json, "kind", verdict->kept_by);
		if (verdict->similar_to.bytes != NULL)
			add_text(json, "similar_to", nc_string_of(verdict->similar_to));
	}
	return nc_buffer_finish(json);
}
