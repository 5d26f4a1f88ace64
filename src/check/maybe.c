/*
 * maybe.c
 *		username_maybe_taken(), for one name and for an array.
 */
#include "postgres.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(username_maybe_taken);
PG_FUNCTION_INFO_V1(usernames_maybe_taken);

#define ALL_MAYBE "Every name there is reported as maybe taken."
#define MAX_REMEMBERED_WARNINGS 1000

/* True if this backend has not warned about the namespace recently. */
static bool
is_first_warning(const NameData *ns)
{
	static HTAB *warned;
	bool found;

	if (warned == NULL ||
		hash_get_num_entries(warned) >= MAX_REMEMBERED_WARNINGS)
	{
		HASHCTL control = {.keysize = sizeof(NameData),
						   .entrysize = sizeof(NameData)};

		hash_destroy(warned);
		warned = NULL;
		warned = hash_create("namecheck warnings", 8, &control,
							 HASH_ELEM | HASH_BLOBS);
	}
	hash_search(warned, ns, HASH_ENTER, &found);
	return !found;
}

/*
 * Warns that a namespace can give no answer but "maybe".  This is not an error,
 * because an application's test database is often loaded from a schema file
 * that has no triggers, and must still work.
 */
static pg_noinline void
warn_of_no_answer(const NcNamespace *ns)
{
	static TimestampTz last_statement;

	if (ns->problem == NULL && is_first_warning(&ns->name))
		nc_warn(nc_explain_empty_namespace(ns), ALL_MAYBE);
	if (ns->problem != NULL &&
		last_statement != GetCurrentStatementStartTimestamp())
	{
		last_statement = GetCurrentStatementStartTimestamp();
		nc_warn(*ns->problem, ALL_MAYBE);
	}
}

/* True if a namespace's filters can be used. Otherwise, issues a warning. */
static inline bool
can_answer(const NcNamespace *ns)
{
	if (likely(ns->sources != NIL && ns->problem == NULL))
		return true;
	warn_of_no_answer(ns);
	return false;
}

/*
 * Raises an error if row security forbids the check.  Returns false if that
 * cannot be decided, as in a parallel query.
 */
static inline bool
passes_policies(const NcNamespace *ns, const NcName *name, Jsonb *scope)
{
	return likely(ns->policies == NIL) ||
		   nc_row_security_apply(ns->policies, name, scope);
}

/*
 * True if no list, hold or look-alike can refuse a name, so that the sources'
 * filters alone give the answer.
 */
static inline bool
only_rows_count(const NcNamespace *ns)
{
	return !nc_has_lists(ns->settings) &&
		   !nc_settings_compare_beyond_rows(ns->settings);
}

static pg_noinline bool
maybe_in_shards(NcNamespace *ns, NcName name, Jsonb *scope)
{
	bool maybe;

	nc_cluster->maybe_taken(ns, scope, &name, 1, &maybe);
	return maybe;
}

static bool
all_keys_are_plain(List *sources)
{
	ListCell *cell;

	foreach(cell, sources)
	{
		const NcKey *key = ((NcSource *) lfirst(cell))->key;

		if (key != NULL && !key->plain)
			return false;
	}
	return true;
}

