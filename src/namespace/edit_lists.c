/*
 * edit_lists.c
 *		The SQL functions that change a namespace's reservations and words, and
 *		namecheck_read_list(), which makes their argument from a file's text.
 *
 * They check the caller's rights, and then write as the private table's owner.
 * An entry that is merely doubtful is stored with a warning, since one odd line
 * in a public list should not fail a migration.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "namespace/namespace.h"

#define MAX_SHOWN_ENTRIES 5
#define MAX_SHOWN_BYTES 60
#define MAX_DEAD_ROWS 100

/* Both INSERTs sort their rows, so that overlapping lists cannot deadlock. */
#define RESERVE                                                                   \
	"INSERT INTO %1$s AS r"                                                       \
	" SELECT DISTINCT $2, name COLLATE \"C\", $3 FROM unnest($1) name ORDER BY 2" \
	" ON CONFLICT (namespace, name) DO UPDATE SET expires_at = $3"                \
	" WHERE r.expires_at IS DISTINCT FROM $3"

#define UNRESERVE "DELETE FROM %1$s WHERE namespace = $2 AND name = ANY ($1)"

/* SKIP LOCKED, so that deleting expired rows never makes a caller wait. */
#define DELETE_EXPIRED                                                         \
	"DELETE FROM %1$s WHERE ctid = ANY (ARRAY("                                \
	"SELECT ctid FROM %1$s WHERE ctid = ANY ($1)"                              \
	" AND (expires_at <= now()) IS TRUE FOR UPDATE SKIP LOCKED))"
#define ADD_WORDS                                                                 \
	"INSERT INTO %1$s AS w"                                                       \
	" SELECT DISTINCT $2, word COLLATE \"C\", $3 FROM unnest($1) word ORDER BY 2" \
	" ON CONFLICT (namespace, word) DO UPDATE SET kind = $3 WHERE w.kind <> $3"

#define REMOVE_WORDS "DELETE FROM %1$s WHERE namespace = $2 AND word = ANY ($1)"

PG_FUNCTION_INFO_V1(namecheck_reserve);
PG_FUNCTION_INFO_V1(namecheck_unreserve);
PG_FUNCTION_INFO_V1(namecheck_block);
PG_FUNCTION_INFO_V1(namecheck_allow);
PG_FUNCTION_INFO_V1(namecheck_unblock);
PG_FUNCTION_INFO_V1(namecheck_read_list);

/*
 * Checks the first two arguments, an array and a namespace, and the caller's
 * right to the namespace.  Returns a list of NcEntry.
 */
static List *
entries_argument(FunctionCallInfo fcinfo, const char *noun)
{
	List *entries = NIL;
	Datum *values;
	bool *nulls;
	int count;

	nc_require_arguments(fcinfo, 0, 1, psprintf("%ss and namespace", noun));
	nc_warn_if_unwatched(nc_begin_changing_lists(PG_GETARG_TEXT_PP(1)));
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), TEXTOID, -1, false,
					  TYPALIGN_INT, &values, &nulls, &count);
	for (int i = 0; i < count; i++)
	{
		const char *what = psprintf("%s %d of the list", noun, i + 1);

		CHECK_FOR_INTERRUPTS();
		if (nulls[i])
			ereport(
				ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				 errmsg("%s is null", what),
				 errhint(
					 "If the word is meant, quote it, as in '{\"null\"}'. Otherwise leave it out, for example with array_remove().")));
		entries = lappend(
			entries, nc_entry_validate(
						 nc_name_of_text(DatumGetTextPP(values[i])), what));
	}
	return entries;
}

/* Makes a text[] parameter of the entries' stored forms. */
static NcParameter
entries_parameter(List *entries)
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

/*
 * Runs a statement with $1 the entries, $2 the namespace, and $3 "third" if
 * any.
 */
static void
write_entries(NcTable table, const char *statement, List *entries,
			  const text *ns, const NcParameter *third)
{
	NcParameter parameters[3] = {entries_parameter(entries),
								 {PointerGetDatum(ns), TEXTOID}};

	if (third != NULL)
		parameters[2] = *third;
	nc_table_write(table, statement, parameters, third != NULL ? 3 : 2);
}

