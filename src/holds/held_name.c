/*
 * held_name.c
 *		Computing the hashes under which namecheck_hold stores a name.
 *
 * A name can have several keys: sources may compare names differently, a table
 * may have several unique indexes, and the option "lookalikes" adds the
 * look-alike key.  These hashes are a stored format, and must not change.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"

#include "core/unicode.h"
#include "holds/holds.h"

/* A scope column of type bigint, and its value. */
typedef struct Bigint
{
	NameData column;
	int64 value;
} Bigint;

/*
 * Hashes a case-folded name, for a hold whose index key cannot be computed.
 * The result differs from the key that any index would give the name.
 */
uint64
nc_caseless_key(const NcHolds *holds, NcName name)
{
	if (name.length <= NC_MAX_NAME_BYTES)
		name = nc_case_fold(name);
	return nc_hold_key(holds, nc_hash(name.bytes, name.length) + 1, false);
}

/* Lists a Bigint for each known input that a key compares as a bigint. */
static List *
list_bigints(const NcKey *key, const NcValues *inputs, uint64 known)
{
	List *bigints = NIL;

	for (int i = 0; i < key->nparts; i++)
	{
		int input = key->parts[i].input;
		Bigint *bigint;

		if (!nc_part_is_bigint(&key->parts[i]) ||
			(known & nc_input_bit(input)) == 0 || inputs->nulls[input])
			continue;
		bigint = palloc(sizeof(Bigint));
		*bigint = (Bigint){key->inputs[input].name,
						   DatumGetInt64(inputs->values[input])};
		bigints = lappend(bigints, bigint);
	}
	return bigints;
}

/*
 * Copies an NcHeldName, and the list that it points to, into the current memory
 * context.  It must not be for a look-alike key.
 */
NcHeldName
nc_held_name_copy(NcHeldName held)
{
	ListCell *cell;

	Assert(held.like == NULL);
	held.bigints = list_copy(held.bigints);
	foreach(cell, held.bigints)
		lfirst(cell) =
			memcpy(palloc(sizeof(Bigint)), lfirst(cell), sizeof(Bigint));
	return held;
}

/*
 * True if a tuple keeps this name in this scope.
 *
 * Equal keys are not enough in two cases.  Names with the same look-alike key
 * must also pass the pairwise test.  And two bigint scopes can easily have the
 * same hash, because PostgreSQL folds a bigint to 32 bits before hashing it, so
 * we also compare their values.
 */
bool
nc_hold_is_on(const NcHold *hold, const NcHeldName *held)
{
	ListCell *cell;

	if (hold->key != held->key &&
		!(hold->name.bytes == NULL &&
		  nc_is_former_key(held->like, hold->key)) &&
		!(hold->in_any_scope &&
		  (hold->key == held->unscoped || hold->key == held->caseless)))
		return false;
	if (held->like != NULL && !nc_hold_is_like(held->like, hold))
		return false;
	if (hold->scope_values == NULL || hold->in_any_scope)
		return true;

	foreach(cell, held->bigints)
	{
		const Bigint *bigint = lfirst(cell);
		const char *stored =
			nc_json_member(hold->scope_values, NameStr(bigint->column));
		char *end;

		if (stored != NULL && strtoi64(stored, &end, 10) != bigint->value &&
			*end == '\0')
			return false;
	}
	return true;
}

/*
 * Lists the sets of ignored characters (username_skeleton()'s second argument)
 * with which release 1.1 may have hashed its holds.
 *
 * Nothing records which set the old index used.  So we list the rules'
 * separators, and every subset of "._- ".  To shorten the list for one name,
 * pass the name's skeleton, computed with nothing ignored; characters that are
 * not in it are then left out of the subsets.  "skeleton" may be NULL.
 */
List *
nc_skeleton_arguments(const NcHolds *holds, const char *skeleton)
{
	List *arguments = list_make1("");

	for (const char *c = "._- "; *c != '\0'; c++)
	{
		if (skeleton != NULL && strchr(skeleton, *c) == NULL)
			continue;
		for (int i = list_length(arguments) - 1; i >= 0; i--)
			arguments =
				lappend(arguments,
						psprintf("%s%c", (char *) list_nth(arguments, i), *c));
	}
	if (holds->rules != NULL)
		arguments = lappend(arguments, holds->rules->separators);
	return arguments;
}

/* Returns the key's text column that depends only on the name, or NULL. */
static NcKeyPart *
text_part(NcKey *key)
{
	for (int i = 0; i < key->nparts; i++)
	{
		if (key->parts[i].reads == nc_input_bit(NC_NAME_INPUT) &&
			exprType((Node *) key->parts[i].expression) == TEXTOID)
			return &key->parts[i];
	}
	return NULL;
}

/*
 * Sets held->like->former_keys to the keys under which release 1.1 may have
 * stored the name's skeleton.  Tuples from 1.1 store no name from which to
 * derive a look-alike key, so they must be found by their old keys.
 */
static void
find_former_keys(const NcHolds *holds, NcKey *key, const NcHeldName *held)
{
	NcLikeness *like = held->like;
	NcKeyPart *part = text_part(key);
	NcIdentity caller;
	List *arguments;
	ListCell *cell;

	if (part == NULL || !key->of_lookalike_key || !held->has_key)
		return;

	arguments = nc_skeleton_arguments(
		holds, nc_string_of(nc_skeleton(like->name, (NcName){""})));
	like->former_keys = palloc(list_length(arguments) * sizeof(uint64));
	caller = nc_enter_key_code(key);
	foreach(cell, arguments)
	{
		NcName skeleton =
			nc_skeleton(like->name, nc_name_of_string(lfirst(cell)));
		uint64 hash =
			nc_hash_part(part, CStringGetTextDatum(nc_string_of(skeleton)));
		uint64 former = nc_hold_key(holds, hash + held->scope, true);

		if (former != held->key && !nc_is_former_key(like, former))
			like->former_keys[like->nformer_keys++] = former;
	}
	nc_leave(caller);
}

