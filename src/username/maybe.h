/*
 * maybe.h
 *		username_maybe_taken(), for one name and for an array.
 */
#ifndef NC_MAYBE_H
#define NC_MAYBE_H

#include "utils/jsonb.h"

#include "policy/namespace.h"

extern void nc_maybe_taken(NcNamespace *ns, Jsonb *scope, const NcName *names,
						   int count, bool *maybes);

#endif
