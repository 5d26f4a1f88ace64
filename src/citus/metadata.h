/*
 * metadata.h
 *		What Citus's catalogs say of tables, shards and nodes.
 */
#ifndef NC_CITUS_METADATA_H
#define NC_CITUS_METADATA_H

#include "access/attnum.h"
#include "nodes/pg_list.h"

/* Citus numbers each primary together with its standbys, as a group. */
#define NC_COORDINATOR 0

typedef enum NcCitusKind
{
	NC_CITUS_UNSUPPORTED,
	NC_CITUS_HASHED,	/* by one column, with each shard on one node */
	NC_CITUS_REFERENCE, /* one shard, which every node has */
	NC_CITUS_LOCAL		/* one shard, on the coordinator */
} NcCitusKind;

typedef struct NcShard
{
	uint64 id;
	int32 first_hash; /* of the values that it has */
	int32 last_hash;
	int32 group;	  /* where it is; of several, the lowest */
	bool is_here;	  /* on this node, when this was read */
	const text *name; /* any that belongs in it; see nc_shard_route() */
} NcShard;

typedef struct NcCitusTable
{
	Oid oid;
	NcCitusKind kind;
	AttrNumber column; /* that it is hashed by */
	int32 colocation;  /* if two have the same, their shards stay together */
	int nshards;
	NcShard *shards; /* in the order of their hashes */
	int32 local_group;
	MemoryContext memory; /* holds all this */
	List *plans;		  /* for remote.c */
} NcCitusTable;

/* These two return what is the cache's. */
extern NcCitusTable *nc_citus_table(Oid table);
extern void nc_citus_forget_table(Oid table);

extern bool nc_citus_is_installed(void);
extern Oid nc_citus_superuser(void);
extern bool nc_is_citus_table(Oid table);
extern List *nc_citus_tables_just_changed(void);
extern double nc_shard_share(uint64 shard);
extern Oid nc_shard_owner_table(uint64 shard);
extern bool nc_shard_is_settled_on(uint64 shard, int32 group, bool wait);
extern int32 nc_citus_local_group(void);
extern List *nc_citus_active_groups(bool with_metadata);
extern void nc_citus_lock_nodes(void);

/* True for the supported kinds whose shards can be on any node. */
static inline bool
nc_is_on_workers(const NcCitusTable *table)
{
	return table->kind == NC_CITUS_HASHED || table->kind == NC_CITUS_REFERENCE;
}

#endif
