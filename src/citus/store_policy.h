/*
 * store_policy.h
 *		The rows of the extension's tables as JSON, and storing such a copy.
 */
#ifndef NC_CITUS_STORE_POLICY_H
#define NC_CITUS_STORE_POLICY_H

#include "policy/tables.h"

extern Datum nc_rows_as_json(NcTable table, const NcParameter *selection,
							 bool mark_as_copy);
extern int64 nc_policy_checksum(const NameData *ns);
extern bool nc_is_storing_rows(void);

#endif