/* Returns a namespace's settings, with this transaction's changes. */
static NcSettings *
latest_settings(const text *ns)
{
	NameData name = nc_namespace_name(ns);

	nc_cache_refresh();
	return nc_settings_get(&name);
}

/* Gives one warning that names the first few entries, unless there are none. */
static void
warn_of_entries(List *entries, const char *what, const char *hint)
{
	List *named = NIL; /* to show an entry with two spellings once */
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

/* True if an entry looks like a file's line, with a comment, quotes or such. */
static bool
is_raw_line(NcName given)
{
	return nc_line_entry(given).length != given.length ||
		   nc_line_form(given) != NC_PLAIN_LINE;
}

static void
warn_of_raw_lines(List *entries)
{
	warn_of_entries(
		entries,
		"entries with a comment, quotes, a delimiter or an invisible mark are taken literally",
		NC_USE_READ_LIST);
}

static int
count_literal_characters(NcName pattern)
{
	int count = nc_count_characters(pattern);

	for (int i = 0; i < pattern.length; i++)
		count -= pattern.bytes[i] == '*';
	return count;
}

/* True if a name that the rules allow could match this reservation. */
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

/*
 * True if the rules refuse every name that an entry matches.  With look-alikes
 * we cannot tell, since "bad word" then matches "badword".
 */
static bool
can_never_match(const NcEntry *entry, const NcSettings *settings)
{
	return settings->rules != NULL && !settings->options.lookalikes &&
		   !rules_allow(settings->rules, entry->stored) &&
		   !rules_allow(settings->rules, entry->given);
}

/*
 * True if a wildcard is a lone star, is one ASCII letter between stars, or has
 * two stars in a row, which is how word lists censor letters.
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
static void
warn_of_reservations(List *entries, const NcSettings *settings)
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
	warn_of_entries(
		wide, "wildcards match a great many names",
		"A * stands for any number of characters. namecheck_unreserve() removes an entry.");
	warn_of_entries(
		idle, "entries can never match a name that the rules allow",
		"Spell them as a name would be. With the option lookalikes, spaces and separators do not matter.");
}

/* True if a word is one or two Latin letters. */
static bool
is_tiny(const NcLoose *word)
{
	return word->nglyphs <= 2 && (word->contents & NC_HAS_OTHER_SCRIPT) == 0;
}

/* Warns of the words that are unlikely to do what was meant. */
static void
warn_of_words(List *entries, NcEntryKind kind)
{
	List *raw = NIL;
	List *starred = NIL;
	List *wide = NIL;
	List *idle = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		NcEntry *entry = lfirst(cell);
		NcLoose loose;

		CHECK_FOR_INTERRUPTS();
		nc_loose_read(&loose, entry->stored);
		if (loose.nglyphs == 0 && kind != NC_ALLOWED_WORD)
			idle = lappend(idle, entry);
		else if (nc_has_wildcard(entry->stored))
			starred = lappend(starred, entry);
		else if (is_raw_line(entry->given))
			raw = lappend(raw, entry);
		else if (kind == NC_ANYWHERE && is_tiny(&loose))
			wide = lappend(wide, entry);
		nc_loose_free(&loose);
	}
	warn_of_entries(
		raw, "words look like lines of a file, and match only as a whole",
		NC_USE_READ_LIST);
	warn_of_entries(
		starred, "a * in a word is ignored",
		"To match part of a name, pass match => 'anywhere'. For a wildcard, use namecheck_reserve().");
	warn_of_entries(wide,
					"words of one or two letters match a great many names",
					"Block them with match => 'word'.");
	warn_of_entries(idle, "words with no letter or digit can never match",
					"Keep such characters out with namecheck_set_rules().");
}

/* Warns of the entries for one list that are unlikely to do what was meant. */
void
nc_list_warn(const text *ns, NcEntryKind list, List *entries)
{
	if (list == NC_RESERVED_NAME)
		warn_of_reservations(entries, latest_settings(ns));
	else
		warn_of_words(entries, list);
}

/*
 * Returns the TIDs of a namespace's expired reservations, or NULL.
 *
 * An old snapshot can keep any number of dead tuples in the index, and a query
 * would pass over them all at each call.  So we scan backward from the latest
 * expiry, and stop after MAX_DEAD_ROWS dead ones.
 */
