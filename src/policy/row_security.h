/*
 * row_security.h
 *		Keeping a check from telling what a table's privileges and policies
 *hide.
 */
#ifndef NC_ROW_SECURITY_H
#define NC_ROW_SECURITY_H

#include "utils/jsonb.h"

#include "policy/namespace.h"

/* The policies of one source, for one user. */
typedef struct NcRowSecurity NcRowSecurity;

extern NcRowSecurity *nc_source_admit_user(const NcNamespace *ns,
										   NcSource *source);
extern bool nc_policies_are_plain(Oid table);
extern bool nc_row_security_apply(List *policies, const NcName *name,
								  Jsonb *scope);

#endif
