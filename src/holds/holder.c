/*
 * holder.c
 *		Whom a name can be kept for: the owner of a secret, or a row.
 *
 * A holder is stored as a salted hash, so that no dump gives a secret away.
 * What is hashed is a stored format.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "parser/parse_relation.h"
#include "utils/datum.h"

#include "holds/holds.h"

/* Begins a token; see nc_holder_token().  A Proof in hexadecimal follows. */
#define TOKEN_PREFIX "namecheck token "
#define PROOF_DIGITS ((int) (2 * sizeof(Proof)))

/*
 * Shows that a node was given a holder's secret.  One hash would not do: dumps
 * have the salted one, and any role could read the other in release 1.1.
 */
typedef struct Proof
{
	uint8 unsalted[NC_HOLDER_BYTES];
	uint8 salted[NC_HOLDER_BYTES];
} Proof;

char *nc_holder_setting;

/* Starts the bytes to hash, so that kinds and namespaces share no holder. */
static void
start(StringInfo bytes, const char *kind, const char *ns)
{
	initStringInfo(bytes);
	appendStringInfo(bytes, "%s %zu %s", kind, strlen(ns), ns);
}

static NcHolder
finish(StringInfo bytes, const NcSalt *salt)
{
	NcHolder holder =
		nc_holder_of_bytes((NcName){bytes->data, bytes->len}, salt);

	pfree(bytes->data);
	return holder;
}

static void
spell_proof(const NcHolds *holds, NcHolder unsalted, char *digits)
{
	NcHolder salted = nc_holder_add_salt(unsalted, &holds->salt);
	Proof proof;

	memcpy(proof.unsalted, unsalted.hash, NC_HOLDER_BYTES);
	memcpy(proof.salted, salted.hash, NC_HOLDER_BYTES);
	hex_encode((const char *) &proof, sizeof(proof), digits);
}

/* Finds a namespace's proof in a token.  False if it is no such token. */
static bool
read_token(const NcHolds *holds, NcName token, NcHolder *unsalted)
{
	int at = (int) strlen(TOKEN_PREFIX);

	if (!holds->salt.is_set || token.length < at ||
		memcmp(token.bytes, TOKEN_PREFIX, at) != 0)
		return false;

	for (; at + PROOF_DIGITS <= token.length; at += PROOF_DIGITS)
	{
		const char *digits = pnstrdup(token.bytes + at, PROOF_DIGITS);
		char expected[PROOF_DIGITS];
		Proof proof;

		if (strspn(digits, "0123456789abcdef") < PROOF_DIGITS)
			return false;
		hex_decode(digits, PROOF_DIGITS, (char *) &proof);
		*unsalted = (NcHolder){true};
		memcpy(unsalted->hash, proof.unsalted, NC_HOLDER_BYTES);
		spell_proof(holds, *unsalted, expected);
		if (memcmp(digits, expected, PROOF_DIGITS) == 0)
			return true;
	}
	return false;
}

/* Hashes a secret, or takes the hash from a token that stands for one. */
static NcHolder
unsalted_holder(const NcHolds *holds, NcName secret)
{
	StringInfoData bytes;
	NcHolder holder;

	if (read_token(holds, secret, &holder))
		return holder;
	start(&bytes, "secret", holds->ns);
	appendBinaryStringInfo(&bytes, secret.bytes, secret.length);
	return finish(&bytes, &(NcSalt){false});
}

/* An empty secret is nobody's. */
NcHolder
nc_holder_of_secret(const NcHolds *holds, NcName secret)
{
	if (secret.length == 0)
		return (NcHolder){false};
	return nc_holder_add_salt(unsalted_holder(holds, secret), &holds->salt);
}

/*
 * Returns what to send to another node in place of a secret, since that node
 * may log it.  The token acts as the secret for a list of NcHolds, and is of no
 * other use.  Under an older catalog there is no salt, and so no token.
 */
