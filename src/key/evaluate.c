/*
 * evaluate.c
 *		From a row or a name to a key's value, and on to its hash.
 *
 * Whoever asks, a key runs as its table's owner, unless it is plain.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "utils/formatting.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog/identity.h"
#include "key/evaluate.h"
#include "text/loose.h"

/*
 * Finds a key's inputs in a table; false if one is missing.  Partitions have
 * their parent's column names, but not its numbers.
 */
bool
nc_key_map_inputs(const NcKey *key, Relation table, NcInputMap *map)
{
	TupleDesc desc = RelationGetDescr(table);

	for (int i = 0; i < key->ninputs; i++)
	{
		int attnum = attnameAttNum(table, NameStr(key->inputs[i].name), false);

		if (attnum == InvalidAttrNumber ||
			TupleDescAttr(desc, attnum - 1)->atttypid != key->inputs[i].type)
			return false;
		map->attnums[i] = (AttrNumber) attnum;
	}
	return true;
}

/* Takes a key's inputs from a row. */
void
nc_key_read_slot(const NcKey *key, const NcInputMap *map, TupleTableSlot *row,
				 NcValues *inputs)
{
	for (int i = 0; i < key->ninputs; i++)
		inputs->values[i] =
			slot_getattr(row, map->attnums[i], &inputs->nulls[i]);
}

static ExprState *
compile_expression(Expr *expression)
{
	return ExecInitExpr(expression_planner(expression), NULL);
}

/*
 * Prepares a key's expressions for the executor.  That is done as the owner
 * even for a plain key, since it checks the right to call each function.
 */
static void
compile(NcKey *key)
{
	NcIdentity identity = nc_identity_assume(key->owner);
	MemoryContext caller;
	ExprContext *context;
	TupleDesc desc;

	if (key->compiled == NULL)
		key->compiled = AllocSetContextCreate(key->memory, "namecheck key",
											  ALLOCSET_SMALL_SIZES);
	MemoryContextReset(key->compiled);
	caller = MemoryContextSwitchTo(key->compiled);
	context = CreateStandaloneExprContext();
	desc = CreateTemplateTupleDesc(key->ninputs);

	for (int i = 0; i < key->ninputs; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL,
						   key->inputs[i].type, key->inputs[i].typmod, 0);
	TupleDescFinalize(desc);
	context->ecxt_scantuple = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);

	for (int i = 0; i < key->nparts; i++)
		key->parts[i].state = compile_expression(key->parts[i].expression);
	for (int i = 0; i < key->nconditions; i++)
		key->conditions[i].state =
			compile_expression(key->conditions[i].expression);

	nc_identity_restore(identity);
	MemoryContextSwitchTo(caller);
	key->context = context;
}

/* Puts the inputs where the compiled expressions will look for them. */
static void
store_inputs(NcKey *key, const NcValues *inputs, uint64 known)
{
	TupleTableSlot *slot = key->context->ecxt_scantuple;

	ExecClearTuple(slot);
	for (int i = 0; i < key->ninputs; i++)
	{
		slot->tts_isnull[i] =
			(known & nc_input_bit(i)) == 0 || inputs->nulls[i];
		slot->tts_values[i] = slot->tts_isnull[i] ? 0 : inputs->values[i];
	}
	ExecStoreVirtualTuple(slot);
}

uint64
nc_hash_loosely(NcName name)
{
	NcLooseBuffer buffer;
	NcName loose = nc_loose_in(name, &buffer).text;

	return nc_hash(loose.bytes, loose.length);
}

/* Reads lower-case hexadecimal digits.  Any other text gives some number. */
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
 * Has a bare key hashed by NC_HASH_LOOSELY or NC_HASH_GIVEN.  Equal values
 * still hash alike, so the filter still answers for the index.
 */
void
nc_key_set_method(NcKey *key, NcHashMethod method)
{
	Assert(key->form == NC_KEY_BARE);
	key->parts[0].method = method;
	key->form = NC_KEY_GENERAL;
	key->shortcut =
		method == NC_HASH_LOOSELY ? NC_SHORTCUT_LOOSE : NC_SHORTCUT_GIVEN;
	key->signature = hash_combine64(key->signature, key->shortcut) | 1;
}

