/*
 * choose.h
 *		Which of a column's indexes the filter follows, and which that settles.
 */
#ifndef NC_CHOOSE_H
#define NC_CHOOSE_H

#include "key/key.h"

extern NcProblem nc_key_choose(const NcDefinition *definition, List *keys,
							   List **chosen);
extern bool nc_key_covers(const NcKey *wide, const NcKey *narrow);

#endif
