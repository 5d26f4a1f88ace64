/*
 * namespace.h
 *		The sources that share names, with their rules and reservations.
 */
#ifndef NC_NAMESPACE_H
#define NC_NAMESPACE_H

#include "access/detoast.h"
#include "miscadmin.h"

#include "policy/reserved.h"
#include "policy/rules.h"

/* It is the cache's; see source/cache.h. */
typedef struct NcNamespace
{
	NameData name;
	int name_length;
	uint64 epoch;
	NcRules *rules; /* NULL if none are set */
	NcReservations reservations;

	/* A writer needs none of this. */
	bool sources_loaded;
	List *sources;
	bool takes_scope;
	Oid admitted_user; /* who was last found to be allowed to check */
} NcNamespace;

extern NcNamespace *nc_last_namespace;
extern uint64 nc_last_namespace_epoch;

extern NcNamespace *nc_namespace_get(const NameData *name);
extern List *nc_namespace_sources(NcNamespace *ns);
extern NcNamespace *nc_namespace_admit_user(const text *name);
extern int nc_namespace_max_length(NcNamespace *ns);

/* A text argument.  Of a huge one we fetch only enough to see that it is. */
static inline const text *
nc_text_argument(Datum value)
{
	if (likely(!VARATT_IS_COMPRESSED(DatumGetPointer(value)) &&
			   !VARATT_IS_EXTERNAL(DatumGetPointer(value))))
		return (const text *) DatumGetPointer(value);
	return DatumGetTextPSlice(value, 0, NC_MAX_NAME_BYTES + 1);
}

#define NC_GETARG_NAME(n) nc_name_of_text(nc_text_argument(PG_GETARG_DATUM(n)))

/* Where every check begins.  Raises an error if the user may not check. */
static inline NcNamespace *
nc_namespace_for_check(const text *name)
{
	uint64 epoch = nc_cache_refresh();
	NcNamespace *last = nc_last_namespace;

	if (likely(epoch == nc_last_namespace_epoch &&
			   last->admitted_user == GetUserId() &&
			   nc_name_equal(nc_name_of_text(name),
							 (NcName){NameStr(last->name), last->name_length})))
		return last;
	return nc_namespace_admit_user(name);
}

#endif
