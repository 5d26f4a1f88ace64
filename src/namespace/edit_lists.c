/*
 * edit_lists.c
 *		The SQL functions that change a namespace's reservations and words.
 *
 * They check the caller's rights, and then write as the owner of the private
 * tables.  Entries are passed around as vectors of NcEntry.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/*
 * The statements for write_list().  Both INSERTs sort their rows, so that
 * concurrent calls with overlapping lists cannot deadlock.
 */
#define RESERVE                                                                   \
	"INSERT INTO %1$s AS r"                                                       \
	" SELECT DISTINCT $2, name COLLATE \"C\", $3 FROM unnest($1) name ORDER BY 2" \
	" ON CONFLICT (namespace, name) DO UPDATE SET expires_at = $3"                \
	" WHERE r.expires_at IS DISTINCT FROM $3"

#define UNRESERVE "DELETE FROM %1$s WHERE namespace = $2 AND name = ANY ($1)"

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

static const NcParameter no_expiry = {0, TIMESTAMPTZOID, true};

/*
 * Validates a call's first two arguments, an array of entries and a namespace,
 * and checks the caller's right to change that namespace's lists.  Returns the
 * entries, and sets *ns.  "noun" is what error messages call an entry.
 */
static NcVector
list_arguments(FunctionCallInfo fcinfo, const char *noun, NameData *ns)
{
	NcVector entries = {0};
	Datum *values;
	bool *nulls;
	int count;

	nc_require_arguments(fcinfo, 0, 1, psprintf("%ss and namespace", noun));
	PreventCommandIfReadOnly(
		psprintf("%s()", get_func_name(fcinfo->flinfo->fn_oid)));
	nc_warn_if_unwatched(nc_begin_changing_lists(PG_GETARG_TEXT_PP(1)));
	*ns = nc_namespace_name(PG_GETARG_TEXT_PP(1));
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
		nc_vector_append(&entries,
						 nc_entry_validate(
							 nc_name_of_text(DatumGetTextPP(values[i])), what));
	}
	return entries;
}

/*
 * Runs one of the statements above, with the entries' stored forms as $1, the
 * namespace as $2, and "third" as $3.
 */
static void
write_list(NcTable table, const char *statement, NcVector entries,
		   const NameData *ns, NcParameter third)
{
	Datum *texts = palloc(entries.length * sizeof(Datum));
	NcParameter parameters[] = {
		{0, TEXTARRAYOID}, {CStringGetTextDatum(NameStr(*ns)), TEXTOID}, third};

	for (int i = 0; i < entries.length; i++)
	{
		NcName stored = ((NcEntry *) entries.items[i])->stored;

		texts[i] = PointerGetDatum(
			cstring_to_text_with_len(stored.bytes, stored.length));
	}
	parameters[0].value = PointerGetDatum(construct_array(
		texts, entries.length, TEXTOID, -1, false, TYPALIGN_INT));
	nc_table_write(table, statement, parameters, lengthof(parameters));

	/*
	 * The table's trigger normally sends an invalidation for each tuple.  If it
	 * has been altered, make backends reread all of the namespace's lists.
	 */
	if (!nc_table_sends_invalidations(nc_table_require(table)))
	{
		nc_change_send(nc_name_of_string(NameStr(*ns)), NC_SETTINGS_CHANGED);
		nc_change_send(nc_name_of_string(NameStr(*ns)), NC_ANY_BLOCK_CHANGED);
	}
	CommandCounterIncrement();
}

/* Deletes the rows of a list whose text is exactly an entry's stored form. */
void
nc_list_delete(const NameData *ns, NcEntryKind kind, NcVector entries)
{
	if (kind == NC_RESERVED_NAME)
		write_list(NC_RESERVATIONS, UNRESERVE, entries, ns, no_expiry);
	else
		write_list(NC_WORDS, REMOVE_WORDS, entries, ns, no_expiry);
}

/*
 * Returns the unfolded spellings under which these reservations may be stored;
 * see list_rows.c.  We find them in the index of unfolded reservations.  The
 * 1.0 catalog lacks that index, so we also add the spelling that release 1.0
 * would have stored for each entry.
 */
static NcVector
unfolded_spellings(const NameData *ns, NcVector entries)
{
	NcVector sorted = {0};
	NcVector spellings = {0};
	ListCell *cell;

	for (int i = 0; i < entries.length; i++)
	{
		const NcEntry *entry = entries.items[i];

		nc_vector_append(&sorted, entry);
		if (!nc_is_ascii(entry->given) &&
			!nc_is_case_folded(nc_fold_by_locale(entry->given)))
			nc_vector_append(
				&spellings,
				nc_entry_respelled(entry, nc_fold_by_locale(entry->given)));
	}

	nc_set_sorted(sorted);
	foreach(cell, nc_list_rows(nc_unfolded_scan_begin(
					  nc_table_require(NC_RESERVATIONS), NULL, NameStr(*ns))))
	{
		NcName text = ((NcListRow *) lfirst(cell))->text;
		const NcEntry *found = nc_set_find(sorted, nc_entry_of(text));

		if (found != NULL && !nc_is_case_folded(text))
			nc_vector_append(&spellings, nc_entry_respelled(found, text));
	}
	return spellings;
}

