/*
 * derived_keys.h
 *		Keeping holds in force when a namespace's keys change.
 */
#ifndef NC_DERIVED_KEYS_H
#define NC_DERIVED_KEYS_H

#include "policy/held_name.h"
#include "policy/namespace.h"

typedef void (*NcRewriteHold)(NcNamespace *ns, NcHold *hold, const void *arg);

extern bool nc_derive_keys(NcNamespace *ns);
extern bool nc_has_derived_key(const NcHolds *holds, const NcHeldName *held);
extern List *nc_holds_on(const NcHolds *holds, const NcHeldName *held);
extern List *nc_holds_of(const NcHolds *holds, const NcHolder *holder);
extern void nc_rewrite_holds(NcNamespace *ns, List *rows, NcRewriteHold rewrite,
							 const void *arg);
extern void nc_rekey_holds(const NameData *name);
extern void nc_forget_column_in_holds(const NameData *name, const char *column);
extern void nc_rename_column_in_holds(const NameData *name, Oid table,
									  const char *old_name,
									  const char *new_name);

/*
 * Call this, with the cache pinned, before looking at a namespace's holds.  It
 * returns false only in a parallel query, if they cannot be found there.
 */
static inline bool
nc_holds_follow_keys(NcNamespace *ns)
{
	const NcHolds *holds = &ns->settings->holds;

	return likely(holds->followed_at == ns->version &&
				  (!OidIsValid(holds->derived_by) ||
				   holds->derived_by == GetUserId())) ||
		   nc_derive_keys(ns);
}

/* Might there be a row for this name, committed or not? */
static inline bool
nc_may_be_held(NcHolds *holds, const NcHeldName *held)
{
	return held->has_key && (nc_holds_maybe_have(holds, held->key) ||
							 (unlikely(holds->derived != NULL) &&
							  nc_has_derived_key(holds, held)));
}

#endif