static ArrayBuildState *
find_expired(const char *ns)
{
	ArrayBuildState *found = NULL;
	ScanKeyData key;
	NcTableScan scan;

	ScanKeyInit(&key, NC_RESERVED_UNTIL_COLUMN, BTLessEqualStrategyNumber,
				F_TIMESTAMPTZ_LE,
				TimestampTzGetDatum(GetCurrentTransactionStartTimestamp()));
	scan = nc_table_scan_begin(nc_table_require(NC_RESERVATIONS),
							   NC_RESERVATIONS_TABLE "_expiry", SnapshotAny, ns,
							   &key);
	for (int dead = 0; dead < MAX_DEAD_ROWS && nc_table_scan_previous(&scan);)
	{
		if (nc_table_scan_row_is_visible(&scan))
			found = accumArrayResult(found, PointerGetDatum(&scan.row->t_self),
									 false, TIDOID, CurrentMemoryContext);
		else
			dead++;
	}
	nc_table_scan_end(&scan);
	return found;
}

/* Deletes a namespace's expired reservations, which would pile up otherwise. */
static void
delete_expired(const char *ns)
{
	ArrayBuildState *found = find_expired(ns);

	if (found != NULL)
		nc_table_write(
			NC_RESERVATIONS, DELETE_EXPIRED,
			&(NcParameter){makeArrayResult(found, CurrentMemoryContext),
						   TIDARRAYOID},
			1);
}

/*
 * Returns the spellings, other than case-folded, under which the entries may be
 * stored: those in the index of unfolded rows, and the one that release 1.0
 * would have stored, since its catalog has no such index.
 */
static List *
unfolded_spellings(List *entries, Oid table, const char *ns)
{
	List *sorted = nc_entries_sorted(list_copy(entries));
	NcTableScan scan = nc_unfolded_scan_begin(table, NULL, ns);
	List *spellings = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		NcEntry *entry = lfirst(cell);

		if (!nc_is_ascii(entry->given) &&
			!nc_is_case_folded(nc_fold_by_locale(entry->given)))
			spellings = lappend(
				spellings,
				nc_entry_respelled(entry, nc_fold_by_locale(entry->given)));
	}

	while (nc_table_scan_next(&scan))
	{
		NcEntry *row =
			nc_entry_of(nc_table_scan_text(&scan, NC_RESERVED_NAME_COLUMN));
		const NcEntry *found = nc_entries_find(sorted, row);

		if (found != NULL && !nc_name_equal(row->given, row->stored))
			spellings =
				lappend(spellings, nc_entry_respelled(found, row->given));
	}
	nc_table_scan_end(&scan);
	return spellings;
}

/* Returns the entries that have a row with no expiry. */
static List *
find_permanent(List *entries, Oid table, const char *ns)
{
	List *permanent = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		NcEntry *entry = lfirst(cell);

		if (nc_reserved_until(table, ns, entry->stored) == DT_NOEND)
			permanent = lappend(permanent, entry);
	}
	return permanent;
}

/*
 * Makes a change of a list visible.  The table's trigger has normally
 * sent an invalidation for each row.  If the trigger has been altered, we
 * invalidate all that backends have cached of the namespace's lists.
 */
static void
finish_change(Oid table, const char *ns)
{
	NcTrigger *trigger = nc_trigger_named(table, "invalidate");
	int events =
		TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE;

	if (trigger == NULL || trigger->enabled != TRIGGER_FIRES_ALWAYS ||
		!trigger->unconditional ||
		trigger->type != (TRIGGER_TYPE_ROW | events) ||
		trigger->function != nc_own_function("namecheck_invalidate"))
	{
		nc_change_send(nc_name_of_string(ns), NC_SETTINGS_CHANGED);
		nc_change_send(nc_name_of_string(ns), NC_ANY_BLOCK_CHANGED);
	}
	CommandCounterIncrement();
}

/* Reserves entries, or replaces their expiry, which may be a null. */
static void
reserve(List *entries, const text *given_ns, NcParameter expiry)
{
	const char *ns = text_to_cstring(given_ns);
	Oid table = nc_table_require(NC_RESERVATIONS);
	List *replaced = unfolded_spellings(entries, table, ns);

	if (!expiry.isnull && DatumGetTimestampTz(expiry.value) != DT_NOEND)
		warn_of_entries(
			find_permanent(list_concat_copy(entries, replaced), table, ns),
			"reservations that were permanent will now expire",
			"To undo that, reserve them again with no expires_at. To keep a name for its last holder, set the option cooldown.");

	delete_expired(ns);
	if (replaced != NIL)
		write_entries(NC_RESERVATIONS, UNRESERVE, replaced, given_ns, NULL);
	write_entries(NC_RESERVATIONS, RESERVE, entries, given_ns, &expiry);
	finish_change(table, ns);
}

