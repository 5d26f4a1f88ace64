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

extern NcHolder nc_holder_of_secret(const NcHolds *holds, NcName secret);
extern NcName nc_secret_argument(FunctionCallInfo fcinfo, int argument);
extern NcHolder nc_session_holder(const NcHolds *holds);
extern NcHolder nc_holder_of_row(const NcSource *source, Relation table,
								 TupleTableSlot *row);

#endif
