/*
 * vetting.c
 *		Which names username_suggest() may build on, and which it may offer.
 *
 * Being available is not enough.  A suggestion must not lead round a
 * reservation, nor be another person's name but for its separators.
 */
#include "postgres.h"

#include "utils/formatting.h"

#include "check/check.h"
#include "core/unicode.h"

/* Beyond so many ways to put separators, the remaining joints vary as one. */
#define MAX_VARIANTS 64

/* Checks a name as the asker would, but leaves the statistics alone. */
static NcVerdict
ask(const NcVetting *vetting, const char *name)
{
	NcQuestion question = vetting->question;

	CHECK_FOR_INTERRUPTS();
	question.name = nc_name_of_string(name);
	question.uncounted = true;
	return nc_check(&question);
}

/* Is the name one that nobody may have, as opposed to one that is in use? */
static bool
is_forbidden(const NcVetting *vetting, const char *name)
{
	NcReason reason = ask(vetting, name).reason;

	/* The verdict stops at the length, but "me" gets past that as "me42". */
	if (reason == NC_TOO_SHORT)
		return nc_is_listed(vetting->ns, nc_name_of_string(name));
	return reason == NC_RESERVED || reason == NC_BLOCKED;
}

static bool
is_in_use(const NcVetting *vetting, const char *name)
{
	NcReason reason = ask(vetting, name).reason;

	return reason == NC_TAKEN || reason == NC_HELD || reason == NC_TOO_SIMILAR;
}

static char *
join(const List *parts)
{
	StringInfoData joined;
	ListCell *cell;

	initStringInfo(&joined);
	foreach(cell, parts)
		appendStringInfoString(&joined, lfirst(cell));
	return joined.data;
}

/* "hey_support" and "support1_42" would only be ways round a reservation. */
bool
nc_is_forbidden_stem(const NcVetting *vetting, const char *stem)
{
	const char *bare = nc_without_number(vetting->spelling, stem);
	const char *joined =
		join(nc_list_of_vector(nc_split_parts(vetting->spelling, bare)));

	return is_forbidden(vetting, stem) ||
		   (strcmp(bare, stem) != 0 && is_forbidden(vetting, bare)) ||
		   (strcmp(joined, bare) != 0 && is_forbidden(vetting, joined));
}

/*
 * Is a name in use that has these parts, with any separators between them or
 * none?  Each variant's number has a digit for each joint.
 */
static bool
is_variant_in_use(const NcVetting *vetting, const List *parts)
{
	List *joints = lcons("", nc_list_of_vector(vetting->spelling->separators));
	int choices = list_length(joints);
	int variants = 1;
	StringInfoData name;

	for (int i = 1; i < list_length(parts) &&
					(i == 1 || variants * choices <= MAX_VARIANTS);
		 i++)
		variants *= choices;

	initStringInfo(&name);
	for (int variant = 0; variant < variants; variant++)
	{
		int place = 1;

		resetStringInfo(&name);
		appendStringInfoString(&name, linitial(parts));
		for (int i = 1; i < list_length(parts); i++)
		{
			appendStringInfo(
				&name, "%s%s",
				(char *) list_nth(joints, variant / place % choices),
				(char *) list_nth(parts, i));
			if (place * choices < variants)
				place *= choices;
		}
		if (is_in_use(vetting, name.data))
			return true;
	}
	return false;
}

/* Is "john.smith" in use, given "johnsmith"?  Tries a split at each place. */
static bool
is_in_use_when_split(const NcVetting *vetting, const char *joined)
{
	NcName rest = nc_name_of_string(joined);
	NcCharacter character;

	while (nc_next_character(&rest, &character) && rest.length > 0)
	{
		if (is_variant_in_use(vetting,
							  list_make2(pnstrdup(joined, rest.bytes - joined),
										 pstrdup(rest.bytes))))
			return true;
	}
	return false;
}

/*
 * Is the name free, and not another's but for separators?  Where we added a
 * word or a number, only the joints that show are worth trying.
 */
bool
nc_is_worth_offering(const NcVetting *vetting, const char *stem,
					 const char *name)
{
	const char *joined_stem;
	List *parts;

	if (ask(vetting, name).reason != NC_AVAILABLE)
		return false;
	if (stem[0] == '\0')
		return true;
	parts = nc_list_of_vector(nc_split_parts(vetting->spelling, name));
	if (is_variant_in_use(vetting, parts))
		return false;
	joined_stem =
		join(nc_list_of_vector(nc_split_parts(vetting->spelling, stem)));
	return strcmp(join(parts), joined_stem) != 0 ||
		   !is_in_use_when_split(vetting, joined_stem);
}

static bool
is_named_for_email(const NcSource *source)
{
	char *name =
		get_attname(source->definition.table, source->column.attnum, true);

	if (name == NULL)
		return false;
	name = asc_tolower(name, strlen(name));
	return strstr(name, "email") != NULL || strstr(name, "e_mail") != NULL ||
		   strcmp(name, "mail") == 0;
}

/* Does the namespace hold e-mail addresses, going by a column or this name? */
bool
nc_is_for_addresses(const NcVetting *vetting, const char *name, bool is_address)
{
	const NcRules *rules = vetting->ns->settings->rules;
	NcVerdict verdict;
	ListCell *cell;

	if (rules != NULL && nc_rules_classify(rules, '@') == NC_FOREIGN)
		return false;
	foreach(cell, vetting->ns->sources)
	{
		if (is_named_for_email(lfirst(cell)))
			return true;
	}
	if (!is_address)
		return false;
	verdict = ask(vetting, name);
	return verdict.reason == NC_AVAILABLE || verdict.layer != NC_BY_RULES;
}
