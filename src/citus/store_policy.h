/*
 * store_policy.h
 *		Putting a namespace's rows in a request, and storing such a copy.
 */
#ifndef NC_CITUS_STORE_POLICY_H
#define NC_CITUS_STORE_POLICY_H

#include "citus/request.h"
#include "policy/namespace.h"
#include "policy/tables.h"

extern StringInfo nc_request_for_rows(NcTable table, const NameData *ns,
									  List *keys, bool mark_as_copy);
extern StringInfo nc_request_for_ownership(const NcNamespace *ns);
extern NcHandler nc_serve_store_rows;
extern NcHandler nc_serve_store_ownership;
extern int64 nc_policy_checksum(const NameData *ns);
extern bool nc_is_storing_rows(void);

#endif
