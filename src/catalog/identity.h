/*
 * identity.h
 *		Choosing the role that code runs as.
 */
#ifndef NC_IDENTITY_H
#define NC_IDENTITY_H

#include "miscadmin.h"

typedef void (*NcCallback)(void *arg);

extern void nc_run_as(Oid role, NcCallback callback, void *arg);
extern Oid nc_role_for_table_code(Oid owner);
extern void nc_run_table_code(Oid owner, NcCallback callback, void *arg);

#endif
