/*
 * compat.h
 *		Every difference between the versions of PostgreSQL.
 *
 * Where possible, macros give older versions the newer version's API.
 *
 * The branches for 19 follow what other extensions report, and have never been
 * compiled.  That version also drops the type bits8, so use uint8.
 */
#ifndef NC_COMPAT_H
#define NC_COMPAT_H

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define nc_first_table_rights(query)                                           \
	linitial_node(RTEPermissionInfo, (query)->rteperminfos)
#else
#define nc_first_table_rights(query)                                           \
	linitial_node(RangeTblEntry, (query)->rtable)
#include "catalog/pg_database_d.h"
#include "catalog/pg_proc_d.h"

/* There are no soft errors before 16. */
#define ereturn(context, dummy_value, ...)                                     \
	do                                                                         \
	{                                                                          \
		(void) (context);                                                      \
		ereport(ERROR, __VA_ARGS__);                                           \
	} while (0)
#define object_ownercheck(class, object, role)                                 \
	((class) == RelationRelationId ? pg_class_ownercheck(object, role) :       \
									 pg_namespace_ownercheck(object, role))
#define object_aclcheck(class, object, role, mode)                             \
	((class) == DatabaseRelationId ?                                           \
		 pg_database_aclcheck(object, role, mode) :                            \
	 (class) == ProcedureRelationId ?                                          \
		 pg_proc_aclcheck(object, role, mode) :                                \
		 pg_namespace_aclcheck(object, role, mode))
#endif

#if PG_VERSION_NUM >= 170000
#define nc_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#else
#define nc_lock_held_by_me(tag, mode) LockHeldByMe(tag, mode)
#endif

#if PG_VERSION_NUM >= 180000
#define NC_CASEFOLD_FUNCTION F_CASEFOLD
#define NC_NORETURN pg_noreturn
#define nc_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0)
#define NC_EXECUTE_ONCE(parameter)
#define NC_BTREE_MAX_ITEM_SIZE BTMaxItemSize
#define nc_constraint_is_enforced(row) ((row)->conenforced)
#else
#define NC_CASEFOLD_FUNCTION InvalidOid
#define nc_constraint_is_enforced(row) true
#define NC_NORETURN pg_attribute_noreturn()
#define nc_executor_run(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#define NC_EXECUTE_ONCE(parameter) , parameter /* ExecutorRun()'s last */
#define NC_BTREE_MAX_ITEM_SIZE                                                 \
	BTMaxItemSize((Page) & (PageHeaderData){.pd_pagesize_version = BLCKSZ})
#endif

#if PG_VERSION_NUM >= 190000
#define nc_index_beginscan(table, index, snapshot, nkeys)                      \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0, 0)
#elif PG_VERSION_NUM >= 180000
#define nc_index_beginscan(table, index, snapshot, nkeys)                      \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0)
#else
#define nc_index_beginscan(table, index, snapshot, nkeys)                      \
	index_beginscan(table, index, snapshot, nkeys, 0)
#endif

#if PG_VERSION_NUM >= 190000
#define nc_table_beginscan_tidrange(table, snapshot, first, last)              \
	table_beginscan_tidrange(table, snapshot, first, last, 0)
#else
#define nc_table_beginscan_tidrange table_beginscan_tidrange
#define TupleDescFinalize(desc) ((void) (desc))
#endif

/* Raise this only once the standby tests pass on the newer version. */
#define NC_REDO_HOOK_TESTED (PG_VERSION_NUM < 190000)

#endif
