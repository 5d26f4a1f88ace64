/*
 * lasting_hash.c
 *		Hashes of keys and rows that can be stored, dumped and restored.
 *
 * The hashes in hash.c depend on the order of an index's columns and on the
 * OIDs of enum values, which is fine for a filter in memory.  The hashes here
 * do not, because they are stored in namecheck_hold.
 *
 * For a key with one part that compares bytes or citext, the two kinds of hash
 * are equal.  So a check can use its shortcut for both, and a mirror computes
 * only one.
 */
#include "postgres.h"

#include "catalog/pg_enum.h"
#include "port/pg_bitutils.h"
#include "utils/datum.h"

#include "index/index.h"

static char *
enum_label(Datum value)
{
	return DatumGetCString(DirectFunctionCall1(enum_out, value));
}

/*
 * Hashes a part's value so that values which conflict have the same hash.  We
 * can store the result of a type's own hash function, because hash partitioning
 * also requires that result never to change.
 */
static uint64
hash_part(NcKeyPart *part, Datum value)
{
	NcName bytes;

	if (nc_part_equality(part) == F_ENUM_EQ)
		bytes = nc_name_of_string(enum_label(value));
	else if (nc_part_equality(part) == F_BPCHAREQ &&
			 get_collation_isdeterministic(part->collation))
		bytes = nc_name_unpadded(nc_name_of_text(DatumGetTextPP(value)));
	else
		return nc_hash_part(part, value);
	return nc_hash(bytes.bytes, bytes.length);
}

/* Hashes the name and the raw value of one of a key's input columns. */
static uint64
hash_input(const NcKey *key, const NcValues *inputs, int input)
{
	StringInfoData bytes;
	uint64 hash;

	initStringInfo(&bytes);
	appendStringInfoString(&bytes, NameStr(key->inputs[input].name));
	nc_append_lasting_value(&bytes, inputs->values[input], inputs->nulls[input],
							key->inputs[input].type);
	hash = nc_hash(bytes.data, bytes.len);
	pfree(bytes.data);
	return hash;
}

/* Mixes a scope part's hash with the name of the first column that it reads. */
static uint64
hash_with_column(const NcKey *key, const NcKeyPart *part, uint64 hash)
{
	const char *column =
		NameStr(key->inputs[pg_rightmost_one_pos64(part->reads)].name);
	uint64 pair[2] = {hash, nc_hash(column, strlen(column))};

	return nc_hash(pair, sizeof(pair));
}

/*
 * Computes a key's lasting hash, as the sum of its parts' hashes, so that the
 * order of the index's columns does not matter.  Each scope part is mixed with
 * its column's name, so that swapping two columns' values changes the sum.
 */
NcLastingHash
nc_key_lasting_hash(NcKey *key, const NcValues *inputs, const NcValues *parts)
{
	NcIdentity caller = nc_enter_key_code(key);
	NcLastingHash sum = {0};
	uint64 read_with_name = 0;

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];
		uint64 hash = parts->nulls[i] ? 0 : hash_part(part, parts->values[i]);

		if (part->reads == 0 ||
			(part->reads & nc_input_bit(NC_NAME_INPUT)) != 0)
		{
			sum.key += hash;
			read_with_name |= part->reads;
		}
		else
			sum.scope += hash_with_column(key, part, hash);
	}
	nc_leave(caller);
	sum.key += sum.scope;

	/*
	 * A scope column may appear only in a part that also reads the name, as
	 * host does in lower(name || host).  The loop above then adds nothing to
	 * the scope's hash, so add the column's raw value.
	 */
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		if ((read_with_name & nc_input_bit(i)) != 0)
			sum.scope += hash_input(key, inputs, i);
	}
	return sum;
}

/* Like nc_key_lasting_hash(), given the shortcut's hash of the name's part. */
NcLastingHash
nc_lasting_hash_in_scope(NcKey *key, uint64 name_hash, const NcValues *inputs)
{
	NcLastingHash sum = {name_hash};

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		if (i != key->name_part)
			sum.scope += hash_with_column(
				key, part,
				inputs->nulls[part->input] ?
					0 :
					nc_hash_part(part, inputs->values[part->input]));
	}
	sum.key += sum.scope;
	return sum;
}

/*
 * Hashes all the labels of an enum type, or returns 0 for another type.  An
 * enum value's lasting hash is that of its label, so renaming a label must
 * change the layout.
 */
static uint64
hash_labels(Oid type)
{
	uint64 sum = 0;
	ListCell *cell;

	if (!type_is_enum(type))
		return 0;
	foreach(cell, nc_catalog_rows(EnumRelationId, EnumTypIdLabelIndexId,
								  Anum_pg_enum_enumtypid, type))
		sum += nc_hash(
			&((Form_pg_enum) GETSTRUCT((HeapTuple) lfirst(cell)))->enumlabel,
			NAMEDATALEN);
	return sum;
}

/*
 * Returns a number that changes with anything that decides a key's lasting
 * hashes.  For a key of bare columns and lower(), it survives a restore.
 */
uint64
nc_key_layout(const NcKey *key, NcFold fold)
{
	uint64 sum = nc_hash(&fold, sizeof(fold));

	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];
		bool is_simple = part->input != NC_NOT_AN_INPUT || part->lowers_name;
		uint64 traits[] = {part->method, part->is_citext, part->lowers_name,
						   part->lowers_name ||
								   part->method == NC_HASH_FUNCTION ?
							   part->collation :
							   InvalidOid,
						   is_simple ? 0 : key->signature};

		sum += nc_hash(traits, sizeof(traits));
	}
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		const char *column = NameStr(key->inputs[i].name);
		uint64 traits[] = {nc_hash(column, strlen(column)),
						   getBaseType(key->inputs[i].type),
						   key->inputs[i].typmod,
						   hash_labels(getBaseType(key->inputs[i].type))};

		sum += nc_hash(traits, sizeof(traits));
	}
	return sum;
}

/*
 * Appends a value's length and bytes, in a form that survives a restore.  This
 * calls none of the type's functions, which could be a user's.
 */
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