Datum
namecheck_reserve(PG_FUNCTION_ARGS)
{
	List *entries = nc_add_spellings(entries_argument(fcinfo, "name"));

	nc_list_warn(PG_GETARG_TEXT_PP(1), NC_RESERVED_NAME, entries);
	reserve(entries, PG_GETARG_TEXT_PP(1),
			(NcParameter){PG_GETARG_DATUM(2), TIMESTAMPTZOID, PG_ARGISNULL(2)});
	PG_RETURN_VOID();
}

/* Warns of unreserved names that another entry still matches. */
static void
warn_of_covered(List *entries, NcSettings *settings)
{
	NcMatching matching = nc_settings_matching(settings);
	const char *first = NULL;
	List *covered = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		NcEntry *entry = lfirst(cell);
		const char *cover;
		NcLoose loose;

		CHECK_FOR_INTERRUPTS();
		if (nc_has_wildcard(entry->stored))
			continue;
		nc_loose_read(&loose, entry->stored);
		cover =
			nc_reservations_match(&settings->reservations, &loose, &matching);
		nc_loose_free(&loose);
		if (cover == NULL)
			continue;
		covered = lappend(covered, entry);
		first = first != NULL ? first : cover;
	}
	if (covered != NIL)
		warn_of_entries(
			covered, "names are still reserved by another entry",
			psprintf(
				"The first matches \"%s\". Unreserve that, or make an exception to a wildcard with namecheck_allow().",
				first));
}

/* Deletes the entries' rows, in whatever case they are stored. */
static void
unreserve(List *entries, const text *given_ns)
{
	const char *ns = text_to_cstring(given_ns);
	Oid table = nc_table_require(NC_RESERVATIONS);

	write_entries(
		NC_RESERVATIONS, UNRESERVE,
		list_concat_copy(entries, unfolded_spellings(entries, table, ns)),
		given_ns, NULL);
	finish_change(table, ns);
	warn_of_covered(entries, latest_settings(given_ns));
}

Datum
namecheck_unreserve(PG_FUNCTION_ARGS)
{
	List *entries = nc_add_spellings(entries_argument(fcinfo, "name"));

	unreserve(entries, PG_GETARG_TEXT_PP(1));
	PG_RETURN_VOID();
}

/* Changes the table of words, and invalidates them in all backends. */
static void
write_words(const char *statement, List *entries, const text *ns,
			const NcParameter *kind)
{
	write_entries(NC_WORDS, statement, entries, ns, kind);
	finish_change(nc_table_require(NC_WORDS), text_to_cstring(ns));
}

/* Adds entries to a list, with no expiry.  A word leaves any other list. */
void
nc_list_add(const text *ns, NcEntryKind list, List *entries)
{
	if (list == NC_RESERVED_NAME)
		reserve(entries, ns, (NcParameter){0, TIMESTAMPTZOID, true});
	else
		write_words(ADD_WORDS, entries, ns,
					&(NcParameter){CStringGetTextDatum(nc_word_kind_name(list)),
								   TEXTOID});
}

/* Deletes entries that were read from a list, by their rows' own spellings. */
void
nc_list_delete_rows(const text *ns, NcEntryKind list, List *entries)
{
	List *rows = NIL;
	ListCell *cell;

	foreach(cell, entries)
	{
		const NcEntry *entry = lfirst(cell);

		rows = lappend(rows, nc_entry_respelled(entry, entry->given));
	}
	if (list != NC_RESERVED_NAME)
		write_words(REMOVE_WORDS, rows, ns, NULL);
	else
	{
		write_entries(NC_RESERVATIONS, UNRESERVE, rows, ns, NULL);
		finish_change(nc_table_require(NC_RESERVATIONS), text_to_cstring(ns));
	}
}

