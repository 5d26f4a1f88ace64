/*
 * holder.c
 *		Whom a name can be kept for: the owner of a secret, or a row.
 *
 * Anyone can read the table of holds, so a holder is stored as a cryptographic
 * hash.  What is hashed is a stored format.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "parser/parse_relation.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "key/lasting_hash.h"
#include "policy/holder.h"

char *nc_holder_setting;

/* Starts the bytes to hash, so that kinds and namespaces share no holder. */
static void
start(StringInfo bytes, const char *kind, const char *ns)
{
	initStringInfo(bytes);
	appendStringInfoSpaces(bytes, VARHDRSZ);
	appendStringInfo(bytes, "%s %zu %s", kind, strlen(ns), ns);
}

static NcHolder
finish(StringInfo bytes)
{
	NcHolder holder = {true};

	SET_VARSIZE(bytes->data, bytes->len);
	memcpy(holder.hash,
		   VARDATA(DatumGetPointer(DirectFunctionCall1(
			   sha256_bytea, PointerGetDatum(bytes->data)))),
		   NC_HOLDER_BYTES);
	pfree(bytes->data);
	return holder;
}

/* An empty secret is nobody's. */
NcHolder
nc_holder_of_secret(const NcHolds *holds, NcName secret)
{
	StringInfoData bytes;

	if (secret.length == 0)
		return (NcHolder){false};
	start(&bytes, "secret", holds->ns);
	appendBinaryStringInfo(&bytes, secret.bytes, secret.length);
	return finish(&bytes);
}

/* Unpacks a function's holder, which must be somebody. */
NcName
nc_secret_argument(FunctionCallInfo fcinfo, int argument)
{
	bool isnull = PG_ARGISNULL(argument);
	NcName secret =
		isnull ? (NcName){""} : nc_name_of_text(PG_GETARG_TEXT_PP(argument));

	if (secret.length == 0 || secret.length > NC_MAX_HOLDER_BYTES)
		ereport(
			ERROR,
			(errcode(isnull				? ERRCODE_NULL_VALUE_NOT_ALLOWED :
					 secret.length == 0 ? ERRCODE_INVALID_PARAMETER_VALUE :
										  ERRCODE_STRING_DATA_RIGHT_TRUNCATION),
			 errmsg("a holder must have between 1 and %d bytes",
					NC_MAX_HOLDER_BYTES),
			 errhint(
				 "Pass a secret that only this person's requests carry, such as a session token.")));
	return secret;
}

/* Returns whom checks and writes act as now. */
NcHolder
nc_session_holder(const NcHolds *holds)
{
	return nc_holder_of_secret(holds, nc_name_of_string(nc_holder_setting));
}

/* The columns of a table's primary key, or failing that, the name and scope. */
static List *
identifying_columns(const NcSource *source, Relation table)
{
	Bitmapset *key =
		RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);
	List *names = NIL;

	for (int i = bms_next_member(key, -1); i >= 0; i = bms_next_member(key, i))
		names = lappend(names,
						pstrdup(NameStr(*attnumAttName(
							table, i + FirstLowInvalidHeapAttributeNumber))));
	for (int i = 0; key == NULL && i < source->hold_key->nasked; i++)
		names = lappend(names, NameStr(source->hold_key->inputs[i].name));
	return names;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/*
 * Returns the holder that a row is, in the source's table or a partition of it.
 * The trigger's name stands for the table, since it outlasts both a rename and
 * a restore.
 */
NcHolder
nc_holder_of_row(const NcSource *source, Relation table, TupleTableSlot *row)
{
	List *columns = identifying_columns(source, table);
	StringInfoData bytes;
	ListCell *cell;

	start(&bytes, "row", NameStr(source->definition.ns));
	appendStringInfoString(&bytes, NameStr(source->definition.trigger_name));

	/* Partitions may have their columns in any order. */
	list_sort(columns, compare_names);
	foreach(cell, columns)
	{
		int attnum = attnameAttNum(table, lfirst(cell), false);
		bool isnull;
		Datum value = slot_getattr(row, attnum, &isnull);

		nc_append_lasting_value(&bytes, value, isnull,
								attnumTypeId(table, attnum));
	}
	return finish(&bytes);
}
