/*
 * normalize.h
 *		Tidying what a person typed.
 */
#ifndef NC_NORMALIZE_H
#define NC_NORMALIZE_H

#include "policy/rules.h"

/* "rules" may be NULL. */
extern NcName nc_normalize(const NcRules *rules, NcName typed);

#endif
