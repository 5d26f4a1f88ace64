/*
 * lasting_hash.c
 *		Hashes of keys and rows that can be stored, dumped and restored.
 *
 * A filter's hash depends on an index's column order and on enums' OIDs, which
 * is fine for memory.  These do not.  For one bytewise or citext part the two
 * kinds are equal, which lets a check use its shortcut, and a mirror one hash.
 *
 * They are a stored format, in namecheck_hold.
 */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "catalog/identity.h"
#include "key/lasting_hash.h"
#include "key/operators.h"

static char *
enum_label(Datum value)
{
	return DatumGetCString(DirectFunctionCall1(enum_out, value));
}

/* Hashes a part's value so that values which conflict have the same hash. */
static uint64
hash_part(NcKeyPart *part, Datum value)
{
	NcName bytes;
	uint64 hash;

	if (part->method == NC_HASH_BYTES || part->is_citext)
		return nc_hash_part(part, value);

	if (nc_part_equality(part) == F_ENUM_EQ)
		bytes = nc_name_of_string(enum_label(value));
	else if (nc_part_equality(part) == F_BPCHAREQ &&
			 get_collation_isdeterministic(part->collation))
		bytes = nc_name_unpadded(nc_name_of_text(DatumGetTextPP(value)));
	else
	{
		/* These are stable too, as hash partitioning depends on them. */
		hash = DatumGetUInt64(FunctionCall2Coll(&part->hash, part->collation,
												value, UInt64GetDatum(0)));
		bytes = (NcName){(const char *) &hash, sizeof(hash)};
	}
	return nc_hash(bytes.bytes, bytes.length);
}

/* A sum, so each part but the name's is told apart by a column it reads. */
static uint64
hash_parts(NcKey *key, const NcValues *parts)
{
	uint64 sum = 0;

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];
		uint64 pair[2] = {parts->nulls[i] ? 0 :
											hash_part(part, parts->values[i])};
		const char *column;

		if (part->reads == 0 ||
			(part->reads & nc_input_bit(NC_NAME_INPUT)) != 0)
		{
			sum += pair[0];
			continue;
		}
		column = NameStr(key->inputs[pg_rightmost_one_pos64(part->reads)].name);
		pair[1] = nc_hash(column, strlen(column));
		sum += nc_hash(pair, sizeof(pair));
	}
	return sum;
}

/* Like nc_key_evaluate(), but it gives only a hash that can be stored. */
bool
nc_key_lasting_hash(NcKey *key, const NcValues *inputs, uint64 known,
					uint64 *hash)
{
	NcIdentity identity = {0};
	NcValues parts;

	if (!nc_key_evaluate(key, inputs, known, &parts, NULL))
		return false;

	if (!key->plain)
		identity = nc_identity_assume(key->owner);
	*hash = hash_parts(key, &parts);
	if (!key->plain)
		nc_identity_restore(identity);
	return true;
}

/* Appends bytes that stand for a value, calling no function of its type. */
void
nc_append_lasting_value(StringInfo bytes, Datum value, bool isnull, Oid type)
{
	int64 number = (int64) value;
	NcName data = {(const char *) &number, sizeof(number)};
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	if (isnull)
		data.length = -1;
	else if (type_is_enum(getBaseType(type)))
		data = nc_name_of_string(enum_label(value));
	else if (length == -1)
		data = nc_name_of_text(DatumGetTextPP(value));
	else if (!by_value)
		data = (NcName){DatumGetPointer(value),
						(int) datumGetSize(value, false, length)};
	else if (length == sizeof(int32))
		number = DatumGetInt32(value);
	else if (length == sizeof(int16))
		number = DatumGetInt16(value);

	appendBinaryStringInfo(bytes, (const char *) &data.length, sizeof(int));
	appendBinaryStringInfo(bytes, data.bytes, Max(data.length, 0));
}

/* Hashes the scope among a key's inputs.  With none it is 0. */
uint64
nc_scope_lasting_hash(const NcKey *key, const NcValues *inputs)
{
	uint64 sum = 0;

	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		StringInfoData bytes;

		initStringInfo(&bytes);
		appendStringInfoString(&bytes, NameStr(key->inputs[i].name));
		nc_append_lasting_value(&bytes, inputs->values[i], inputs->nulls[i],
								key->inputs[i].type);
		sum += nc_hash(bytes.data, bytes.len);
		pfree(bytes.data);
	}
	return sum;
}
