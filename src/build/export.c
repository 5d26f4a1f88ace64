/*
 * export.c
 *		namecheck_export(): a copy of a live filter, as a bloom value.
 */
#include "postgres.h"

#include "build/build.h"

#define COPY_CHUNK_BYTES ((uint64) 1024 * 1024)

PG_FUNCTION_INFO_V1(namecheck_export);

/* Finds the source for a watched column, or raises an error. */
static NcSource *
find_source(Oid table, const char *column, const NameData *ns)
{
	ListCell *cell;

	foreach(cell, nc_namespace_latest(ns)->sources)
	{
		NcSource *source = lfirst(cell);

		if (source->definition.table == table &&
			strcmp(NameStr(source->definition.column), column) == 0)
			return source;
	}
	ereport(
		ERROR,
		(errcode(ERRCODE_UNDEFINED_OBJECT),
		 errmsg("column \"%s\" of table %s is not watched in namespace \"%s\"",
				column, nc_relation_name(table), NameStr(*ns)),
		 errhint("The view namecheck_status lists the watched columns.")));
}

/* Copies the live generation, or returns NULL if it is replaced meanwhile. */
static NcBloom *
copy_generation(NcSource *source)
{
	NcGeneration live = source->live.generation;
	uint64 bytes = nc_shape_bytes(live.filter.shape);
	NcBloom *bloom =
		nc_bloom_create(live.filter.shape, live.capacity, live.target_rate);
	char *bits = nc_bloom_filter(bloom).data;

	for (uint64 done = 0; done < bytes; done += COPY_CHUNK_BYTES)
	{
		uint64 chunk = Min(COPY_CHUNK_BYTES, bytes - done);

		CHECK_FOR_INTERRUPTS();
		nc_generation_copy_bits(&live, done, chunk, bits + done);
	}

	/* Ids are never reused, so the same id means that the copy is valid. */
	if (nc_source_is_ready(source) && source->live.generation.id == live.id)
		return bloom;
	pfree(bloom);
	return NULL;
}

/* Returns a watched column's filter, if a client can compute its keys. */
Datum
namecheck_export(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);
	NameData ns = nc_namespace_name(PG_GETARG_TEXT_PP(2));
	NcBloom *bloom = NULL;
	NcSource *source;

	nc_require_owner(table);
	source = find_source(table, NameStr(*PG_GETARG_NAME(1)), &ns);
	if (nc_source_problem(source).kind != NC_NO_PROBLEM)
		nc_raise(
			nc_explain_problem(&source->definition, nc_source_problem(source)));
	if (source->key->form != NC_KEY_BARE && source->key->form != NC_KEY_LOWER)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("a client could not reproduce the key of index %s",
					nc_relation_name(source->key->index)),
			 errdetail(
				 "Only a text or varchar column, or lower() of one, with a deterministic collation and no scope can be exported."),
			 errhint("Build a filter of your own with bloom_agg().")));

	while (bloom == NULL)
	{
		if (!nc_source_is_ready(source))
			ereport(
				ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the filter for column \"%s\" of table %s is not ready",
						NameStr(source->definition.column),
						nc_relation_name(table)),
				 errhint("Run: SELECT %s;",
						 nc_rebuild_call(&source->definition))));
		bloom = copy_generation(source);
	}
	PG_RETURN_POINTER(bloom);
}
