/*
 * evaluate.h
 *		From a row or a name to a key's value, and on to its hash.
 *
 * These functions leave garbage in the current memory context.
 */
#ifndef NC_EVALUATE_H
#define NC_EVALUATE_H

#include "utils/relcache.h"

#include "filter/hash.h"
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

typedef enum NcSubject
{
	NC_ROW,		/* every input is known */
	NC_QUESTION /* only the name and the scope are */
} NcSubject;

extern bool nc_key_map_inputs(const NcKey *key, Relation table,
							  NcInputMap *map);
extern void nc_key_read_slot(const NcKey *key, const NcInputMap *map,
							 TupleTableSlot *row, NcValues *inputs);
extern bool nc_key_evaluate(NcKey *key, NcSubject subject,
							const NcValues *inputs, NcValues *parts);
extern uint64 nc_key_hash(NcKey *key, const NcValues *parts);
extern bool nc_key_equal(NcKey *key, const NcValues *a, const NcValues *b);

/* The hash of lower(name), if that needs no locale. */
static inline bool
nc_hash_lowered(NcName name, uint64 *hash)
{
	char lowered[NC_SHORT_NAME_BYTES];

	if (name.length > NC_SHORT_NAME_BYTES ||
		!nc_name_lower_ascii(name, lowered))
		return false;
	*hash = nc_hash(lowered, name.length);
	return true;
}

/*
 * Hashes an ordinary row of a common key, with no executor; returns false for
 * any other.  It must agree with nc_key_hash().
 */
static inline bool
nc_key_hash_quickly(const NcKey *key, const NcValues *inputs, uint64 *hash)
{
	const text *value = (text *) DatumGetPointer(inputs->values[NC_NAME_INPUT]);
	NcName name;

	if (key->form == NC_KEY_GENERAL || key->predicate != NIL ||
		inputs->nulls[NC_NAME_INPUT] || VARATT_IS_EXTERNAL(value) ||
		VARATT_IS_COMPRESSED(value))
		return false;

	name = nc_name_of_text(value);
	if (key->form == NC_KEY_LOWER)
		return key->lowers_ascii && nc_hash_lowered(name, hash);
	*hash = nc_hash(name.bytes, name.length);
	return true;
}

/* Returns false if the row holds no name, as far as the index goes. */
static inline bool
nc_key_hash_row(NcKey *key, const NcValues *inputs, uint64 *hash)
{
	NcValues parts;

	if (nc_key_hash_quickly(key, inputs, hash))
		return true;
	if (!nc_key_evaluate(key, NC_ROW, inputs, &parts))
		return false;
	*hash = nc_key_hash(key, &parts);
	return true;
}

#endif
