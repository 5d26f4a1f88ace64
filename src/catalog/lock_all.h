/*
 * lock_all.h
 *		Locking several tables without waiting for one while holding another.
 */
#ifndef NC_LOCK_ALL_H
#define NC_LOCK_ALL_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

extern void nc_lock_all(List *tables, LOCKMODE mode);

#endif
