/*
 * evaluate.c
 *		From a row or a name to a key's value, and on to its hash.
 *
 * Whoever asks, a key's user-defined functions run as the table's owner.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog/cache.h"
#include "key/evaluate.h"
#include "catalog/identity.h"

/* Partitions have the parent's column names, but not its numbers. */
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

void
nc_key_read_slot(const NcKey *key, const NcInputMap *map, TupleTableSlot *row,
				 NcValues *inputs)
{
	for (int i = 0; i < key->ninputs; i++)
		inputs->values[i] =
			slot_getattr(row, map->attnums[i], &inputs->nulls[i]);
}

static ExprState *
compile_conjuncts(List *conjuncts)
{
	return ExecInitQual((List *) expression_planner((Expr *) conjuncts), NULL);
}

/* Planning runs functions, and compiling checks the right to. */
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
	context->ecxt_scantuple = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);

	for (int i = 0; i < key->nparts; i++)
		key->parts[i].state =
			ExecInitExpr(expression_planner(key->parts[i].expression), NULL);
	key->predicate_state = compile_conjuncts(key->predicate);
	key->asked_predicate_state = compile_conjuncts(key->asked_predicate);

	nc_identity_restore(identity);
	MemoryContextSwitchTo(caller);
	key->context = context;
}

static void
store_inputs(NcKey *key, NcSubject subject, const NcValues *inputs)
{
	TupleTableSlot *slot = key->context->ecxt_scantuple;
	int known = subject == NC_ROW ? key->ninputs : key->nasked;

	ExecClearTuple(slot);
	for (int i = 0; i < key->ninputs; i++)
	{
		slot->tts_isnull[i] = i >= known || inputs->nulls[i];
		slot->tts_values[i] = slot->tts_isnull[i] ? 0 : inputs->values[i];
	}
	ExecStoreVirtualTuple(slot);
}

static bool
run(NcKey *key, NcSubject subject, const NcValues *inputs, NcValues *parts)
{
	ExprState *predicate;
	bool isnull;

	if (key->context == NULL)
		compile(key);
	store_inputs(key, subject, inputs);
	predicate =
		subject == NC_ROW ? key->predicate_state : key->asked_predicate_state;

	/* The predicate comes first: it may be what makes the expression safe. */
	if (predicate != NULL &&
		!DatumGetBool(ExecEvalExpr(predicate, key->context, &isnull)))
		return false;

	for (int i = 0; i < key->nparts; i++)
	{
		parts->values[i] =
			ExecEvalExpr(key->parts[i].state, key->context, &parts->nulls[i]);
		if (parts->nulls[i] && key->parts[i].reads_name && key->nulls_distinct)
			return false;
	}
	return true;
}

/*
 * An error can leave a SQL function's state half run, so then we compile anew.
 * And the function may well make a check of its own, which refreshes the cache.
 */
static bool
run_user_code(NcKey *key, NcSubject subject, const NcValues *inputs,
			  NcValues *parts)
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
		result = run(key, subject, inputs, parts);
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
 * Computes the parts.  Returns false if the index would let any number of such
 * rows in: the predicate fails, or the name comes out null.  For a question we
 * take it that the columns nobody has told us about will meet the predicate.
 */
bool
nc_key_evaluate(NcKey *key, NcSubject subject, const NcValues *inputs,
				NcValues *parts)
{
	if (key->runs_user_code)
		return run_user_code(key, subject, inputs, parts);
	return run(key, subject, inputs, parts);
}

static uint64
hash_part(NcKeyPart *part, Datum value)
{
	uint64 hash;

	if (part->method == NC_HASH_BYTES)
	{
		NcName bytes = nc_name_of_text(DatumGetTextPP(value));

		return nc_hash(bytes.bytes, bytes.length);
	}

	/* The filter needs better mixing than a hash table does. */
	hash = DatumGetUInt64(FunctionCall2Coll(&part->hash, part->collation, value,
											UInt64GetDatum(0)));
	return nc_hash(&hash, sizeof(hash));
}

/* A key of one bytewise part hashes as the bloom type would hash it. */
uint64
nc_key_hash(NcKey *key, const NcValues *parts)
{
	uint64 hashes[INDEX_MAX_KEYS] = {0};

	for (int i = 0; i < key->nparts; i++)
	{
		if (!parts->nulls[i])
			hashes[i] = hash_part(&key->parts[i], parts->values[i]);
	}
	return key->nparts == 1 ? hashes[0] :
							  nc_hash(hashes, key->nparts * sizeof(uint64));
}

/* Null matches null. */
bool
nc_key_equal(NcKey *key, const NcValues *a, const NcValues *b)
{
	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		if (a->nulls[i] != b->nulls[i])
			return false;
		if (!a->nulls[i] &&
			!DatumGetBool(FunctionCall2Coll(&part->equals, part->collation,
											a->values[i], b->values[i])))
			return false;
	}
	return true;
}
