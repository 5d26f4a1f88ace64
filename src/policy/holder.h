/*
 * holder.h
 *		Whom a name can be kept for: the owner of a secret, or a row.
 */
#ifndef NC_HOLDER_H
#define NC_HOLDER_H

#include "executor/tuptable.h"

#include "policy/hold_table.h"

#define NC_MAX_HOLDER_BYTES 1000

/* The setting namecheck.holder. */
extern char *nc_holder_setting;

/* A version of a watched table's row, for which a name can be cooling down. */
typedef struct NcRow
{
	NcHolder holder;
	const NcSource *source;
	List *key_columns;	  /* the names of those that identify it */
	TupleTableSlot *slot; /* NULL if only the holder is known */
} NcRow;

extern NcHolder nc_holder_of_secret(const NcHolds *holds, NcName secret);
extern const char *nc_holder_token(List *all_holds, NcName secret);
extern NcName nc_secret_argument(FunctionCallInfo fcinfo, int argument);
extern NcHolder nc_session_holder(const NcHolds *holds);
extern NcRow nc_identify_row(const NcHolds *holds, const NcSource *source,
							 Relation table, TupleTableSlot *slot);
extern bool nc_primary_key_changed(Relation table, TupleTableSlot *old,
								   TupleTableSlot *new);
extern void nc_hold_keep_for_row(NcHold *hold, const NcRow *row);
extern bool nc_hold_is_for_row(const NcHold *hold, const NcRow *row);

#endif
