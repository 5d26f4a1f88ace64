/*
 * choose.h
 *		Which of a column's indexes a filter follows.
 */
#ifndef NC_CHOOSE_H
#define NC_CHOOSE_H

#include "key/key.h"

extern NcProblem nc_key_choose(const NcDefinition *definition, List *keys,
							   List **chosen);
extern NcKey *nc_key_choose_skeleton(List *keys, const NcKey *deciding);

#endif
