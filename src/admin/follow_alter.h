/*
 * follow_alter.h
 *		Keeping a watch in step with ALTER TABLE and ALTER INDEX.
 */
#ifndef NC_FOLLOW_ALTER_H
#define NC_FOLLOW_ALTER_H

#include "access/attnum.h"

extern void nc_column_was_altered(Oid table, AttrNumber attnum);
extern void nc_relation_was_altered(Oid relation);

#endif
