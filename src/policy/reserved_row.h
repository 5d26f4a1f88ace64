/*
 * reserved_row.h
 *		The rows of the table of reservations.
 */
#ifndef NC_RESERVED_ROW_H
#define NC_RESERVED_ROW_H

#include "datatype/timestamp.h"

#include "catalog/objects.h"
#include "policy/tables.h"

/* The columns of namecheck_reservation, after the namespace. */
#define NC_RESERVED_NAME_COLUMN 2
#define NC_RESERVED_UNTIL_COLUMN 3

/* Its indexes.  The 1.0 catalog lacks the last. */
#define NC_RESERVATIONS_KEY NC_RESERVATIONS_TABLE "_pkey"
#define NC_WILDCARD_INDEX NC_RESERVATIONS_TABLE "_pattern"
#define NC_UNFOLDED_INDEX NC_RESERVATIONS_TABLE "_unfolded"

extern NcName nc_fold_by_locale(NcName name);
extern bool nc_is_case_folded(NcName name);
extern TimestampTz nc_reservation_expiry(const NcTableScan *scan);
extern TimestampTz nc_reserved_until(Oid table, const char *ns, NcName stored);
extern bool nc_is_reserved_as(Oid table, const char *ns, NcName stored);
extern NcTableScan nc_unfolded_scan_begin(Oid table, Snapshot snapshot,
										  const char *ns);

#endif
