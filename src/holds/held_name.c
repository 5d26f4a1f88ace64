/*
 * held_name.c
 *		The hashes under which namecheck_hold keeps a name.
 */
#include "postgres.h"

#include "core/unicode.h"
#include "holds/holds.h"

/* Returns a key for a name that depends on no index, and is no index's. */
uint64
nc_caseless_key(const NcHolds *holds, NcName name)
{
	if (name.length <= NC_MAX_NAME_BYTES)
		name = nc_case_fold(name);
	return nc_hold_key(holds, nc_hash(name.bytes, name.length) + 1, false);
}

/* Computes a name's hashes from the inputs of a source's hold_key. */
NcHeldName
nc_held_name_of_inputs(const NcHolds *holds, NcSource *source,
					   const NcValues *inputs, uint64 known)
{
	NcHeldName held = {.of_skeleton = source->definition.of_skeletons};
	NcLastingHash hash = {0};

	held.has_key = nc_key_lasting_hash(source->hold_key, inputs, known, &hash);
	held.key = nc_hold_key(holds, hash.key, held.of_skeleton);
	held.scope = hash.scope;
	held.unscoped = nc_hold_key(holds, hash.key - hash.scope, held.of_skeleton);
	if (unlikely(holds->some_in_any_scope) && !held.of_skeleton &&
		(known & nc_input_bit(NC_NAME_INPUT)) != 0)
		held.caseless = nc_caseless_key(
			holds,
			nc_column_name(&source->column, inputs->values[NC_NAME_INPUT]));
	return held;
}

/* Sets the first input of a key.  Returns false if the column refuses it. */
static bool
set_name(const NcSource *source, NcName name, NcValues *inputs)
{
	inputs->nulls[NC_NAME_INPUT] = false;
	return source->hold_key != NULL &&
		   nc_column_value(&source->column, name,
						   &inputs->values[NC_NAME_INPUT]);
}

/* Computes the hashes of a name that is asked about. */
NcHeldName
nc_held_name(const NcHolds *holds, NcSource *source, NcName name, Jsonb *scope)
{
	NcValues inputs;
	uint64 hash;

	if (likely(!holds->some_in_any_scope &&
			   nc_source_hash_by_shortcut(source, name, &hash)))
		return (NcHeldName){true, nc_hold_key(holds, hash, false)};

	if (!set_name(source, name, &inputs))
		return (NcHeldName){false};
	nc_scope_inputs(source->hold_key, scope, &inputs);
	return nc_held_name_of_inputs(holds, source, &inputs,
								  nc_first_inputs(source->hold_key->nasked));
}

/* The same with no scope.  The result's key is its "unscoped". */
NcHeldName
nc_held_name_in_any_scope(const NcHolds *holds, NcSource *source, NcName name)
{
	NcValues inputs = {0};
	NcHeldName held;

	memset(inputs.nulls, true, sizeof(inputs.nulls));
	if (!set_name(source, name, &inputs))
		return (NcHeldName){false};
	held = nc_held_name_of_inputs(holds, source, &inputs,
								  nc_input_bit(NC_NAME_INPUT));
	held.key = held.unscoped;
	return held;
}

/* Computes the hashes of a granted wildcard, whose key is no name's. */
NcHeldName
nc_held_wildcard(const NcHolds *holds, NcSource *source, NcName wildcard,
				 Jsonb *scope)
{
	NcValues inputs;
	NcHeldName held;

	nc_scope_inputs(source->hold_key, scope, &inputs);
	held = nc_held_name_of_inputs(holds, source, &inputs,
								  nc_first_inputs(source->hold_key->nasked) &
									  ~nc_input_bit(NC_NAME_INPUT));
	held.key = ~nc_hold_key(
		holds, nc_hash(wildcard.bytes, wildcard.length) + held.scope, false);
	held.caseless = nc_caseless_key(holds, wildcard);
	return held;
}

/*
 * Computes a row's hashes under one of a source's other_hold_keys.  The key's
 * layout is mixed in, so that equal values of different keys do not conflict.
 * "scope" is the scope's hash under the hold_key, which all of a hold's rows
 * share so that they are replaced and released together.
 */
NcHeldName
nc_held_name_in_other_key(const NcHolds *holds, const NcSource *source,
						  NcKey *key, List *row, uint64 scope)
{
	NcHeldName held = {.scope = scope};
	NcLastingHash hash = {0};
	NcValues inputs;
	uint64 known = nc_row_inputs(row, key, &inputs);

	held.has_key =
		row != NIL && nc_key_lasting_hash(key, &inputs, known, &hash);
	held.key = held.unscoped = nc_hold_key(
		holds, hash.key + nc_key_layout(key, source->definition.fold), false);
	return held;
}
