/*
 * changes.c
 *		Telling all sessions that one namespace's settings have changed.
 *
 * Invalidation messages are the right carrier: they are sent at commit, undone
 * by a rollback, and replayed on standbys.  But one for our table would make
 * every session read every namespace again.  So each namespace has a number
 * that stands in for a relation's OID.  If a real relation or another namespace
 * has the same number, it is merely invalidated once too often.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/sinval.h"

#include "namespace/namespace.h"

/* The numbers are in the upper half of the OIDs, which few servers reach. */
static Oid
number_for(NcName ns, NcChange change)
{
	return (Oid) hash_bytes_extended((const unsigned char *) ns.bytes,
									 ns.length, change) |
		   0x80000000;
}

/* Announces a change to this command's successors, and at commit to all. */
void
nc_change_send(NcName ns, NcChange change)
{
	/* The server takes the OID from a pg_class row; any local one will do. */
	HeapTuple row =
		SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationRelationId));

	((Form_pg_class) GETSTRUCT(row))->oid = number_for(ns, change);
	CacheInvalidateRelcacheByTuple(row);
	heap_freetuple(row);
}

/* The same, but all sessions hear of it at once as well. */
void
nc_change_send_now(NcName ns, NcChange change)
{
	SharedInvalidationMessage message = {
		.rc = {SHAREDINVALRELCACHE_ID, MyDatabaseId, number_for(ns, change)}};

	SendSharedInvalidMessages(&message, 1);
	nc_change_send(ns, change);
}

/* Has a cache entry dropped when such a change is announced. */
void
nc_change_depend_on(NcCacheEntry *entry, NcName ns, NcChange change)
{
	nc_cache_depend_on(entry, number_for(ns, change));
}

/* The same, unless "recheck" says that the entry can stay. */
void
nc_change_recheck_on(NcCacheEntry *entry, NcName ns, NcChange change,
					 NcRecheck recheck, void *arg)
{
	nc_cache_recheck_on(entry, number_for(ns, change), recheck, arg);
}
