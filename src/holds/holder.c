/*
 * holder.c
 *		Computing the holder for a secret, or for a row.
 *
 * A holder is stored as a salted hash, so that no dump reveals a secret.  The
 * bytes that are hashed are part of the stored format, and must not change.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "parser/parse_relation.h"

#include "holds/holds.h"

/* A token is this prefix, and a Proof in hexadecimal for each namespace. */
#define TOKEN_PREFIX "namecheck token "
#define PROOF_DIGITS ((int) (2 * sizeof(Proof)))

/*
 * Proves to a Citus node that the sender knew a holder's secret.  Neither hash
 * would be proof by itself: dumps contain the salted hash, and in release 1.1
 * any role could read the unsalted hash.
 */
typedef struct Proof
{
	uint8 unsalted[NC_HOLDER_BYTES];
	uint8 salted[NC_HOLDER_BYTES];
} Proof;

char *nc_holder_setting;

/*
 * Starts the bytes to hash with a prefix, so that a secret and a row, or two
 * namespaces, never give the same holder.
 */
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

/* Writes in hexadecimal the Proof for a holder, given its unsalted hash. */
static void
encode_proof(const NcHolds *holds, NcHolder unsalted, char *digits)
{
	NcHolder salted = nc_holder_add_salt(unsalted, &holds->salt);
	Proof proof;

	memcpy(proof.unsalted, unsalted.hash, NC_HOLDER_BYTES);
	memcpy(proof.salted, salted.hash, NC_HOLDER_BYTES);
	hex_encode((const char *) &proof, sizeof(proof), digits);
}

/*
 * If a secret is a token with a valid Proof for this namespace, sets *unsalted
 * from that Proof and returns true.
 */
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
		encode_proof(holds, *unsalted, expected);
		if (memcmp(digits, expected, PROOF_DIGITS) == 0)
			return true;
	}
	return false;
}

/* Returns the unsalted hash of a secret, or of the secret behind a token. */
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

/* Returns the holder for a secret.  An empty secret gives nobody. */
NcHolder
nc_holder_of_secret(const NcHolds *holds, NcName secret)
{
	if (secret.length == 0)
		return (NcHolder){false};
	return nc_holder_add_salt(unsalted_holder(holds, secret), &holds->salt);
}

/*
 * Returns a token to send to another Citus node in place of a secret, since
 * that node may log what it is sent.  The token acts as the secret only in the
 * namespaces of "all_holds", a list of NcHolds.  An older catalog has no salt
 * to make a token with, so there we return the secret itself.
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
		encode_proof(holds, unsalted_holder(holds, secret), digits);
		appendBinaryStringInfo(&token, digits, PROOF_DIGITS);
	}
	return token.data;
}

/*
 * Unpacks a SQL function's argument "holder", and raises an error if it is
 * null, empty or too long.
 */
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

/*
 * Returns a bitmap of the columns of a table's primary key, or NULL if it has
 * none.  The result is like RelationGetIndexAttrBitmap()'s, but that function
 * can overlook a deferrable key.
 */
