/*
 * row_state.h
 *		Whether a row version is live, found without writing to its page.
 */
#ifndef NC_ROW_STATE_H
#define NC_ROW_STATE_H

#include "access/htup_details.h"

typedef enum NcRowState
{
	NC_ROW_DEAD,	 /* for good */
	NC_ROW_IN_DOUBT, /* it is not live for us now, but may yet be */
	NC_ROW_LIVE		 /* committed or our own, and not deleted by either */
} NcRowState;

extern NcRowState nc_row_state(HeapTupleHeader row);
extern TransactionId nc_row_pending_transaction(HeapTupleHeader row);

#endif
