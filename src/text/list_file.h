/*
 * list_file.h
 *		Reading the lines of a file that lists names or words.
 */
#ifndef NC_LIST_FILE_H
#define NC_LIST_FILE_H

#include "text/name.h"

/* What a line of a file seems to be. */
typedef enum NcLineForm
{
	NC_PLAIN_LINE,
	NC_CSV_LINE,
	NC_JSON_LINE,
	NC_BULLET_LINE, /* of YAML or Markdown */
	NC_GARBLED_LINE /* read in the wrong encoding, or not text at all */
} NcLineForm;

extern bool nc_next_line(NcName *rest, NcName *line);
extern NcName nc_line_entry(NcName line);
extern NcLineForm nc_line_form(NcName entry);

#endif