/* Stores a call's array of words, or changes their kind. */
static void
add_words(FunctionCallInfo fcinfo, NcEntryKind kind)
{
	List *entries = entries_argument(fcinfo, "word");

	nc_list_add(PG_GETARG_TEXT_PP(1), kind, entries);
	nc_list_warn(PG_GETARG_TEXT_PP(1), kind, entries);
}

Datum
namecheck_block(PG_FUNCTION_ARGS)
{
	const char *match;

	nc_require_arguments(fcinfo, 2, 2, "match");
	match = text_to_cstring(PG_GETARG_TEXT_PP(2));
	if (strcmp(match, nc_word_kind_name(NC_WHOLE_WORD)) == 0)
		add_words(fcinfo, NC_WHOLE_WORD);
	else if (strcmp(match, nc_word_kind_name(NC_ANYWHERE)) == 0)
		add_words(fcinfo, NC_ANYWHERE);
	else
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid value for match: \"%s\"", match),
						errhint("Use 'word' or 'anywhere'.")));
	PG_RETURN_VOID();
}

Datum
namecheck_allow(PG_FUNCTION_ARGS)
{
	add_words(fcinfo, NC_ALLOWED_WORD);
	PG_RETURN_VOID();
}

Datum
namecheck_unblock(PG_FUNCTION_ARGS)
{
	List *entries = entries_argument(fcinfo, "word");

	write_words(REMOVE_WORDS, entries, PG_GETARG_TEXT_PP(1), NULL);
	PG_RETURN_VOID();
}

/*
 * Raises an error for a line in another format.  Taken literally, it would
 * match no name.
 */
NC_NORETURN static void
refuse_line(int number, NcName entry, NcLineForm form)
{
	static const struct
	{
		const char *looks;
		const char *hint;
	} forms[] = {
		[NC_CSV_LINE] =
			{"like CSV",
			 "Put one entry on each line, with no quotes. Or load the file into a table with \\copy and FORMAT csv, and pass array_agg() of the column."},
		[NC_JSON_LINE] =
			{"like JSON",
			 "For a JSON array of strings, pass ARRAY(SELECT jsonb_array_elements_text(:'list')) in place of namecheck_read_list(:'list')."},
		[NC_BULLET_LINE] =
			{"like YAML or Markdown",
			 "Put one entry on each line, with nothing before it."},
		[NC_GARBLED_LINE] = {"garbled",
							 "Save the file as plain text in UTF-8."},
	};
	int shown = pg_mbcliplen(entry.bytes, entry.length, MAX_SHOWN_BYTES);

	ereport(ERROR, (errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
					errmsg("line %d of the list looks %s: %.*s%s", number,
						   forms[form].looks, shown, entry.bytes,
						   shown < entry.length ? "..." : ""),
					errhint("%s", forms[form].hint)));
}

Datum
namecheck_read_list(PG_FUNCTION_ARGS)
{
	ArrayBuildState *entries =
		initArrayResult(TEXTOID, CurrentMemoryContext, true);
	NcName rest;
	NcName line;
	NcName first_delimited = {0};
	int first_number = 0;
	int delimited = 0;

	nc_require_arguments(fcinfo, 0, 0, "contents");
	rest = nc_name_of_text(PG_GETARG_TEXT_PP(0));
	for (int number = 1; nc_next_line(&rest, &line); number++)
	{
		NcName entry = nc_line_entry(line);
		NcLineForm form;

		if (entry.length == 0)
			continue;
		form = nc_line_form(entry);
		if (form != NC_PLAIN_LINE && form != NC_DELIMITED_LINE)
			refuse_line(number, entry, form);
		if (form == NC_DELIMITED_LINE && delimited++ == 0)
		{
			first_delimited = entry;
			first_number = number;
		}
		accumArrayResult(entries,
						 PointerGetDatum(cstring_to_text_with_len(
							 entry.bytes, entry.length)),
						 false, TEXTOID, CurrentMemoryContext);
	}

	/* A phrase may have a comma, but in CSV most lines do. */
	if (delimited > entries->nelems / 2)
		refuse_line(first_number, first_delimited, NC_CSV_LINE);

	/* psql passes an empty string for a file that it could not read. */
	if (entries->nelems == 0)
		ereport(WARNING, (errmsg("the list has no entries"),
						  errhint("Check that the file was read.")));
	PG_RETURN_DATUM(makeArrayResult(entries, CurrentMemoryContext));
}
