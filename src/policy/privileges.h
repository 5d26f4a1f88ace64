/*
 * privileges.h
 *		Who may do what, and the arguments that name a namespace or a size.
 */
#ifndef NC_PRIVILEGES_H
#define NC_PRIVILEGES_H

#include "fmgr.h"

#include "watch/source.h"

extern NameData nc_namespace_name(const text *ns);
extern void nc_require_arguments(FunctionCallInfo fcinfo, int first, int last,
								 const char *names);
extern NcSizing nc_sizing_arguments(FunctionCallInfo fcinfo, int rate_arg,
									int capacity_arg);

extern void nc_require_owner(Oid table);
extern void nc_require_may_check(const NcSource *source);
extern void nc_require_may_configure(const char *ns);
extern List *nc_owned_sources(const char *ns);
extern NcErrorText nc_explain_empty_namespace(const char *ns);

#endif
