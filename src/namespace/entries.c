/*
 * entries.c
 *		The arrays of names and words that the DBA's functions take.
 *
 * An entry that is merely doubtful gets a warning and is stored, since one odd
 * line in a public list should not fail a migration.
 */
#include "postgres.h"

#include "namespace/namespace.h"

#define MAX_ENTRY_BYTES 1000
#define MAX_SHOWN_ENTRIES 5
#define MAX_SHOWN_BYTES 60

#define USE_READ_LIST                                                          \
	"Pass each entry as an array element of its own. namecheck_read_list() makes such an array from a file's text."

/* Checks one element of the array. */
static NcEntry *
make_entry(Datum given, bool isnull, const char *noun, int position)
{
	NcName name = isnull ? (NcName){0} : nc_name_of_text(DatumGetTextPP(given));
	NcEntry *entry = palloc(sizeof(NcEntry));

	if (isnull)
		ereport(
			ERROR,
			(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			 errmsg("%s %d of the list is null", noun, position),
			 errhint(
				 "If the word is meant, quote it, as in '{\"null\"}'. Otherwise leave it out, for example with array_remove().")));

	if (name.length > MAX_ENTRY_BYTES)
		ereport(ERROR, (errcode(ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
						errmsg("%s %d of the list has more than %d bytes", noun,
							   position, MAX_ENTRY_BYTES),
						errhint(USE_READ_LIST)));

	name = nc_trim(name);
	if (name.length == 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("%s %d of the list is empty", noun, position),
			 errhint(
				 "Leave it out. namecheck_read_list() skips a file's blank lines.")));

	if (memchr(name.bytes, '\n', name.length) != NULL ||
		memchr(name.bytes, '\r', name.length) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s %d of the list has several lines", noun, position),
				 errhint(USE_READ_LIST)));

	*entry = (NcEntry){name, nc_case_fold(name)};
	return entry;
}

/*
 * Checks the first two arguments, an array and a namespace, and the caller's
 * right to the namespace.  Returns a list of NcEntry.
 */
List *
nc_entries_argument(FunctionCallInfo fcinfo, const char *noun)
{
	List *entries = NIL;
	Datum *values;
	bool *nulls;
	int count;

	nc_require_arguments(fcinfo, 0, 1, psprintf("%ss and namespace", noun));
	nc_warn_if_unwatched(nc_begin_configuring(PG_GETARG_TEXT_PP(1)));
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), TEXTOID, -1, false,
					  TYPALIGN_INT, &values, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		entries =
			lappend(entries, make_entry(values[i], nulls[i], noun, i + 1));
	}
	return entries;
}

/* Makes a statement's parameter of the entries as they are stored. */
NcParameter
nc_entries_parameter(List *entries)
{
	Datum *values = palloc(list_length(entries) * sizeof(Datum));
	ListCell *cell;

	foreach(cell, entries)
	{
		NcName stored = ((NcEntry *) lfirst(cell))->stored;

		values[foreach_current_index(cell)] = PointerGetDatum(
			cstring_to_text_with_len(stored.bytes, stored.length));
	}
	return (NcParameter){
		PointerGetDatum(construct_array(values, list_length(entries), TEXTOID,
										-1, false, TYPALIGN_INT)),
		TEXTARRAYOID};
}

/* Refreshes the cache, and returns its settings for the second argument. */
NcSettings *
nc_settings_argument(FunctionCallInfo fcinfo)
{
	NameData ns = nc_namespace_name(PG_GETARG_TEXT_PP(1));

	nc_cache_refresh();
	return nc_settings_get(&ns);
}

/* Gives one warning for some entries, if there are any, and shows the first. */
void
nc_warn_of_entries(List *entries, const char *what, const char *hint)
{
	List *named = NIL; /* two spellings of an entry share its bytes */
	int more = 0;
	StringInfoData shown;
	ListCell *cell;

	if (entries == NIL)
		return;

	initStringInfo(&shown);
	foreach(cell, entries)
	{
		NcName given = ((NcEntry *) lfirst(cell))->given;
		int length = pg_mbcliplen(given.bytes, given.length, MAX_SHOWN_BYTES);

		if (list_member_ptr(named, given.bytes))
			continue;
		if (list_length(named) == MAX_SHOWN_ENTRIES)
		{
			more++;
			continue;
		}
		appendStringInfo(&shown, "%s\"%.*s%s\"", named != NIL ? ", " : "",
						 length, given.bytes,
						 length < given.length ? "..." : "");
		named = lappend(named, (void *) given.bytes);
	}
	if (more > 0)
		appendStringInfo(&shown, " and %d more", more);
	ereport(WARNING, (errmsg("%s: %s", what, shown.data), errhint("%s", hint)));
}