static Bitmapset *
primary_key_columns(Relation table, bool *is_deferrable)
{
	List *indexes = RelationGetIndexList(table);
	Bitmapset *key = NULL;

	for (int i = 0; key == NULL && i < list_length(indexes); i++)
	{
		HeapTuple tuple = SearchSysCache1(
			INDEXRELID, ObjectIdGetDatum(list_nth_oid(indexes, i)));
		Form_pg_index index;

		if (!HeapTupleIsValid(tuple))
			continue;
		index = (Form_pg_index) GETSTRUCT(tuple);
		for (int j = 0; index->indisprimary && j < index->indnkeyatts; j++)
			key = bms_add_member(key, index->indkey.values[j] -
										  FirstLowInvalidHeapAttributeNumber);
		*is_deferrable = !index->indimmediate;
		ReleaseSysCache(tuple);
	}
	return key;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/*
 * Hashes some columns of a row into a holder.  To tell tables apart we also
 * hash the trigger's name.  The table's name would change in a rename, and its
 * OID in a restore.
 */
static NcHolder
hash_columns(const NcHolds *holds, const NcRow *row, List *names)
{
	const NcDefinition *definition = &row->source->definition;
	TupleDesc desc = row->slot->tts_tupleDescriptor;
	StringInfoData bytes;
	ListCell *cell;

	start(&bytes, "row", NameStr(definition->ns));
	appendStringInfoString(&bytes, NameStr(definition->trigger_name));

	/* Partitions may have their columns in any order. */
	list_sort(names, compare_names);
	foreach(cell, names)
	{
		AttrNumber attnum = nc_slot_column(row->slot, lfirst(cell));
		bool isnull;
		Datum value = slot_getattr(row->slot, attnum, &isnull);

		nc_append_lasting_value(&bytes, value, isnull,
								TupleDescAttr(desc, attnum - 1)->atttypid);
	}
	return finish(&bytes, &holds->salt);
}

/*
 * Identifies a row of the source's table, or of one of its partitions.
 *
 * The holder is normally the hash of the primary key alone.  A deferrable key
 * can be duplicated for a while, so with such a key we hash the row's name too.
 * If only the partition has a primary key, or there is none, we hash both the
 * name and the scope too.  We avoid the scope otherwise, because a new index
 * can change which columns it has.
 *
 * If we need the scope, but the source has no index to define it, the holder is
 * the hash of the partition's key alone, or nobody if there is no key.
 */
NcRow
nc_identify_row(const NcHolds *holds, const NcSource *source, Relation table,
				TupleTableSlot *slot)
{
	Oid watched = source->definition.table;
	bool is_partition = RelationGetRelid(table) != watched;
	NcRow row = {.source = source, .slot = slot};
	bool is_deferrable = false;
	Bitmapset *key = primary_key_columns(table, &is_deferrable);
	bool is_table_wide = false;
	List *names;
	Oid constraint;

	for (int i = bms_next_member(key, -1); i >= 0; i = bms_next_member(key, i))
		row.key_columns =
			lappend(row.key_columns,
					pstrdup(NameStr(*attnumAttName(
						table, i + FirstLowInvalidHeapAttributeNumber))));
	if (row.key_columns != NIL)
	{
		is_table_wide =
			!is_partition ||
			get_primary_key_attnos(watched, true, &constraint) != NULL;
		row.holder = hash_columns(holds, &row, row.key_columns);
		row.is_ambiguous = is_deferrable || is_partition;
		row.is_known_by_key = is_table_wide && !is_deferrable;
	}
	if (row.is_known_by_key || (!is_table_wide && source->hold_key == NULL))
		return row;

	names = name_and_scope_columns(source);
	if (row.key_columns == NIL)
	{
		row.key_columns = names;
		row.holder = hash_columns(holds, &row, names);
		return row;
	}

	/*
	 * Release 1.1 hashed the primary key alone.  But before PostgreSQL 17 it
	 * overlooked a deferrable key, and hashed the name and scope instead.  A
	 * dump can come from either kind of server, so we compute both.
	 */
	row.former_holders[0] = row.holder;
	if (is_deferrable)
		row.former_holders[1] = hash_columns(holds, &row, list_copy(names));
	if (is_table_wide)
		names = list_truncate(names, 1);
	row.holder = hash_columns(holds, &row, list_concat(names, row.key_columns));
	return row;
}

/* Like nc_identify_row(), but copies the slot, so the caller may free it. */
NcRow
nc_identify_copy(const NcHolds *holds, const NcSource *source, Relation table,
				 TupleTableSlot *slot)
{
	TupleTableSlot *copy = MakeSingleTupleTableSlot(
		CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsVirtual);

	ExecCopySlot(copy, slot);
	copy->tts_tableOid = RelationGetRelid(table);
	copy->tts_tid = slot->tts_tid;
	return nc_identify_row(holds, source, table, copy);
}

/* True if an UPDATE has changed a column of the table's primary key. */
bool
nc_primary_key_changed(const TriggerData *event)
{
	Relation table = event->tg_relation;
	Bitmapset *key =
		RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);
	bool is_deferrable;

	if (key == NULL)
		key = primary_key_columns(table, &is_deferrable);
	for (int i = bms_next_member(key, -1); i >= 0; i = bms_next_member(key, i))
	{
		if (nc_column_changed(
				event, (AttrNumber) (i + FirstLowInvalidHeapAttributeNumber)))
			return true;
	}
	return false;
}

/*
 * Stores a row's identity in a cool-down.  The holder is nobody if the row is
 * deleted or has no identity.  A deleted row's primary key is still stored, so
 * that a moderator can find its cool-downs.
 */
void
nc_hold_keep_for_row(NcHold *hold, const NcRow *row)
{
	hold->holder = row->is_deleted ? (NcHolder){false} : row->holder;
	hold->row_trigger = NULL;
	hold->row_key = hold->row_values = NULL;
	if (!row->holder.is_somebody)
		return;
	hold->row_trigger = NameStr(row->source->definition.trigger_name);
	hold->row_key = nc_columns_as_json(row->slot, row->key_columns);
	if (!row->is_deleted)
		hold->row_values =
			nc_columns_as_json(row->slot, name_and_scope_columns(row->source));
}

/* True if this version of a row can own a tuple; see NcRowTime. */
bool
nc_hold_is_of_rows_time(const NcHold *hold, const NcRow *row)
{
	bool is_since = nc_command_is_since(hold->command, row->command);

	return row->time == NC_AT_ANY_TIME ||
		   is_since == (row->time == NC_SINCE_COMMAND);
}

/*
 * True if a cool-down must belong to another row with the same primary key,
 * because its row_values differ from this row's name or scope.  That is
 * possible only if row->is_ambiguous.
 */
bool
nc_hold_is_for_other_row(const NcHold *hold, const NcRow *row)
{
	return row->is_ambiguous && hold->row_values != NULL &&
		   nc_count_equal_columns(row->slot, hold->row_values) < 0;
}

/*
 * True if a cool-down keeps its name for this row.
 *
 * Normally the two have the same holder.  But the holders differ if the row
 * wants the name in another watched column, or if we missed DDL that changed
 * the primary key.  So we also compare the row with the stored primary key.  A
 * cool-down from release 1.1 stores no key, and is compared with
 * row->former_holders instead.
 */
bool
nc_hold_is_for_row(const NcHold *hold, const NcRow *row)
{
	if (!nc_hold_is_of_rows_time(hold, row) ||
		(!hold->holder.is_somebody && !row->is_deleted) ||
		nc_hold_is_for_other_row(hold, row))
		return false;
	if (nc_same_holder(&hold->holder, &row->holder))
		return true;
	if (hold->row_key == NULL || hold->row_trigger == NULL || row->slot == NULL)
		return nc_same_holder(&hold->holder, &row->former_holders[0]) ||
			   nc_same_holder(&hold->holder, &row->former_holders[1]);
	return OidIsValid(get_trigger_oid(row->source->definition.table,
									  hold->row_trigger, true)) &&
		   nc_count_equal_columns(row->slot, hold->row_key) ==
			   Max(1, (int) JB_ROOT_COUNT(hold->row_key));
}
