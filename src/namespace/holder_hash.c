/*
 * holder_hash.c
 *		Hashing and salting the holders of holds.
 *
 * A holder is a truncated SHA-256 hash, hashed again with its namespace's
 * secret salt.  The salt is added in a second step because release 1.1 stored
 * only the first hash, and an update or a restore must be able to salt those
 * holders without knowing their secrets.  This is a stored format.
 */
#include "postgres.h"

#include "namespace/namespace.h"

NcSalt
nc_salt_generate(void)
{
	NcSalt salt = {true};

	if (!pg_strong_random(salt.bytes, sizeof(salt.bytes)))
		elog(ERROR, "could not generate a random salt");
	return salt;
}

/* Reads a stored salt.  A value of the wrong length gives an unset salt. */
NcSalt
nc_salt_of_bytes(NcName bytes)
{
	NcSalt salt = {bytes.length == NC_HOLDER_BYTES};

	memcpy(salt.bytes, bytes.bytes, Min(bytes.length, NC_HOLDER_BYTES));
	return salt;
}

/* Returns a salt as a bytea. */
Datum
nc_salt_datum(const NcSalt *salt)
{
	return PointerGetDatum(
		cstring_to_text_with_len((const char *) salt->bytes, NC_HOLDER_BYTES));
}

static NcHolder
truncated_sha256(const void *bytes, int length)
{
	text *input = cstring_to_text_with_len(bytes, length);
	bytea *digest = DatumGetByteaP(
		DirectFunctionCall1(sha256_bytea, PointerGetDatum(input)));
	NcHolder holder = {true};

	memcpy(holder.hash, VARDATA(digest), NC_HOLDER_BYTES);
	pfree(input);
	pfree(digest);
	return holder;
}

/* Salts a holder's hash, unless it is salted already or the salt is unset. */
NcHolder
nc_holder_add_salt(NcHolder holder, const NcSalt *salt)
{
	uint8 both[2][NC_HOLDER_BYTES];

	if (!holder.is_somebody || holder.salt.is_set || !salt->is_set)
		return holder;
	memcpy(both[0], salt->bytes, NC_HOLDER_BYTES);
	memcpy(both[1], holder.hash, NC_HOLDER_BYTES);
	holder = truncated_sha256(both, sizeof(both));
	holder.salt = *salt;
	return holder;
}

/* Hashes and salts the bytes that identify a holder. */
NcHolder
nc_holder_of_bytes(NcName bytes, const NcSalt *salt)
{
	return nc_holder_add_salt(truncated_sha256(bytes.bytes, bytes.length),
							  salt);
}

/*
 * True if two holders are equal, and are not nobody.  One of them may have been
 * hashed just before the update from 1.1, and so lack the other's salt.
 */
bool
nc_same_holder(const NcHolder *a, const NcHolder *b)
{
	NcHolder first = nc_holder_add_salt(*a, &b->salt);
	NcHolder second = nc_holder_add_salt(*b, &a->salt);

	return a->is_somebody && b->is_somebody &&
		   memcmp(first.hash, second.hash, NC_HOLDER_BYTES) == 0;
}