/* Hashes a part of a string type.  A client can reproduce all of these. */
static uint64
hash_string(const NcKeyPart *part, NcName bytes)
{
	if (part->method == NC_HASH_LOOSELY)
		return nc_hash_loosely(bytes);
	if (part->method == NC_HASH_GIVEN)
		return nc_hash_given(bytes);
	if (part->is_citext)
		bytes = nc_name_of_string(
			str_tolower(bytes.bytes, bytes.length, DEFAULT_COLLATION_OID));
	return nc_hash(bytes.bytes, bytes.length);
}

/* Hashes one part's value, so that values that conflict hash alike. */
uint64
nc_hash_part(NcKeyPart *part, Datum value)
{
	uint64 hash;

	if (part->method != NC_HASH_FUNCTION || part->is_citext)
		return hash_string(part, nc_name_of_text(DatumGetTextPP(value)));

	/* The filter needs better mixing than a hash table does. */
	hash = DatumGetUInt64(FunctionCall2Coll(&part->hash, part->collation, value,
											UInt64GetDatum(0)));
	return nc_hash(&hash, sizeof(hash));
}

/* Hashes a key's value.  One bytewise part hashes as in the bloom type. */
static uint64
hash_parts(NcKey *key, const NcValues *parts)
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

/* nc_key_evaluate(), as whoever we are now. */
static bool
run(NcKey *key, const NcValues *inputs, uint64 known, NcValues *parts,
	uint64 *hash)
{
	if (key->context == NULL)
		compile(key);
	store_inputs(key, inputs, known);

	/* The conditions come first: they may be what makes the parts safe. */
	for (int i = 0; i < key->nconditions; i++)
	{
		NcKeyCondition *condition = &key->conditions[i];
		bool isnull;

		if ((condition->reads & ~known) == 0 &&
			(!DatumGetBool(
				 ExecEvalExpr(condition->state, key->context, &isnull)) ||
			 isnull))
			return false;
	}

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		parts->nulls[i] = true;
		if ((part->reads & ~known & nc_input_bit(NC_NAME_INPUT)) != 0)
			continue;
		parts->values[i] =
			ExecEvalExpr(part->state, key->context, &parts->nulls[i]);
		if (parts->nulls[i] && key->nulls_distinct &&
			(part->reads & nc_input_bit(NC_NAME_INPUT)) != 0)
			return false;
	}
	if (hash != NULL)
		*hash = hash_parts(key, parts);
	return true;
}

/*
 * The same, as the owner.  An error can leave a SQL function's state half run,
 * so after one the key is compiled anew.
 */
static bool
run_as_owner(NcKey *key, const NcValues *inputs, uint64 known, NcValues *parts,
			 uint64 *hash)
{
	volatile bool result = false;
	NcIdentity identity;

	if (key->running)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_RECURSION),
			 errmsg("a function of index %s checks names against that index",
					nc_relation_name(key->index)),
			 errhint(
				 "An index's functions must depend on their arguments alone.")));

	identity = nc_identity_assume(key->owner);
	nc_cache_pin();
	key->running = true;
	PG_TRY();
	{
		result = run(key, inputs, known, parts, hash);
	}
	PG_CATCH();
	{
		key->context = NULL;
		key->running = false;
		nc_cache_unpin();
		PG_RE_THROW();
	}
	PG_END_TRY();
	key->running = false;
	nc_cache_unpin();
	nc_identity_restore(identity);
	return result;
}

/*
 * Computes a key's parts, and its hash unless "hash" is NULL.  Returns false if
 * the index would let any number of such rows in: a condition fails, or the
 * name comes out null.
 *
 * "known" has a bit for each input that is given, which must include all that
 * the parts read.  A condition on any other input is taken to hold.  To compute
 * the scope alone, leave out the name; the parts that read it come out null.
 */
bool
nc_key_evaluate(NcKey *key, const NcValues *inputs, uint64 known,
				NcValues *parts, uint64 *hash)
{
	if (key->plain)
		return run(key, inputs, known, parts, hash);
	return run_as_owner(key, inputs, known, parts, hash);
}
