/*
 * list_file.c
 *		namecheck_read_list(), which splits a file's text into list entries.
 */
#include "postgres.h"

#include "namespace/namespace.h"

PG_FUNCTION_INFO_V1(namecheck_read_list);

/*
 * Raises an error for a line that seems to be in another file format.  Taken
 * literally as an entry, such a line would match no name.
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

	ereport(ERROR, (errcode(ERRCODE_BAD_COPY_FILE_FORMAT),
					errmsg("line %d of the list looks %s: %s", number,
						   forms[form].looks, nc_abbreviate_entry(entry)),
					errhint("%s", forms[form].hint)));
}

/* Returns a text[] with one element for each line that has an entry. */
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

	/* A phrase may contain a comma, but if most lines do, the file is CSV. */
	if (delimited > entries->nelems / 2)
		refuse_line(first_number, first_delimited, NC_CSV_LINE);

	/* psql passes an empty string for a file that it could not read. */
	if (entries->nelems == 0)
		ereport(WARNING, (errmsg("the list has no entries"),
						  errhint("Check that the file was read.")));
	PG_RETURN_DATUM(makeArrayResult(entries, CurrentMemoryContext));
}
