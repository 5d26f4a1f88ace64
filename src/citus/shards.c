/*
 * shards.c
 *		Finding a name's shard, and a shard's source.
 *
 * Citus copies a table's indexes and triggers to each shard, and appends the
 * shard's ID to their names.  It does not change a trigger's arguments, so
 * those still name the distributed table's index.
 */
#include "postgres.h"

#include "utils/typcache.h"

#include "citus/citus.h"

/* How many values nc_shard_route() tries for one table. */
#define MAX_ROUTE_TRIES 1000000

/* Room for "_", 8 hex digits and a null when Citus truncates a long name. */
#define NAME_HASH_BYTES 10

/* The key of the cache shard_triggers. */
typedef struct ShardOfSource
{
	uint64 shard;
	uint64 trigger; /* OID of the source's trigger, widened to avoid padding */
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

/* Returns Citus's name for a shard's copy of a table or an index. */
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
 * Converts an index name in a trigger's arguments to the name of the shard's
 * index.  If the index has been renamed, the argument already ends in the
 * shard's ID, and is returned as it is.
 */
static char *
index_in_shard(char *index, uint64 shard)
{
	return index[0] == '\0' || number_in(index) == shard ?
			   index :
			   name_in_shard(index, shard);
}

/*
 * If a definition is on a shard, sets its shard ID, and changes its index names
 * to those of the shard's indexes.
 *
 * We recognize a shard by the ID at the end of both its table and trigger
 * names; a trigger name that we choose never ends in "_" and a number.  We
 * cannot use Citus's metadata, which lists neither a shard that a split is
 * still filling nor a shard that a move has left behind.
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
 * Returns the distributed table for a definition on a shard, or InvalidOid.
 * Any role can give a table a shard's name, so we require the shard and the
 * distributed table to have the same owner.
 */
Oid
nc_table_of_shard(const NcDefinition *definition)
{
	Oid table = nc_distributed_table_of(definition->shard);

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
		   shard_relation(nc_distributed_table_of(shard), shard) == table;
}

/*
 * Returns the first sharded source of a namespace.  All of the sources are
 * colocated, so any of their tables can route a request.
 */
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
 * Returns the value that the distribution column would store for a name.  If
 * the column cannot store the name, any shard can refuse it, so we return an
 * empty string.  We do the same if the table has no distribution column.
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

/* Returns the position of the shard for a value, by Citus's hash function. */
static int
position_of_value(const NcSource *source, const text *value)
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

/* Returns the position of the shard that would store a name. */
int
nc_position_of_name(const NcSource *source, NcName name)
{
	return position_of_value(source, nc_routed_value(source, name));
}

/* Returns a shard's position, or -1 if the table has no such shard. */
int
nc_position_of_shard(const NcCitusTable *table, uint64 shard)
{
	for (int position = 0; position < table->nshards; position++)
	{
		if (table->shards[position].id == shard)
			return position;
	}
	return -1;
}

/*
 * Returns some value that Citus routes to the shard at a position, since a
 * query has no other way to address a shard.  We hash "0", "1", "2" and so on,
 * and cache the first value that falls in each shard.  Returns NULL if none of
 * MAX_ROUTE_TRIES values falls in this shard's hash range.
 */
const text *
nc_shard_route(const NcSource *source, int position)
{
	NcCitusTable *table = nc_table_of(source);

	for (; table->shards[position].route == NULL &&
		   table->next_route < MAX_ROUTE_TRIES;
		 table->next_route++)
	{
		char digits[MAXINT8LEN + 1];
		text *value = cstring_to_text_with_len(
			digits, pg_ltoa(table->next_route, digits));
		NcShard *shard = &table->shards[position_of_value(source, value)];

		CHECK_FOR_INTERRUPTS();
		if (shard->route == NULL)
			shard->route =
				memcpy(MemoryContextAlloc(table->memory, VARSIZE(value)), value,
					   VARSIZE(value));
		pfree(value);
	}
	return table->shards[position].route;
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

/*
 * Returns the source on a shard that corresponds to a sharded source, or NULL
 * if this node lacks the shard or its trigger.
 */
NcSource *
nc_shard_source(const NcSource *source, int position)
{
	const NcCitusTable *table = nc_table_of(source);
	const Oid *trigger =
		position < table->nshards ?
			nc_cache_get(&shard_triggers,
						 &(ShardOfSource){table->shards[position].id,
										  source->definition.trigger}) :
			NULL;

	return trigger != NULL ? nc_source_get(*trigger) : NULL;
}

/*
 * Replaces *sources with a copy in which each sharded source is replaced by its
 * nc_shard_source().  Returns false if one of those is missing.
 */
static bool
turn_to_shards(List **sources, int position)
{
	ListCell *cell;

	*sources = list_copy(*sources);
	foreach(cell, *sources)
	{
		if (((NcSource *) lfirst(cell))->is_sharded &&
			(lfirst(cell) = nc_shard_source(lfirst(cell), position)) == NULL)
			return false;
	}
	return true;
}

/*
 * Copies a namespace, replacing its tables with the shards at one position.
 * Returns NULL if this node lacks one of the shards or its trigger.
 */
static NcNamespace *
narrow(const NcNamespace *ns, int position)
{
	NcNamespace *here = palloc(sizeof(NcNamespace));

	*here = *ns;
	here->is_sharded = false;
	return turn_to_shards(&here->sources, position) &&
				   turn_to_shards(&here->skeletons, position) ?
			   here :
			   NULL;
}

/*
 * Returns a copy of a namespace whose tables are the shards at one position, so
 * that the code for a single server can answer for their names.  Returns NULL
 * if the shards are not on this node, or are being moved.  The result is valid
 * only between nc_cache_pin() and nc_cache_unpin().
 *
 * With "exact", we wait for a committing move to end before we return NULL, and
 * raise an error if a shard has lost its trigger.
 */
NcNamespace *
nc_namespace_at(const NcNamespace *ns, int position, bool exact)
{
	const NcCitusTable *table = nc_table_of(nc_routing_source(ns));
	const NcShard *shard =
		position < table->nshards ? &table->shards[position] : NULL;
	NcNamespace *here;

	if (shard == NULL ||
		!(table->kind == NC_CITUS_HASHED ?
			  nc_shard_is_settled_on(shard->id, table->local_group, exact) :
			  shard->is_here))
		return NULL;

	here = narrow(ns, position);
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
 * Like nc_namespace_at(), for a shard that we are writing to.  The shard cannot
 * move during a write, so we do not test for a move.  If the metadata does not
 * list the shard, or a colocated shard is missing, the result has this shard as
 * its only source.
 */
NcNamespace *
nc_namespace_beside_shard(const NcNamespace *ns, NcSource *shard)
{
	NcNamespace *here = NULL;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		const NcSource *source = lfirst(cell);
		int position =
			nc_position_of_shard(nc_table_of(source), shard->definition.shard);

		if (position >= 0 && (here = narrow(ns, position)) != NULL)
			return here;
	}

	here = palloc(sizeof(NcNamespace));
	*here = *ns;
	here->sources = list_make1(shard);
	here->skeletons = NIL;
	return here;
}
