/*
 * shards.c
 *		Finding a name's shard, and a shard's source.
 *
 * Citus copies a table's indexes and triggers to each shard, and appends the
 * shard's ID to their names.  It does not change a trigger's arguments.
 */
#include "postgres.h"

#include "utils/typcache.h"

#include "citus/citus.h"

/* How many names we try, to find one that belongs in a given shard. */
#define MAX_ROUTE_TRIES 1000000

/* Citus shortens a long name by this much, for "_", a hash and a terminator. */
#define NAME_HASH_BYTES 10

/* The key of the cache below. */
typedef struct ShardOfSource
{
	uint64 shard;
	uint64 trigger; /* the source's, widened so that there is no padding */
} ShardOfSource;

/* Returns the number after a name's last "_", or 0.  The name may be NULL. */
static uint64
number_in(const char *name)
{
	const char *last = name != NULL ? strrchr(name, '_') : NULL;

	if (last == NULL || last[1 + strspn(last + 1, "0123456789")] != '\0')
		return 0;
	return strtou64(last + 1, NULL, 10);
}

/* Returns what Citus calls a shard's copy of a table or an index. */
static char *
name_in_shard(const char *name, uint64 shard)
{
	char *suffix = psprintf("_" UINT64_FORMAT, shard);
	int room = NAMEDATALEN - (int) strlen(suffix);
	int length = (int) strlen(name);

	if (length < room)
		return psprintf("%s%s", name, suffix);
	return psprintf("%.*s_%08x%s",
					pg_mbcliplen(name, length, room - NAME_HASH_BYTES), name,
					hash_bytes((const unsigned char *) name, length), suffix);
}

/*
 * Returns a shard's name for an index in a trigger's arguments.  After a rename
 * the arguments already have the shard's own name for the index.
 */
static char *
index_in_shard(char *index, uint64 shard)
{
	return index[0] == '\0' || number_in(index) == shard ?
			   index :
			   name_in_shard(index, shard);
}

/*
 * If a definition is on a shard, sets its shard ID and its index names.
 *
 * We recognize a shard by the suffix of its table and trigger names, since the
 * metadata lists neither a shard that a split is still filling nor one that a
 * move has left behind.  Our own trigger names never end in a number.
 */
void
nc_recognize_shard(NcDefinition *definition)
{
	uint64 shard = number_in(NameStr(definition->trigger_name));
	ListCell *cell;

	if (shard == 0 || number_in(get_rel_name(definition->table)) != shard ||
		!nc_citus_is_installed())
		return;

	definition->shard = shard;
	namestrcpy(&definition->index,
			   pstrdup(index_in_shard(NameStr(definition->index), shard)));
	foreach(cell, definition->former_indexes)
		lfirst(cell) = index_in_shard(lfirst(cell), shard);
}

/* Finds a table's shard on this node, or returns InvalidOid. */
static Oid
shard_relation(Oid table, uint64 shard)
{
	const char *name = get_rel_name(table);

	return name != NULL ? get_relname_relid(name_in_shard(name, shard),
											get_rel_namespace(table)) :
						  InvalidOid;
}

/*
 * Returns the table that a shard's definition is part of, or InvalidOid.  Any
 * role can give a table a shard's name, so the two must have the same owner.
 */
Oid
nc_table_of_shard(const NcDefinition *definition)
{
	Oid table = nc_shard_owner_table(definition->shard);

	return nc_relation_owner(table) == nc_relation_owner(definition->table) ?
			   table :
			   InvalidOid;
}

/* True if Citus's metadata lists a table as a shard, watched or not. */
bool
nc_is_shard(Oid table)
{
	uint64 shard = number_in(get_rel_name(table));

	return shard != 0 &&
		   shard_relation(nc_shard_owner_table(shard), shard) == table;
}

/* Returns the source by whose table a namespace's queries are routed. */
NcSource *
nc_routing_source(const NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		if (((NcSource *) lfirst(cell))->is_sharded)
			return lfirst(cell);
	}
	elog(ERROR, "namespace \"%s\" has no shards", NameStr(ns->name));
}

/*
 * Returns the distribution column's value for a name.  A name that the column
 * cannot store gives an empty string, since any shard can refuse that name.
 */
const text *
nc_routed_value(const NcSource *source, NcName name)
{
	Datum value;

	if (nc_table_of(source)->kind != NC_CITUS_HASHED ||
		!nc_column_value(&source->column, name, &value))
		return cstring_to_text("");
	return DatumGetTextPP(value);
}

