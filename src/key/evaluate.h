/*
 * evaluate.h
 *		From a row or a name to a key's value, and on to its hash.
 *
 * These functions leave garbage in the current memory context.
 */
#ifndef NC_EVALUATE_H
#define NC_EVALUATE_H

#include "miscadmin.h"
#include "utils/relcache.h"

#include "catalog/identity.h"
#include "core/hash.h"
#include "core_host.h"
#include "key/key.h"

/* Values for a key's inputs, or for its parts. */
typedef struct NcValues
{
	Datum values[NC_MAX_INPUTS];
	bool nulls[NC_MAX_INPUTS];
} NcValues;

/* Where a key's inputs are in one table or partition. */
typedef struct NcInputMap
{
	AttrNumber attnums[NC_MAX_INPUTS];
} NcInputMap;

/* For the argument "known": the inputs come from a row, so all are. */
#define NC_ALL_INPUTS PG_UINT64_MAX

extern bool nc_key_map_inputs(const NcKey *key, Relation table,
							  NcInputMap *map);
extern void nc_key_read_slot(const NcKey *key, const NcInputMap *map,
							 TupleTableSlot *row, NcValues *inputs);
extern bool nc_key_evaluate(NcKey *key, const NcValues *inputs, uint64 known,
							NcValues *parts, uint64 *hash);
extern bool nc_key_hash(NcKey *key, const NcValues *inputs, uint64 known,
						uint64 *hash);
extern bool nc_key_try(NcKey *key, NcCallback callback, void *arg);
extern void nc_key_run_code(const NcKey *key, NcCallback callback, void *arg);
extern uint64 nc_hash_part(NcKeyPart *part, Datum value);
extern uint64 nc_hash_loosely(NcName name);
extern uint64 nc_hash_given(NcName digits);
extern void nc_key_set_method(NcKey *key, NcHashMethod method);

/*
 * True if the key is plain and has been compiled for the current user, so that
 * evaluating it needs no change of role and cannot fail for lack of a right.
 */
static inline bool
nc_key_is_ready(const NcKey *key)
{
	return key->ready_for == GetUserId() && key->ready_at == nc_cache_version;
}

/*
 * Hashes a name as nc_key_evaluate() would, but with no executor.  Returns
 * false if the shortcut does not reach this name.
 */
static inline bool
nc_hash_by_shortcut(NcShortcut shortcut, NcName name, uint64 *hash)
{
	char lowered[NC_SHORT_NAME_BYTES];

	if (shortcut == NC_SHORTCUT_BYTES)
		*hash = nc_hash(name.bytes, name.length);
	else if (shortcut == NC_SHORTCUT_LOWER &&
			 name.length <= NC_SHORT_NAME_BYTES &&
			 nc_name_lower_ascii(name, lowered))
		*hash = nc_hash(lowered, name.length);
	else if (shortcut == NC_SHORTCUT_LOOSE &&
			 name.length <= NC_SHORT_NAME_BYTES && nc_is_ascii(name))
		*hash = nc_hash_loosely(name);
	else if (shortcut == NC_SHORTCUT_GIVEN)
		*hash = nc_hash_given(name);
	else
		return false;
	return true;
}

static inline bool
nc_is_toasted(Datum value)
{
	return VARATT_IS_EXTERNAL(DatumGetPointer(value)) ||
		   VARATT_IS_COMPRESSED(DatumGetPointer(value));
}

/*
 * Is a row so cheap to hash that a scan can do all such rows of a page in one
 * step?  src/README.md says, under "Updates", what depends on that.
 */
static inline bool
nc_row_is_quick(const NcKey *key, const NcValues *inputs)
{
	for (int i = 0; i < key->ninputs; i++)
	{
		if (key->inputs[i].is_varlena && !inputs->nulls[i] &&
			nc_is_toasted(inputs->values[i]))
			return false;
	}
	return key->plain;
}

/* Like nc_hash_by_shortcut(), for a row, whose name may be null or toasted. */
static inline bool
nc_hash_row_by_shortcut(const NcKey *key, const NcValues *inputs, uint64 *hash)
{
	const text *value = (text *) DatumGetPointer(inputs->values[NC_NAME_INPUT]);

	return key->shortcut != NC_NO_SHORTCUT && key->nconditions == 0 &&
		   !inputs->nulls[NC_NAME_INPUT] &&
		   !nc_is_toasted(PointerGetDatum(value)) &&
		   nc_hash_by_shortcut(key->shortcut, nc_name_of_text(value), hash);
}

#endif
