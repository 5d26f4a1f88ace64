/*
 * scope.h
 *		The other columns of a composite key, from a caller's JSON.
 */
#ifndef NC_SCOPE_H
#define NC_SCOPE_H

#include "nodes/parsenodes.h"
#include "utils/jsonb.h"

#include "key/evaluate.h"
#include "policy/namespace.h"

extern Jsonb *nc_scope_validate(NcNamespace *ns, Datum scope);
extern void nc_scope_fill(const NcKey *key, Jsonb *scope, NcValues *inputs);
extern List *nc_scope_row(NcSource *source, Jsonb *scope);
extern List *nc_row_with_name(List *row, const NcSource *source, NcName name);
extern bool nc_may_use_key(const NcSource *source, AclMode command);
extern bool nc_may_use_column(Oid table, AttrNumber column, AclMode mode);

/* Checks the argument.  Returns NULL if nothing is given or needed. */
static inline Jsonb *
nc_scope_argument(NcNamespace *ns, Datum scope)
{
	const Jsonb *given = (const Jsonb *) DatumGetPointer(scope);

	if (likely(!ns->takes_scope && !VARATT_IS_EXTENDED(given) &&
			   given->root.header == JB_FOBJECT))
		return NULL;
	return nc_scope_validate(ns, scope);
}

/* Sets the inputs of a filter's key, other than the name.  It may be NULL. */
static inline void
nc_scope_inputs(const NcKey *key, Jsonb *scope, NcValues *inputs)
{
	if (unlikely(key != NULL && key->nasked > 1))
		nc_scope_fill(key, scope, inputs);
}

#endif
