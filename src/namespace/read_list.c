/*
 * read_list.c
 *		namecheck_read_list(), which turns a file's text into an array.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "namespace/namespace.h"

#define MAX_QUOTED_BYTES 60

PG_FUNCTION_INFO_V1(namecheck_read_list);

/* Refuses a line that would otherwise be stored whole, and protect nothing. */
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
	int shown = pg_mbcliplen(entry.bytes, entry.length, MAX_QUOTED_BYTES);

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

	nc_require_arguments(fcinfo, 0, 0, "contents");
	rest = nc_name_of_text(PG_GETARG_TEXT_PP(0));
	for (int number = 1; nc_next_line(&rest, &line); number++)
	{
		NcName entry = nc_line_entry(line);

		if (entry.length == 0)
			continue;
		if (nc_line_form(entry) != NC_PLAIN_LINE)
			refuse_line(number, entry, nc_line_form(entry));
		accumArrayResult(entries,
						 PointerGetDatum(cstring_to_text_with_len(
							 entry.bytes, entry.length)),
						 false, TEXTOID, CurrentMemoryContext);
	}

	/* psql passes an empty string for a file that it could not read. */
	if (entries->nelems == 0)
		ereport(WARNING, (errmsg("the list has no entries"),
						  errhint("Check that the file was read.")));
	PG_RETURN_DATUM(makeArrayResult(entries, CurrentMemoryContext));
}