/* Appends to *permanent the entries that are now reserved with no expiry. */
static void
find_permanent(const NameData *ns, NcVector entries, NcVector *permanent)
{
	const NcLists *lists = &nc_settings_latest(ns)->lists;

	for (int i = 0; i < entries.length; i++)
	{
		const NcEntry *entry = entries.items[i];

		if (nc_listed_until(lists, entry->stored, NC_RESERVED_NAME) == DT_NOEND)
			nc_vector_append(permanent, entry);
	}
}

/*
 * Reserves entries until "expiry", which is null for never.  An existing row is
 * replaced if it differs from an entry at most in letter case.
 */
static void
reserve(const NameData *ns, NcVector entries, NcParameter expiry)
{
	NcVector unfolded = unfolded_spellings(ns, entries);

	if (!expiry.isnull && DatumGetTimestampTz(expiry.value) != DT_NOEND)
	{
		NcVector permanent = {0};

		find_permanent(ns, entries, &permanent);
		find_permanent(ns, unfolded, &permanent);
		nc_warn_of_entries(
			permanent, "reservations that were permanent will now expire",
			"To undo that, reserve them again with no expires_at. To keep a name for its last holder, set the option cooldown.");
	}

	nc_delete_expired_reservations(ns);
	if (unfolded.length > 0)
		nc_list_delete(ns, NC_RESERVED_NAME, unfolded);
	write_list(NC_RESERVATIONS, RESERVE, entries, ns, expiry);
}

/*
 * Adds permanent entries to a list.  A word is in one list at a time, so
 * blocking an allowed word, for example, moves it.
 */
void
nc_list_add(const NameData *ns, NcEntryKind kind, NcVector entries)
{
	if (kind == NC_RESERVED_NAME)
		reserve(ns, entries, no_expiry);
	else
		write_list(
			NC_WORDS, ADD_WORDS, entries, ns,
			(NcParameter){CStringGetTextDatum(nc_word_kinds[kind]), TEXTOID});
}

Datum
namecheck_reserve(PG_FUNCTION_ARGS)
{
	NameData ns;
	NcVector entries = nc_set_with_spellings(
		list_arguments(fcinfo, "name", &ns), nc_fold_by_locale);

	nc_warn_of_doubtful_entries(&ns, NC_RESERVED_NAME, entries);
	reserve(&ns, entries,
			(NcParameter){PG_GETARG_DATUM(2), TIMESTAMPTZOID, PG_ARGISNULL(2)});
	PG_RETURN_VOID();
}

/* Warns of names that were just unreserved, but that another entry matches. */
static void
warn_if_still_reserved(NcLists *lists, NcVector entries)
{
	NcMatching matching = nc_lists_matching(lists, lists->options->lookalikes);
	const char *first = NULL;
	NcVector covered = {0};

	for (int i = 0; i < entries.length; i++)
	{
		const NcEntry *entry = entries.items[i];
		const char *cover;
		NcLoose loose;

		CHECK_FOR_INTERRUPTS();
		if (nc_has_wildcard(entry->stored))
			continue;
		nc_loose_read(&loose, entry->stored);
		cover = nc_match_reserved(lists, &loose, &matching);
		nc_loose_free(&loose);
		if (cover == NULL)
			continue;
		nc_vector_append(&covered, entry);
		first = first != NULL ? first : cover;
	}
	if (first != NULL)
		nc_warn_of_entries(
			covered, "names are still reserved by another entry",
			psprintf(
				"The first matches \"%s\". Unreserve that, or make an exception to a wildcard with namecheck_allow().",
				first));
}

Datum
namecheck_unreserve(PG_FUNCTION_ARGS)
{
	NameData ns;
	NcVector entries = nc_set_with_spellings(
		list_arguments(fcinfo, "name", &ns), nc_fold_by_locale);
	NcVector spellings = unfolded_spellings(&ns, entries);

	for (int i = 0; i < entries.length; i++)
		nc_vector_append(&spellings, entries.items[i]);
	nc_list_delete(&ns, NC_RESERVED_NAME, spellings);
	warn_if_still_reserved(&nc_settings_latest(&ns)->lists, entries);
	PG_RETURN_VOID();
}

/* The body of namecheck_block() and namecheck_allow(). */
static void
add_words(FunctionCallInfo fcinfo, NcEntryKind kind)
{
	NameData ns;
	NcVector entries = list_arguments(fcinfo, "word", &ns);

	nc_list_add(&ns, kind, entries);
	nc_warn_of_doubtful_entries(&ns, kind, entries);
}

Datum
namecheck_block(PG_FUNCTION_ARGS)
{
	const char *match;

	nc_require_arguments(fcinfo, 2, 2, "match");
	match = text_to_cstring(PG_GETARG_TEXT_PP(2));
	if (strcmp(match, nc_word_kinds[NC_WHOLE_WORD]) == 0)
		add_words(fcinfo, NC_WHOLE_WORD);
	else if (strcmp(match, nc_word_kinds[NC_ANYWHERE]) == 0)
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
	NameData ns;
	NcVector entries = list_arguments(fcinfo, "word", &ns);

	nc_list_delete(&ns, NC_WHOLE_WORD, entries);
	PG_RETURN_VOID();
}
