/*
 * maybe.c
 *		username_maybe_taken(), for one name and for an array.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "policy/privileges.h"
#include "watch/ask_filter.h"
#include "policy/scope.h"

PG_FUNCTION_INFO_V1(username_maybe_taken);
PG_FUNCTION_INFO_V1(usernames_maybe_taken);

/* A test database loaded from a schema file has no triggers, and must work. */
static pg_noinline void
warn_of_no_source(const NcNamespace *ns)
{
	static HTAB *warned;
	NcErrorText diagnosis;
	bool found;

	if (warned == NULL)
	{
		HASHCTL control = {.keysize = sizeof(NameData),
						   .entrysize = sizeof(NameData)};

		warned = hash_create("namecheck warnings", 8, &control,
							 HASH_ELEM | HASH_BLOBS);
	}
	hash_search(warned, &ns->name, HASH_ENTER, &found);
	if (found)
		return;

	diagnosis = nc_explain_empty_namespace(NameStr(ns->name));
	ereport(WARNING,
			(errcode(diagnosis.sqlstate), errmsg("%s", diagnosis.cause),
			 errdetail("Every name there is reported as maybe taken."),
			 errhint("%s", diagnosis.cure)));
}

static inline bool
is_reserved_or_padded(const NcNamespace *ns, NcName name)
{
	NcName unpadded = nc_name_unpadded(name);

	return nc_is_reserved(&ns->reservations, name) ||
		   (unpadded.length < name.length &&
			nc_is_reserved(&ns->reservations, unpadded));
}

/* Is it reserved as some column would store it?  Too many maybes do no harm. */
static bool
is_reserved(const NcNamespace *ns, NcName name)
{
	ListCell *cell;

	if (is_reserved_or_padded(ns, name))
		return true;
	foreach(cell, ns->sources)
	{
		const NcColumn *column = &((NcSource *) lfirst(cell))->column;

		if (unlikely(column->fold != NC_FOLD_NONE) &&
			is_reserved_or_padded(ns, nc_column_fold(column, name)))
			return true;
	}
	return false;
}

Datum
username_maybe_taken(PG_FUNCTION_ARGS)
{
	NcName name = NC_GETARG_NAME(0);
	NcNamespace *ns =
		nc_namespace_for_check(nc_text_argument(PG_GETARG_DATUM(1)));
	Jsonb *scope = nc_scope_argument(ns, PG_GETARG_DATUM(2));
	ListCell *cell;

	if (unlikely(ns->sources == NIL))
	{
		warn_of_no_source(ns);
		PG_RETURN_BOOL(true);
	}

	/* The reservations take less time than a large filter's cache miss. */
	if (ns->reservations.any)
	{
		nc_source_prefetch(linitial(ns->sources), name);
		if (is_reserved(ns, name))
			PG_RETURN_BOOL(true);
	}

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);
		NcValues inputs;

		nc_scope_inputs(source->key, scope, &inputs);
		if (nc_source_maybe_has(source, name, &inputs))
			PG_RETURN_BOOL(true);
	}
	PG_RETURN_BOOL(false);
}

static void
check_batch(NcNamespace *ns, Jsonb *scope, const NcName *names, int count,
			bool *maybes)
{
	ListCell *cell;

	memset(maybes, ns->sources == NIL, count);
	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);
		NcValues inputs;

		nc_scope_inputs(source->key, scope, &inputs);
		nc_source_maybe_has_many(source, names, count, &inputs, maybes);
	}
	for (int i = 0; ns->reservations.any && i < count; i++)
		maybes[i] = maybes[i] || is_reserved(ns, names[i]);
}

/* A boolean array with the same bounds and nulls, its values yet to be set. */
static ArrayType *
array_like(ArrayType *names, int values)
{
	int header = ARR_DATA_OFFSET(names);
	ArrayType *result = palloc(header + values);

	memcpy(result, names, header);
	SET_VARSIZE(result, header + values);
	result->elemtype = BOOLOID;
	return result;
}

static int
count_values(ArrayType *array)
{
	int items = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	const bits8 *present = ARR_NULLBITMAP(array);
	int values = 0;

	if (present == NULL)
		return items;
	for (int i = 0; i < items; i++)
		values += (present[i / BITS_PER_BYTE] >> (i % BITS_PER_BYTE)) & 1;
	return values;
}

/* Nulls take no room in either array, so the values pair off in order. */
Datum
usernames_maybe_taken(PG_FUNCTION_ARGS)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	NcNamespace *ns =
		nc_namespace_for_check(nc_text_argument(PG_GETARG_DATUM(1)));
	Jsonb *scope = nc_scope_argument(ns, PG_GETARG_DATUM(2));
	int values = count_values(array);
	ArrayType *result = array_like(array, values);
	const char *next = ARR_DATA_PTR(array);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = NULL;

	if (ns->sources == NIL)
		warn_of_no_source(ns);
	if (values > NC_PROBE_BATCH)
	{
		scratch = AllocSetContextCreate(caller, "namecheck batch",
										ALLOCSET_DEFAULT_SIZES);
		MemoryContextSwitchTo(scratch);
	}

	for (int done = 0; done < values; done += NC_PROBE_BATCH)
	{
		NcName names[NC_PROBE_BATCH];
		int count = Min(values - done, NC_PROBE_BATCH);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
		{
			names[i] = nc_name_of_text((const text *) next);
			next += INTALIGN(VARSIZE_ANY(next));
		}
		check_batch(ns, scope, names, count,
					(bool *) ARR_DATA_PTR(result) + done);
		if (scratch != NULL)
			MemoryContextReset(scratch);
	}

	MemoryContextSwitchTo(caller);
	if (scratch != NULL)
		MemoryContextDelete(scratch);
	PG_RETURN_ARRAYTYPE_P(result);
}
