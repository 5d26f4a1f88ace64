/*
 * rival_rows.h
 *		Looking for a row that has a name, even if it is not committed yet.
 */
#ifndef NC_RIVAL_ROWS_H
#define NC_RIVAL_ROWS_H

#include "policy/holder.h"
#include "policy/race.h"
#include "watch/source.h"

/* Which of a source's rows are rivals? */
typedef enum NcRivalRows
{
	NC_NO_ROWS,	   /* none; only holds are */
	NC_OTHER_ROWS, /* all but the one that we have just written with the name */
	NC_ALL_ROWS
} NcRivalRows;

typedef struct NcRowSearch
{
	NcSource *source;
	List *scope_row; /* see key/new_row.h */
	NcRivalRows rivals;
	bool in_any_scope; /* of the scope columns that scope_row lacks */
	bool was_held;	   /* so rows that others have yet to commit will lose */

	/* A row that has the name in another column, and may have it here too. */
	const TupleTableSlot *own_row;
} NcRowSearch;

extern NcRival nc_rival_row(const NcRowSearch *search, NcName name);
extern bool nc_is_taken_in_other_index(const NcRowSearch *search, NcName name);
extern NcRow *nc_row_by_name(const NcHolds *holds, NcSource *known, NcName name,
							 Jsonb *scope, bool if_visible);

#endif
