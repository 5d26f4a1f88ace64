/*
 * read_keys.h
 *		Reading the keys of a table's indexes from the catalog.
 */
#ifndef NC_READ_KEYS_H
#define NC_READ_KEYS_H

#include "key/key.h"

extern List *nc_keys_on(NcCacheEntry *entry, Oid table, const NcColumn *column);
extern Node *nc_expand_generated(Node *expression, Oid table);
extern NcKey *nc_key_of_expressions(Oid table, const NcColumn *column,
									List *parts, Expr *condition);

#endif
