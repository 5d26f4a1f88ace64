/*
 * pairs.h
 *		Finding the names of a namespace that look alike, by sorting them.
 */
#ifndef NC_PAIRS_H
#define NC_PAIRS_H

#include "admin/findings.h"
#include "policy/namespace.h"

typedef struct NcPairs NcPairs;

extern NcPairs *nc_pairs_begin(const NcNamespace *ns);
extern void nc_pairs_add(NcPairs *pairs, int source, NcName name,
						 const NcValues *inputs, const TupleTableSlot *row);
extern void nc_pairs_finish(NcPairs *pairs, ReturnSetInfo *result);

/* The key that gives an audited source its scope, and says which rows count. */
static inline NcKey *
nc_audited_key(const NcSource *source)
{
	return linitial(source->chosen);
}

#endif
