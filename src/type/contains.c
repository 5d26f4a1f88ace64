/*
 * contains.c
 *		Probing a bloom value, which may be large and toasted.
 *
 * A few probes of a stored filter fetch only the blocks that they need.  Once
 * those fetches have cost about as much as the whole value would, we fetch it
 * and keep it for as long as the calls bring the same datum.
 */
#include "postgres.h"

#include "access/detoast.h"

#include "type/type.h"

/* One probe by slices takes about as long as detoasting this many bytes. */
#define SLICE_COST 16384

/* What a call site remembers of the last toasted filter that it met. */
typedef struct ProbeCache
{
	/*
	 * The argument's bytes as they were passed.  Its address would not do: the
	 * next row's filter can lie at the same one.
	 */
	struct varlena *toasted;
	Size slices_left;
	void *memory; /* NULL until fetched */
	NcFilter filter;
} ProbeCache;

/* Returns the call site's cache, emptied if it was for another value. */
static ProbeCache *
cache_for(FmgrInfo *flinfo, struct varlena *toasted)
{
	ProbeCache *cache = flinfo->fn_extra;
	Size size = VARSIZE_ANY(toasted);
	struct varatt_external pointer;

	if (cache == NULL)
		cache = flinfo->fn_extra =
			MemoryContextAllocZero(flinfo->fn_mcxt, sizeof(ProbeCache));

	if (cache->toasted != NULL)
	{
		if (VARSIZE_ANY(cache->toasted) == size &&
			memcmp(cache->toasted, toasted, size) == 0)
			return cache;
		pfree(cache->toasted);
		if (cache->memory != NULL)
			pfree(cache->memory);
		*cache = (ProbeCache){0};
	}

	cache->toasted =
		memcpy(MemoryContextAlloc(flinfo->fn_mcxt, size), toasted, size);
	if (VARATT_IS_EXTERNAL_ONDISK(toasted))
	{
		VARATT_EXTERNAL_GET_POINTER(pointer, toasted);
		if (!VARATT_EXTERNAL_IS_COMPRESSED(pointer))
			cache->slices_left = pointer.va_rawsize / SLICE_COST;
	}
	return cache;
}

static bool
contains_by_slices(struct varlena *toasted, uint64 hash)
{
	struct varlena *start = detoast_attr_slice(toasted, 0, NC_HEADER_BYTES);
	Size length = toast_raw_datum_size(PointerGetDatum(toasted)) - VARHDRSZ;
	NcShape shape =
		nc_bloom_read_header((uint8 *) VARDATA(start), length).shape;
	int32 block_bytes = (int32) nc_shape_block_bytes(shape);
	int32 offset = (int32) nc_probe_block(shape, hash) * block_bytes;
	struct varlena *slice =
		detoast_attr_slice(toasted, NC_HEADER_BYTES + offset, block_bytes);

	/* Positions within a block do not depend on the number of blocks. */
	NcFilter block = {{1, shape.block_shift, shape.probes},
					  memcpy(palloc(block_bytes), VARDATA(slice), block_bytes)};

	return nc_filter_contains(&block, hash);
}

/* Aligns the bits, so that a block takes as few cache lines as it can. */
static void
fetch(ProbeCache *cache, MemoryContext context)
{
	NcBloom *bloom = (NcBloom *) detoast_attr(cache->toasted);
	NcFilter filter = nc_bloom_filter(bloom);
	Size bytes = nc_shape_bytes(filter.shape);
	char *memory = MemoryContextAlloc(context, bytes + NC_CACHE_LINE);
	char *aligned = memory + -(uintptr_t) memory % NC_CACHE_LINE;

	cache->memory = memory;
	cache->filter =
		(NcFilter){filter.shape, memcpy(aligned, filter.data, bytes)};
	pfree(bloom);
}

static bool
contains_toasted(FmgrInfo *flinfo, struct varlena *toasted, uint64 hash)
{
	ProbeCache *cache = cache_for(flinfo, toasted);

	if (cache->slices_left > 0)
	{
		cache->slices_left--;
		return contains_by_slices(toasted, hash);
	}
	if (cache->memory == NULL)
		fetch(cache, flinfo->fn_mcxt);
	return nc_filter_contains(&cache->filter, hash);
}

static Datum
contains_element(FunctionCallInfo fcinfo, NcElementHash hash_element)
{
	struct varlena *given = PG_GETARG_RAW_VARLENA_P(0);
	uint64 hash = hash_element(PG_GETARG_DATUM(1));
	NcFilter filter;

	if (VARATT_IS_EXTERNAL_ONDISK(given) || VARATT_IS_COMPRESSED(given))
		PG_RETURN_BOOL(contains_toasted(fcinfo->flinfo, given, hash));

	filter = nc_bloom_filter(NC_GETARG_BLOOM(0));
	PG_RETURN_BOOL(nc_filter_contains(&filter, hash));
}

NC_FOR_EACH_ELEMENT_TYPE(nc_bloom_contains, contains_element)
