/*
 * locks.h
 *		Locking part of a namespace, on this node.
 */
#ifndef NC_CITUS_LOCKS_H
#define NC_CITUS_LOCKS_H

#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"

/* Kinds of advisory lock.  The server's SQL functions take only 1 and 2. */
typedef enum NcNamespaceLock
{
	NC_LOCK_POLICY = 0x4E44, /* the rules, lists and options */
	NC_LOCK_HOLDS = 0x4E45,	 /* a reference table's turn to take one */
	NC_LOCK_COPYING = 0x4E46 /* changes of holds share it */
} NcNamespaceLock;

/* It lasts until the transaction ends, also if that is prepared first. */
static inline void
nc_lock_namespace(const NameData *ns, NcNamespaceLock kind, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, 0,
						 string_hash(NameStr(*ns), NAMEDATALEN), kind);
	LockAcquire(&tag, mode, false, false);
}

#endif
