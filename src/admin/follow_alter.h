/*
 * follow_alter.h
 *		Keeping a watch in step with ALTER TABLE and ALTER INDEX.
 */
#ifndef NC_FOLLOW_ALTER_H
#define NC_FOLLOW_ALTER_H

#include "access/attnum.h"

#include "catalog/definition.h"

extern void nc_column_was_altered(Oid table, AttrNumber attnum);
extern void nc_relation_was_altered(Oid relation);
extern void nc_mark_as_refused(const NcDefinition *refused);
extern List *nc_tables_altered_by(Node *statement);
extern void nc_follow_keys_of(Oid table, Node *statement);

#endif