/* Returns the place of the shard for a value, using Citus's hash function. */
int
nc_place_of_value(const NcSource *source, const text *value)
{
	const NcCitusTable *table = nc_table_of(source);
	int low = 0;
	int high = table->nshards - 1;
	int32 hash;

	if (high <= 0)
		return 0;

	hash = DatumGetInt32(FunctionCall1Coll(
		&lookup_type_cache(source->column.base_type, TYPECACHE_HASH_PROC_FINFO)
			 ->hash_proc_finfo,
		source->column.collation, PointerGetDatum(value)));
	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (hash > table->shards[middle].last_hash)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Returns a shard's place, or -1 if the table has no such shard. */
int
nc_place_of_shard(const NcCitusTable *table, uint64 shard)
{
	for (int place = 0; place < table->nshards; place++)
	{
		if (table->shards[place].id == shard)
			return place;
	}
	return -1;
}

/*
 * Returns a value that Citus routes to a shard, since a query has no other way
 * to address one.  Returns NULL if the shard's hash range is too narrow to hit.
 */
const text *
nc_shard_route(const NcSource *source, int place)
{
	NcCitusTable *table = nc_table_of(source);

	for (int i = 0; table->shards[place].name == NULL && i < MAX_ROUTE_TRIES;
		 i++)
	{
		char digits[MAXINT8LEN + 1];
		text *value = cstring_to_text_with_len(digits, pg_ltoa(i, digits));
		NcShard *shard = &table->shards[nc_place_of_value(source, value)];

		CHECK_FOR_INTERRUPTS();
		if (shard->name == NULL)
			shard->name =
				memcpy(MemoryContextAlloc(table->memory, VARSIZE(value)), value,
					   VARSIZE(value));
		pfree(value);
	}
	return table->shards[place].name;
}

/* Finds the OID of the trigger on a shard that matches a source's trigger. */
static void *
load_shard_trigger(NcCacheEntry *entry, const void *key)
{
	const ShardOfSource *id = key;
	const NcSource *source = nc_source_get((Oid) id->trigger);
	NcDefinition wanted;
	ListCell *cell;

	if (source == NULL)
		return NULL;
	wanted = source->definition;
	nc_cache_depend_on(entry, wanted.table);
	wanted.table = shard_relation(wanted.table, id->shard);
	if (!OidIsValid(wanted.table))
		return NULL;

	nc_cache_depend_on(entry, wanted.table);
	foreach(cell, nc_definitions_on(wanted.table))
	{
		NcDefinition *definition = lfirst(cell);

		if (nc_definition_same_source(definition, &wanted))
			return &definition->trigger;
	}
	return NULL;
}

static NcCache shard_triggers = {"namecheck shards", sizeof(ShardOfSource),
								 load_shard_trigger};

/* Returns a source's counterpart on a shard, or NULL if this node has none. */
NcSource *
nc_shard_source(const NcSource *source, int place)
{
	const NcCitusTable *table = nc_table_of(source);
	const Oid *trigger =
		place < table->nshards ?
			nc_cache_get(&shard_triggers,
						 &(ShardOfSource){table->shards[place].id,
										  source->definition.trigger}) :
			NULL;

	return trigger != NULL ? nc_source_get(*trigger) : NULL;
}

/* Replaces sharded sources by those of their shards.  False if one has none. */
static bool
turn_to_shards(List **sources, int place)
{
	ListCell *cell;

	*sources = list_copy(*sources);
	foreach(cell, *sources)
	{
		if (((NcSource *) lfirst(cell))->is_sharded &&
			(lfirst(cell) = nc_shard_source(lfirst(cell), place)) == NULL)
			return false;
	}
	return true;
}

/*
 * Copies a namespace, replacing its tables with the shards at one place.
 * Returns NULL if this node lacks one of the shards or its trigger.
 */
static NcNamespace *
narrow(const NcNamespace *ns, int place)
{
	NcNamespace *here = palloc(sizeof(NcNamespace));

	*here = *ns;
	here->is_sharded = false;
	return turn_to_shards(&here->sources, place) &&
				   turn_to_shards(&here->skeletons, place) ?
			   here :
			   NULL;
}

/*
 * Returns a namespace whose tables are the shards at one place, so that the
 * code for a single server can answer for their names.  Returns NULL if the
 * shards are not on this node, or are being moved.
 *
 * With "exact", waits for a move that is committing, and raises an error if a
 * shard has no trigger.  The result is valid while the cache is pinned.
 */
NcNamespace *
nc_namespace_at(const NcNamespace *ns, int place, bool exact)
{
	const NcCitusTable *table = nc_table_of(nc_routing_source(ns));
	const NcShard *shard =
		place < table->nshards ? &table->shards[place] : NULL;
	NcNamespace *here;

	if (shard == NULL ||
		!(table->kind == NC_CITUS_HASHED ?
			  nc_shard_is_settled_on(shard->id, table->local_group, exact) :
			  shard->is_here))
		return NULL;

	here = narrow(ns, place);
	if (here == NULL && exact)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("a shard in namespace \"%s\" has lost namecheck's trigger",
					NameStr(ns->name)),
			 errhint(
				 "Call namecheck_unwatch() and then namecheck_watch() for the table that namecheck_status shows as unavailable.")));
	return here;
}

/*
 * Like nc_namespace_at(), for a shard that is being written and so cannot move.
 * If the metadata does not list the shard, it becomes the only source.
 */
NcNamespace *
nc_namespace_beside_shard(const NcNamespace *ns, NcSource *shard)
{
	NcNamespace *here = NULL;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);
		int place = source->is_sharded ?
						nc_place_of_shard(nc_table_of(source),
										  shard->definition.shard) :
						-1;

		if (place >= 0 && (here = narrow(ns, place)) != NULL)
			return here;
	}

	here = palloc(sizeof(NcNamespace));
	*here = *ns;
	here->sources = list_make1(shard);
	here->skeletons = NIL;
	return here;
}