/*
 * Computes a name's hashes from the inputs of a source's hold_key.  "known" has
 * a bit for each input that is set, and need not include the name.
 */
NcHeldName
nc_held_name_of_inputs(const NcHolds *holds, NcSource *source,
					   const NcValues *inputs, uint64 known)
{
	NcKey *key = source->hold_key;
	NcHeldName held = {true, .of_skeleton = source->definition.of_skeletons};
	NcLastingHash hash = {0};
	bool has_name = (known & nc_input_bit(NC_NAME_INPUT)) != 0 &&
					!inputs->nulls[NC_NAME_INPUT];
	NcValues parts;
	NcName name;

	if (has_name && (nc_first_inputs(key->nasked) & ~known) == 0 &&
		nc_hash_row_by_shortcut(key, inputs, &hash.key))
		hash = nc_lasting_hash_in_scope(key, hash.key, inputs);
	else if (nc_key_evaluate(key, inputs, known, &parts, NULL))
		hash = nc_key_lasting_hash(key, inputs, &parts);
	else
		held.has_key = false;

	held.key = nc_hold_key(holds, hash.key, held.of_skeleton);
	held.scope = hash.scope;
	held.unscoped = nc_hold_key(holds, hash.key - hash.scope, held.of_skeleton);
	held.bigints = list_bigints(key, inputs, known);
	if (!has_name)
		return held;

	name = nc_column_name(&source->column, inputs->values[NC_NAME_INPUT]);
	if (held.of_skeleton)
	{
		held.like = palloc(sizeof(NcLikeness));
		*held.like = (NcLikeness){name, &source->column, holds->rules};
		if (unlikely(holds->has_skeletons))
			find_former_keys(holds, key, &held);
	}
	else if (unlikely(holds->some_in_any_scope))
		held.caseless = nc_caseless_key(holds, name);
	return held;
}

/*
 * Puts the name in *inputs.  Returns false if the source has no hold_key, or
 * its column cannot store the name.
 */
static bool
set_name(const NcSource *source, NcName name, NcValues *inputs)
{
	inputs->nulls[NC_NAME_INPUT] = false;
	return source->hold_key != NULL &&
		   nc_column_value(&source->column, name,
						   &inputs->values[NC_NAME_INPUT]);
}

/* Computes the hashes of a name in a scope that is given as JSON. */
NcHeldName
nc_held_name(const NcHolds *holds, NcSource *source, NcName name, Jsonb *scope)
{
	NcValues inputs;

	if (!set_name(source, name, &inputs))
		return (NcHeldName){false};
	nc_scope_inputs(source->hold_key, scope, &inputs);
	return nc_held_name_of_inputs(holds, source, &inputs,
								  nc_first_inputs(source->hold_key->nasked));
}

/* Computes a name's hashes with no scope, so that "key" equals "unscoped". */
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

/*
 * Computes the hashes of a granted wildcard.  The key's bits are inverted, so
 * that it differs from the key of a name with the same text.
 */
NcHeldName
nc_held_wildcard(const NcHolds *holds, NcSource *source, NcName wildcard,
				 Jsonb *scope)
{
	NcValues inputs = {0};
	NcHeldName held;

	nc_scope_inputs(source->hold_key, scope, &inputs);
	inputs.nulls[NC_NAME_INPUT] = true;
	held = nc_held_name_of_inputs(holds, source, &inputs,
								  nc_first_inputs(source->hold_key->nasked) &
									  ~nc_input_bit(NC_NAME_INPUT));
	held.key = ~nc_hold_key(
		holds, nc_hash(wildcard.bytes, wildcard.length) + held.scope, false);
	held.caseless = nc_caseless_key(holds, wildcard);
	held.is_wildcard = true;
	return held;
}

/*
 * Computes a name's hashes under another unique index of a source; see
 * watch/hold_keys.c.  "row" is a list of NcKnownColumn.  If it lacks one of the
 * index's scope columns, the name has no key there, just as a check would skip
 * the index.
 *
 * The index's layout is mixed in, so that equal values in different indexes do
 * not conflict.  "scope" is the scope's hash under the hold_key.  All of a
 * hold's tuples store that hash, so that they are replaced and released
 * together.
 */
NcHeldName
nc_held_name_in_other_key(const NcHolds *holds, const NcSource *source,
						  NcKey *key, List *row, uint64 scope)
{
	NcHeldName held = {.scope = scope};
	NcLastingHash hash = {0};
	NcValues inputs;
	NcValues parts;
	uint64 known = nc_row_inputs(row, key, &inputs);

	held.has_key = row != NIL && (nc_first_inputs(key->nasked) & ~known) == 0 &&
				   nc_key_evaluate_if_accepted(key, &inputs, known, &parts);
	if (held.has_key)
		hash = nc_key_lasting_hash(key, &inputs, &parts);
	held.key = held.unscoped =
		nc_hold_key(holds, hash.key + nc_other_key_layout(source, key), false);
	return held;
}
