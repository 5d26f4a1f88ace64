/*
 * privileges.h
 *		Who may check names in a namespace, and who may configure it.
 */
#ifndef NC_PRIVILEGES_H
#define NC_PRIVILEGES_H

#include "miscadmin.h"

#include "policy/namespace.h"

/* The one that was last checked in, and nc_cache_version at that time. */
extern NcNamespace *nc_last_namespace;
extern uint64 nc_last_namespace_at;

extern NcNamespace *nc_namespace_admit_user(const text *name);
extern void nc_require_may_mirror(NcNamespace *ns);
extern void nc_require_may_write(const NcNamespace *ns);
extern bool nc_owns_namespace(const NcNamespace *ns);
extern void nc_require_owns_namespace(const NcNamespace *ns);
extern bool nc_may_read_namespace(const NcNamespace *ns);
extern void nc_require_owner(Oid table);

/*
 * Where every check begins.  Refreshes the cache, finds the namespace, and
 * raises an error if the user may not check names in it.
 */
static inline NcNamespace *
nc_namespace_for_check(const text *name)
{
	NcNamespace *last;

	nc_cache_refresh();
	last = nc_last_namespace;
	if (likely(nc_last_namespace_at == nc_cache_version &&
			   last->admitted_user == GetUserId() &&
			   nc_name_equal(nc_name_of_text(name),
							 (NcName){NameStr(last->name), last->name_length})))
		return last;
	return nc_namespace_admit_user(name);
}

#endif
