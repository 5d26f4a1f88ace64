/*
 * scope.h
 *		The other columns of a composite key, from a caller's JSON.
 */
#ifndef NC_SCOPE_H
#define NC_SCOPE_H

#include "utils/jsonb.h"

#include "key/evaluate.h"
#include "policy/namespace.h"

extern Jsonb *nc_scope_validate(NcNamespace *ns, Datum scope);
extern void nc_scope_fill(const NcKey *key, Jsonb *scope, NcValues *inputs);

/* Returns NULL for the usual case: nothing given, and nothing needed. */
static inline Jsonb *
nc_scope_argument(NcNamespace *ns, Datum scope)
{
	const Jsonb *given = (const Jsonb *) DatumGetPointer(scope);

	if (likely(!ns->takes_scope && !VARATT_IS_EXTENDED(given) &&
			   given->root.header == JB_FOBJECT))
		return NULL;
	return nc_scope_validate(ns, scope);
}

/* Sets all of the key's asked inputs but the name. */
static inline void
nc_scope_inputs(const NcKey *key, Jsonb *scope, NcValues *inputs)
{
	if (unlikely(key != NULL && key->nasked > 1))
		nc_scope_fill(key, scope, inputs);
}

#endif