/* Returns false only if no row, hold or list can refuse the name. */
Datum
username_maybe_taken(PG_FUNCTION_ARGS)
{
	NcName name = NC_GETARG_NAME(0);
	NcNamespace *ns = nc_namespace_for_check(NC_GETARG_TEXT(1));
	Jsonb *scope = nc_scope_argument(ns, PG_GETARG_DATUM(2));
	uint64 hash;

	if (!can_answer(ns) || !passes_policies(ns, &name, scope))
		PG_RETURN_BOOL(true);
	if (unlikely(ns->is_sharded))
		PG_RETURN_BOOL(maybe_in_shards(ns, name, scope));
	if (only_rows_count(ns))
		PG_RETURN_BOOL(nc_maybe_in_filters(ns->sources, name, scope));

	/*
	 * We normally apply the lists first, while the filter's block is being
	 * prefetched.  But the lists raise an error if the caller cannot run a
	 * user-defined key, whereas the filter just says "maybe".  So with such a
	 * key, the filters go first.
	 */
	if (nc_has_lists(ns->settings) && !all_keys_are_plain(ns->sources))
	{
		bool maybe;

		nc_maybe_taken(ns, scope, &name, 1, &maybe);
		PG_RETURN_BOOL(maybe);
	}
	if (nc_has_lists(ns->settings) && scope == NULL &&
		nc_source_hash_by_shortcut(linitial(ns->sources), name, &hash))
		nc_source_prefetch(linitial(ns->sources), hash);
	PG_RETURN_BOOL(nc_might_be_refused(ns, name, scope, false));
}

/*
 * Sets maybes[i] for up to NC_BATCH_NAMES names, from this server's own
 * filters.
 */
void
nc_maybe_taken(NcNamespace *ns, Jsonb *scope, const NcName *names, int count,
			   bool *maybes)
{
	ListCell *cell;

	for (int i = 0; i < count; i++)
		maybes[i] = !passes_policies(ns, &names[i], scope);
	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);
		NcValues inputs;

		nc_scope_inputs(source->key, scope, &inputs);
		nc_source_maybe_has_many(source, names, count, &inputs, maybes);
	}
	if (only_rows_count(ns))
		return;
	for (int i = 0; i < count; i++)
		maybes[i] = maybes[i] || nc_might_be_refused(ns, names[i], scope, true);
}

/*
 * Allocates a boolean array with the bounds and nulls of "names", and with room
 * for the given number of values.
 */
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

/* Counts the elements that are not null. */
static int
count_values(ArrayType *array)
{
	int items = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	const uint8 *present = ARR_NULLBITMAP(array);
	int values = 0;

	if (present == NULL)
		return items;
	for (int i = 0; i < items; i++)
		values += (present[i / BITS_PER_BYTE] >> (i % BITS_PER_BYTE)) & 1;
	return values;
}

/*
 * The array form.  Nulls take no space in an array's data, so the nth value of
 * the result corresponds to the nth non-null name.
 */
Datum
usernames_maybe_taken(PG_FUNCTION_ARGS)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	NcNamespace *ns = nc_namespace_for_check(NC_GETARG_TEXT(1));
	Jsonb *scope = nc_scope_argument(ns, PG_GETARG_DATUM(2));
	int values = count_values(array);
	ArrayType *result = array_like(array, values);
	const char *next = ARR_DATA_PTR(array);
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = NULL;

	if (!can_answer(ns))
	{
		memset(ARR_DATA_PTR(result), true, values);
		PG_RETURN_ARRAYTYPE_P(result);
	}
	if (values > NC_BATCH_NAMES)
	{
		scratch = AllocSetContextCreate(caller, "namecheck batch",
										ALLOCSET_DEFAULT_SIZES);
		MemoryContextSwitchTo(scratch);
	}

	for (int done = 0; done < values; done += NC_BATCH_NAMES)
	{
		NcName names[NC_BATCH_NAMES];
		int count = Min(values - done, NC_BATCH_NAMES);

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < count; i++)
		{
			names[i] = nc_name_of_text((const text *) next);
			next += INTALIGN(VARSIZE_ANY(next));
		}
		(ns->is_sharded ? nc_cluster->maybe_taken : nc_maybe_taken)(
			ns, scope, names, count, (bool *) ARR_DATA_PTR(result) + done);
		if (scratch != NULL)
			MemoryContextReset(scratch);
	}

	MemoryContextSwitchTo(caller);
	if (scratch != NULL)
		MemoryContextDelete(scratch);
	PG_RETURN_ARRAYTYPE_P(result);
}