/* Is it what splitting a file at its line ends would leave? */
static bool
is_raw_line(NcName given)
{
	return nc_line_entry(given).length != given.length ||
		   nc_line_form(given) != NC_PLAIN_LINE;
}

static void
warn_of_raw_lines(List *entries)
{
	nc_warn_of_entries(
		entries,
		"entries with a comment, quotes, a delimiter or an invisible mark are taken literally",
		USE_READ_LIST);
}

static int
count_literal_characters(NcName pattern)
{
	int count = nc_count_characters(pattern);

	for (int i = 0; i < pattern.length; i++)
		count -= pattern.bytes[i] == '*';
	return count;
}

/* Could a name that the rules allow match this spelling of a reservation? */
static bool
rules_allow(const NcRules *rules, NcName spelling)
{
	NcCharacter character;

	if (!nc_has_wildcard(spelling))
		return nc_rules_judge(rules, spelling, true).reason == NC_AVAILABLE;
	if (count_literal_characters(spelling) > rules->max_length)
		return false;
	while (nc_next_character(&spelling, &character))
	{
		if (character.code != '*' &&
			nc_rules_classify(rules, character.code) == NC_FOREIGN &&
			nc_rules_allowed_case(rules, character.code) == 0)
			return false;
	}
	return true;
}

/* With look-alikes, "bad word" matches "badword", so the rules tell nothing. */
static bool
can_never_match(const NcEntry *entry, const NcSettings *settings)
{
	return settings->rules != NULL && !settings->options.lookalikes &&
		   !rules_allow(settings->rules, entry->stored) &&
		   !rules_allow(settings->rules, entry->given);
}

/*
 * Is it all stars, or one ASCII letter between stars?  Or has it two in a row,
 * which word lists put for letters that they leave out?
 */
static bool
is_too_wide(NcName pattern)
{
	const char *text = pnstrdup(pattern.bytes, pattern.length);

	return strcmp(text, "*") == 0 || strstr(text, "**") != NULL ||
		   (pattern.length == 3 && text[0] == '*' && text[2] == '*' &&
			text[1] >= 'a' && text[1] <= 'z');
}

/* Warns of the reservations that are unlikely to do what was meant. */
void
nc_warn_of_reservations(List *entries, const NcSettings *settings)
{
	List *raw = NIL;
	List *wide = NIL;
	List *idle = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		NcEntry *entry = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (is_raw_line(entry->given))
			raw = lappend(raw, entry);
		else if (nc_has_wildcard(entry->stored) && is_too_wide(entry->stored))
			wide = lappend(wide, entry);
		else if (can_never_match(entry, settings))
			idle = lappend(idle, entry);
	}
	warn_of_raw_lines(raw);
	nc_warn_of_entries(
		wide, "wildcards match a great many names",
		"A * stands for any number of characters. namecheck_unreserve() removes an entry.");
	nc_warn_of_entries(
		idle, "entries can never match a name that the rules allow",
		"Spell them as a name would be. With the option lookalikes, spaces, separators and accents do not matter.");
}

/* Is it one or two Latin letters?  Some are longer in the loose form. */
static bool
is_tiny(NcLoose word)
{
	int letters = 0;

	for (int i = 0; i < word.text.length; i++)
		letters += word.edges[i] != NC_NO_EDGE;
	return letters <= 2 && nc_is_ascii(word.text);
}

/* Warns of the words that are unlikely to do what was meant. */
void
nc_warn_of_words(List *entries, NcWordKind kind)
{
	List *raw = NIL;
	List *starred = NIL;
	List *wide = NIL;
	List *idle = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		NcEntry *entry = lfirst(cell);
		NcLoose loose = nc_loose(entry->stored);

		CHECK_FOR_INTERRUPTS();
		if (loose.text.length == 0 && kind != NC_ALLOWED_WORD)
			idle = lappend(idle, entry);
		else if (nc_has_wildcard(entry->stored))
			starred = lappend(starred, entry);
		else if (is_raw_line(entry->given))
			raw = lappend(raw, entry);
		else if (kind == NC_ANYWHERE && is_tiny(loose))
			wide = lappend(wide, entry);
	}
	nc_warn_of_entries(
		raw, "words look like lines of a file, and match only as a whole",
		USE_READ_LIST);
	nc_warn_of_entries(
		starred, "a * in a word is ignored",
		"To match part of a name, pass match => 'anywhere'. For a wildcard, use namecheck_reserve().");
	nc_warn_of_entries(wide,
					   "words of one or two letters match a great many names",
					   "Block them with match => 'word'.");
	nc_warn_of_entries(idle, "words with no letter or digit can never match",
					   "Keep such characters out with namecheck_set_rules().");
}