const char *
nc_holder_token(List *all_holds, NcName secret)
{
	StringInfoData token;
	ListCell *cell;

	if (secret.length == 0 || all_holds == NIL)
		return "";

	initStringInfo(&token);
	appendStringInfoString(&token, TOKEN_PREFIX);
	foreach(cell, all_holds)
	{
		const NcHolds *holds = lfirst(cell);
		char digits[PROOF_DIGITS];

		if (!holds->salt.is_set)
			return pnstrdup(secret.bytes, secret.length);
		spell_proof(holds, unsalted_holder(holds, secret), digits);
		appendBinaryStringInfo(&token, digits, PROOF_DIGITS);
	}
	return token.data;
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

/* Lists the names of a source's column and of its scope columns. */
static List *
name_and_scope_columns(const NcSource *source)
{
	List *names = list_make1((void *) NameStr(source->definition.column));
	NcKey *key = source->hold_key;

	for (int i = NC_NAME_INPUT + 1; key != NULL && i < key->nasked; i++)
		names = lappend(names, NameStr(key->inputs[i].name));
	return names;
}

/* The columns of a table's primary key, or failing that, the name and scope. */
static List *
identifying_columns(const NcSource *source, Relation table)
{
	Bitmapset *key =
		RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);
	List *names = NIL;

	if (key == NULL && source->hold_key != NULL)
		return name_and_scope_columns(source);
	for (int i = bms_next_member(key, -1); i >= 0; i = bms_next_member(key, i))
		names = lappend(names,
						pstrdup(NameStr(*attnumAttName(
							table, i + FirstLowInvalidHeapAttributeNumber))));
	return names;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/*
 * Identifies a row of the source's table, or of a partition of it.  The
 * trigger's name stands for the table, since it outlasts both a rename and a
 * restore.
 */
NcRow
nc_identify_row(const NcHolds *holds, const NcSource *source, Relation table,
				TupleTableSlot *slot)
{
	NcRow row = {{false}, source, identifying_columns(source, table), slot};
	StringInfoData bytes;
	ListCell *cell;

	if (row.key_columns == NIL)
		return row;

	start(&bytes, "row", NameStr(source->definition.ns));
	appendStringInfoString(&bytes, NameStr(source->definition.trigger_name));

	/* Partitions may have their columns in any order. */
	list_sort(row.key_columns, compare_names);
	foreach(cell, row.key_columns)
	{
		int attnum = attnameAttNum(table, lfirst(cell), false);
		bool isnull;
		Datum value = slot_getattr(slot, attnum, &isnull);

		nc_append_lasting_value(&bytes, value, isnull,
								attnumTypeId(table, attnum));
	}
	row.holder = finish(&bytes, &holds->salt);
	return row;
}

bool
nc_primary_key_changed(Relation table, TupleTableSlot *old, TupleTableSlot *new)
{
	Bitmapset *key =
		RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);

	for (int i = bms_next_member(key, -1); i >= 0; i = bms_next_member(key, i))
	{
		int attnum = i + FirstLowInvalidHeapAttributeNumber;
		Form_pg_attribute column =
			TupleDescAttr(RelationGetDescr(table), attnum - 1);
		bool isnull;

		if (!datum_image_eq(slot_getattr(old, attnum, &isnull),
							slot_getattr(new, attnum, &isnull),
							column->attbyval, column->attlen))
			return true;
	}
	return false;
}

/* Makes a row, which may be nobody, the holder of a cool-down. */
void
nc_hold_keep_for_row(NcHold *hold, const NcRow *row)
{
	hold->holder = row->holder;
	hold->row_trigger = NULL;
	hold->row_key = hold->row_values = NULL;
	if (!row->holder.is_somebody)
		return;
	hold->row_trigger = NameStr(row->source->definition.trigger_name);
	hold->row_key = nc_columns_as_json(row->slot, row->key_columns);
	hold->row_values =
		nc_columns_as_json(row->slot, name_and_scope_columns(row->source));
}

/*
 * True if a cool-down is this row's.  The hashes differ if the name is going to
 * another column of the row, or if a change of the primary key's columns or
 * types was not followed; then the stored values decide.
 */
bool
nc_hold_is_for_row(const NcHold *hold, const NcRow *row)
{
	if (nc_same_holder(&hold->holder, &row->holder))
		return true;
	return row->slot != NULL && hold->row_key != NULL &&
		   hold->row_trigger != NULL &&
		   OidIsValid(get_trigger_oid(row->source->definition.table,
									  hold->row_trigger, true)) &&
		   nc_row_has_values(row->slot, hold->row_key);
}
