/*
 * compat.h
 *		Every difference between the versions of PostgreSQL.
 *
 * Where possible, macros give older versions the newer version's API.
 *
 * The branches for 19 are for its first beta; see docs/development.md.  That
 * version also drops the type bits8, so use uint8.
 */
#ifndef NC_COMPAT_H
#define NC_COMPAT_H

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define nc_tuplesort_getdatum(sort, value, isnull)                             \
	tuplesort_getdatum(sort, true, true, value, isnull, NULL)
#define nc_can_grant_role(grantor, role) is_admin_of_role(grantor, role)
#define nc_first_table_rights(query)                                           \
	linitial_node(RTEPermissionInfo, (query)->rteperminfos)
#else
#define nc_first_table_rights(query)                                           \
	linitial_node(RangeTblEntry, (query)->rtable)
#include "catalog/pg_database_d.h"
#include "catalog/pg_proc_d.h"

/* Before 16, CREATEROLE administers every role but a superuser. */
#define nc_can_grant_role(grantor, role)                                       \
	(is_admin_of_role(grantor, role) ||                                        \
	 (has_createrole_privilege(grantor) && !superuser_arg(role)))

#define nc_tuplesort_getdatum(sort, value, isnull)                             \
	tuplesort_getdatum(sort, true, value, isnull, NULL)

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
#define ATTRIBUTE_GENERATED_VIRTUAL 'v'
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
#define nc_table_tuple_delete(table, place, command, snapshot, wait, failure)  \
	table_tuple_delete(table, place, command, 0, snapshot, InvalidSnapshot,    \
					   wait, failure)
#define nc_shmem_init_hash ShmemInitHash
#define nc_statement_cancel_handler(signal)                                    \
	StatementCancelHandler(signal, &(pg_signal_info){0})
#define NC_EXPLAIN_STATE(parameter) , parameter /* the planner's last */
#define NC_REPLACED_VAR const Var /* in replace_rte_variables()'s callback */
#else
#define nc_table_beginscan_tidrange table_beginscan_tidrange
#define nc_table_tuple_delete(table, place, command, snapshot, wait, failure)  \
	table_tuple_delete(table, place, command, snapshot, InvalidSnapshot, wait, \
					   failure, false)
#define nc_shmem_init_hash(name, entries, control, flags)                      \
	ShmemInitHash(name, entries, entries, control, flags)
#define nc_statement_cancel_handler StatementCancelHandler
#define NC_EXPLAIN_STATE(parameter)
#define NC_REPLACED_VAR Var
#define TupleDescFinalize(desc) ((void) (desc))
#endif

/* Raise this only once the standby tests pass on the newer version. */
#define NC_REDO_HOOK_TESTED (PG_VERSION_NUM < 190000)

#endif
