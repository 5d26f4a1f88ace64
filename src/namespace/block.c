/*
 * block.c
 *		namecheck_block(), namecheck_allow() and namecheck_unblock().
 *
 * They check the caller's rights, and then write as the table's owner.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/* In order, so that two overlapping lists cannot deadlock. */
#define ADD_WORDS                                                                 \
	"INSERT INTO %1$s AS w"                                                       \
	" SELECT DISTINCT $2, word COLLATE \"C\", $3 FROM unnest($1) word ORDER BY 2" \
	" ON CONFLICT (namespace, word) DO UPDATE SET kind = $3 WHERE w.kind <> $3"

#define REMOVE_WORDS "DELETE FROM %1$s WHERE namespace = $2 AND word = ANY ($1)"

PG_FUNCTION_INFO_V1(namecheck_block);
PG_FUNCTION_INFO_V1(namecheck_allow);
PG_FUNCTION_INFO_V1(namecheck_unblock);

/* Runs a statement whose $2 is a namespace, and tells all sessions. */
static void
write_words(const char *statement, const NcParameter *parameters, int count)
{
	NcName ns = nc_name_of_text(DatumGetTextPP(parameters[1].value));

	nc_table_write(NC_WORDS, statement, parameters, count);
	nc_change_send(ns, NC_SETTINGS_CHANGED);
	nc_change_send(ns, NC_WORDS_CHANGED);
	CommandCounterIncrement();
}

static void
add_words(FunctionCallInfo fcinfo, NcWordKind kind)
{
	List *entries = nc_entries_argument(fcinfo, "word");
	NcParameter parameters[] = {
		nc_entries_parameter(entries),
		{PG_GETARG_DATUM(1), TEXTOID},
		{CStringGetTextDatum(nc_word_kind_name(kind)), TEXTOID}};

	write_words(ADD_WORDS, parameters, lengthof(parameters));
	nc_warn_of_words(entries, kind);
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
	NcParameter parameters[] = {
		nc_entries_parameter(nc_entries_argument(fcinfo, "word")),
		{PG_GETARG_DATUM(1), TEXTOID}};

	write_words(REMOVE_WORDS, parameters, lengthof(parameters));
	PG_RETURN_VOID();
}
