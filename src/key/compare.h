/*
 * compare.h
 *		What one key says about another.
 */
#ifndef NC_COMPARE_H
#define NC_COMPARE_H

#include "key/key.h"

extern bool nc_key_covers(const NcKey *wide, const NcKey *narrow);
extern bool nc_keys_have_same_scope(const NcKey *a, const NcKey *b);

#endif
