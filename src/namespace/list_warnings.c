/*
 * list_warnings.c
 *		Warning of list entries that are unlikely to do what was meant.
 *
 * Such entries are stored anyway, since one odd line in a public list should
 * not fail a migration.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "namespace/namespace.h"

#define MAX_SHOWN_ENTRIES 5
#define MAX_SHOWN_BYTES 60

/* What can be wrong with a new entry, in the order of the warnings. */
typedef enum Doubt
{
	RAW_RESERVATION,
	WIDE_WILDCARD,
	REFUSED_BY_RULES,
	RAW_WORD,
	STAR_IN_WORD,
	TINY_WORD,
	NO_LETTER,
	NO_DOUBT
} Doubt;

static const struct
{
	const char *message;
	const char *hint;
} doubts[] = {
	[RAW_RESERVATION] =
		{"entries with a comment, quotes, a delimiter or an invisible mark are taken literally",
		 NC_USE_READ_LIST},
	[WIDE_WILDCARD] =
		{"wildcards match a great many names",
		 "A * stands for any number of characters. namecheck_unreserve() removes an entry."},
	[REFUSED_BY_RULES] =
		{"entries can never match a name that the rules allow",
		 "Spell them as a name would be. With the option lookalikes, spaces and separators do not matter."},
	[RAW_WORD] = {"words look like lines of a file, and match only as a whole",
				  NC_USE_READ_LIST},
	[STAR_IN_WORD] =
		{"a * in a word is ignored",
		 "To match part of a name, pass match => 'anywhere'. For a wildcard, use namecheck_reserve()."},
	[TINY_WORD] = {"words of one or two letters match a great many names",
				   "Block them with match => 'word'."},
	[NO_LETTER] = {"words with no letter or digit can never match",
				   "Keep such characters out with namecheck_set_rules()."},
};

/* Returns an entry's text for a message, cut short if it is long. */
char *
nc_abbreviate_entry(NcName text)
{
	int length = pg_mbcliplen(text.bytes, text.length, MAX_SHOWN_BYTES);

	return psprintf("%.*s%s", length, text.bytes,
					length < text.length ? "..." : "");
}

/*
 * Gives one warning that quotes the first few entries, unless there are none.
 */
void
nc_warn_of_entries(NcVector entries, const char *message, const char *hint)
{
	List *quoted = NIL; /* so that an entry with two spellings appears once */
	int more = 0;
	StringInfoData shown;

	if (entries.length == 0)
		return;

	initStringInfo(&shown);
	for (int i = 0; i < entries.length; i++)
	{
		NcName given = ((NcEntry *) entries.items[i])->given;

		if (list_member_ptr(quoted, given.bytes))
			continue;
		if (list_length(quoted) == MAX_SHOWN_ENTRIES)
		{
			more++;
			continue;
		}
		appendStringInfo(&shown, "%s\"%s\"", quoted != NIL ? ", " : "",
						 nc_abbreviate_entry(given));
		quoted = lappend(quoted, (void *) given.bytes);
	}
	if (more > 0)
		appendStringInfo(&shown, " and %d more", more);
	ereport(WARNING,
			(errmsg("%s: %s", message, shown.data), errhint("%s", hint)));
}

/*
 * True if an entry looks like an unprocessed line of a file: it has a comment,
 * quotes, a delimiter or an invisible mark.
 */
static bool
is_raw_line(NcName given)
{
	return nc_line_entry(given).length != given.length ||
		   nc_line_form(given) != NC_PLAIN_LINE;
}

/* True if the rules allow some name that this reservation would match. */
static bool
rules_allow(const NcRules *rules, NcName reservation)
{
	NcCharacter character;
	int length = 0;

	if (!nc_has_wildcard(reservation))
		return nc_rules_judge(rules, reservation, true).reason == NC_AVAILABLE;
	while (nc_next_character(&reservation, &character))
	{
		if (character.code == '*')
			continue;
		if (++length > rules->max_length ||
			(nc_rules_classify(rules, character.code) == NC_FOREIGN &&
			 nc_rules_allowed_case(rules, character.code) == 0))
			return false;
	}
	return true;
}

/*
 * True if a reservation is a lone star, is one ASCII letter between stars, or
 * has two stars in a row, which is how word lists censor letters.
 */
static bool
is_too_wide(NcName pattern)
{
	const char *text = pnstrdup(pattern.bytes, pattern.length);

	return strcmp(text, "*") == 0 || strstr(text, "**") != NULL ||
		   (pattern.length == 3 && text[0] == '*' && text[2] == '*' &&
			text[1] >= 'a' && text[1] <= 'z');
}

/* Returns the first Doubt that applies to a new reservation. */
static Doubt
doubt_about_reservation(const NcEntry *entry, const NcSettings *settings)
{
	if (is_raw_line(entry->given))
		return RAW_RESERVATION;
	if (is_too_wide(entry->stored))
		return WIDE_WILDCARD;

	/*
	 * Skip this test under the option "lookalikes".  The entry "bad word" then
	 * matches the name "badword", even if the rules allow no spaces.
	 */
	if (settings->rules != NULL && !settings->options.lookalikes &&
		!rules_allow(settings->rules, entry->stored) &&
		!rules_allow(settings->rules, entry->given))
		return REFUSED_BY_RULES;
	return NO_DOUBT;
}

/* Returns the first Doubt that applies to a new blocked or allowed word. */
static Doubt
doubt_about_word(const NcEntry *entry, NcEntryKind kind)
{
	Doubt doubt = NO_DOUBT;
	NcLoose loose;

	nc_loose_read(&loose, entry->stored);
	if (loose.nglyphs == 0 && kind != NC_ALLOWED_WORD)
		doubt = NO_LETTER;
	else if (nc_has_wildcard(entry->stored))
		doubt = STAR_IN_WORD;
	else if (is_raw_line(entry->given))
		doubt = RAW_WORD;
	else if (kind == NC_ANYWHERE && loose.nglyphs <= 2 &&
			 (loose.contents & NC_HAS_OTHER_SCRIPT) == 0)
		doubt = TINY_WORD;
	nc_loose_free(&loose);
	return doubt;
}

/* Gives one warning for each kind of Doubt among the new entries of a list. */
void
nc_warn_of_doubtful_entries(const NameData *ns, NcEntryKind kind,
							NcVector entries)
{
	const NcSettings *settings = nc_settings_latest(ns);
	NcVector found[NO_DOUBT + 1] = {0};

	for (int i = 0; i < entries.length; i++)
	{
		const NcEntry *entry = entries.items[i];
		Doubt doubt = kind == NC_RESERVED_NAME ?
						  doubt_about_reservation(entry, settings) :
						  doubt_about_word(entry, kind);

		CHECK_FOR_INTERRUPTS();
		nc_vector_append(&found[doubt], entry);
	}
	for (Doubt doubt = 0; doubt < NO_DOUBT; doubt++)
		nc_warn_of_entries(found[doubt], doubts[doubt].message,
						   doubts[doubt].hint);
}
