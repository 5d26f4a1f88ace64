/*
 * lock_all.c
 *		Locking several tables without waiting for one while holding another.
 *
 * That cannot end in a deadlock, in whatever order others lock them.
 */
#include "postgres.h"

#include "catalog/catalog.h"

/* After so many rounds we give up, lest others starve us. */
#define MAX_ROUNDS 100

/*
 * Locks all the tables without waiting, and returns InvalidOid.  If one is in
 * use, it locks none, and returns that one.
 */
static Oid
try_to_lock_all(List *tables, LOCKMODE mode)
{
	for (int i = 0; i < list_length(tables); i++)
	{
		Oid table = list_nth_oid(tables, i);

		if (ConditionalLockRelationOid(table, mode))
			continue;
		while (i-- > 0)
			UnlockRelationOid(list_nth_oid(tables, i), mode);
		return table;
	}
	return InvalidOid;
}

/* Takes a list of OIDs.  It has locked all or, after many rounds, none. */
void
nc_lock_all(List *tables, LOCKMODE mode)
{
	Oid wanted = try_to_lock_all(tables, mode);

	for (int round = 0; OidIsValid(wanted) && round < MAX_ROUNDS; round++)
	{
		Oid held = wanted;

		LockRelationOid(held, mode);
		wanted = try_to_lock_all(tables, mode);
		UnlockRelationOid(held, mode);
	}
}
