/*
 * objects.h
 *		Looking things up in the catalog, the extension's own objects included.
 *
 * Nothing here locks a user's table, so anything may be gone by the time it is
 * looked up.  That is never an error.
 */
#ifndef NC_OBJECTS_H
#define NC_OBJECTS_H

#include "access/attnum.h"
#include "access/htup.h"
#include "catalog/pg_class.h"
#include "nodes/nodes.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#define NC_TRIGGER_FUNCTION "namecheck_trigger"
#define NC_SKELETON_FUNCTION "username_skeleton"
#define NC_HOLDS_TABLE "namecheck_hold"
#define NC_RULES_TABLE "namecheck_rule"
#define NC_RESERVATIONS_TABLE "namecheck_reservation"
#define NC_WORDS_TABLE "namecheck_word"
#define NC_OPTIONS_TABLE "namecheck_option"
#define NC_NAMESPACES_TABLE "namecheck_namespace"
#define NC_SOURCES_TABLE "namecheck_source"

extern List *nc_catalog_rows(Oid catalog, Oid index, AttrNumber column,
							 Oid value);
extern List *nc_catalog_rows_in(Snapshot snapshot, Oid catalog, Oid index,
								AttrNumber column, Oid value);
extern Form_pg_class nc_class_row(Oid relation);
extern char *nc_relation_name(Oid relation);
extern Oid nc_relation_owner(Oid relation);
extern List *nc_relation_children(Oid relation);
extern List *nc_relation_parents(Oid relation);
extern List *nc_index_rows(Oid table);
extern Node *nc_index_tree(HeapTuple index_row, AttrNumber attnum);

extern Oid nc_own_function(const char *name);
extern HeapTuple nc_own_extension_row(void);

static inline Oid
nc_trigger_function(void)
{
	return nc_own_function(NC_TRIGGER_FUNCTION);
}

#endif
