/*
 * hash.c
 *		Hashing a key's value, for a filter.
 *
 * Values that conflict in the index must get the same hash.  A client's mirror
 * reproduces the hashes of strings and of simple scopes, so they are part of
 * the mirror protocol.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "index/index.h"

/* Hashes username_lookalike_key() of a name. */
uint64
nc_hash_lookalike_key(NcName name)
{
	NcKeyBuffer buffer;
	NcName key = nc_lookalike_key(name, &buffer);

	return nc_hash(key.bytes, key.length);
}

/*
 * Parses a hash written in lower-case hexadecimal.  Other text gives an
 * arbitrary number, and no error.
 */
uint64
nc_hash_given(NcName digits)
{
	uint64 hash = 0;

	for (int i = 0; i < digits.length; i++)
		hash =
			hash << 4 | ((digits.bytes[i] + (digits.bytes[i] > '9') * 9) & 15);
	return hash;
}

/*
 * Sets the hash method of a key on a bare column to NC_HASH_LOOSELY or
 * NC_HASH_GIVEN.  Equal values still get equal hashes, so a name that the
 * filter lacks is still absent from the index.
 */
void
nc_key_set_method(NcKey *key, NcHashMethod method)
{
	Assert(key->form == NC_KEY_BARE);
	key->parts[0].method = method;
	key->form = NC_KEY_GENERAL;
	key->shortcut =
		method == NC_HASH_LOOSELY ? NC_SHORTCUT_LOOSE : NC_SHORTCUT_GIVEN;
	if (method == NC_HASH_LOOSELY)
		key->signature += NC_LOOSE_HASH_VERSION;
	key->signature = hash_combine64(key->signature, key->shortcut) | 1;
}

/* Hashes a part of a string type, in a way that a client can reproduce. */
static uint64
hash_string(const NcKeyPart *part, NcName bytes)
{
	if (part->method == NC_HASH_LOOSELY)
		return nc_hash_loosely(bytes);
	if (part->method == NC_HASH_GIVEN)
		return nc_hash_given(bytes);
	if (part->is_citext)
		bytes = nc_lower(bytes, DEFAULT_COLLATION_OID);
	return nc_hash(bytes.bytes, bytes.length);
}

/* Hashes one part's value, so that values that conflict hash alike. */
uint64
nc_hash_part(NcKeyPart *part, Datum value)
{
	uint64 hash;

	if (part->method != NC_HASH_FUNCTION || part->is_citext)
		return hash_string(part, nc_name_of_text(DatumGetTextPP(value)));

	/* Hash it again, as the filter needs better mixing than a hash table. */
	hash = DatumGetUInt64(FunctionCall2Coll(&part->hash, part->collation, value,
											UInt64GetDatum(0)));
	return nc_hash(&hash, sizeof(hash));
}

/*
 * Combines the hashes of a key's parts.  A key with one part that compares
 * bytes gets the same hash as the bloom type gives.
 */
uint64
nc_hash_parts(NcKey *key, const NcValues *parts)
{
	uint64 hashes[INDEX_MAX_KEYS] = {0};

	for (int i = 0; i < key->nparts; i++)
	{
		if (!parts->nulls[i])
			hashes[i] = nc_hash_part(&key->parts[i], parts->values[i]);
	}
	return key->nparts == 1 ? hashes[0] :
							  nc_hash(hashes, key->nparts * sizeof(uint64));
}

/*
 * Like nc_hash_parts(), given the shortcut's hash of the name's part.  The
 * other parts are bare scope columns, and are taken from "inputs".
 */
uint64
nc_hash_scoped(NcKey *key, uint64 name_hash, const NcValues *inputs)
{
	uint64 hashes[INDEX_MAX_KEYS] = {0};

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		if (i == key->name_part)
			hashes[i] = name_hash;
		else if (!inputs->nulls[part->input])
			hashes[i] = nc_hash_part(part, inputs->values[part->input]);
	}
	return nc_hash(hashes, key->nparts * sizeof(uint64));
}
