/*
 * evaluate.c
 *		Evaluating a key's expressions, for a row or for a name.
 *
 * A key counts as its table's code, so catalog/identity.c chooses the role that
 * compiles and runs it.  For a plain key we switch to that role just to compile
 * it, and then run it as the caller.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"

#include "index/index.h"

/*
 * Counts invalidations of functions, operators and types.  It is 0 until the
 * first key that is not plain registers the callbacks.
 */
static uint64 code_changes;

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

static void
count_code_change(Datum arg, int cache, uint32 hash)
{
	code_changes++;
}

/*
 * Returns a number that changes whenever a key must be compiled again.
 *
 * Planning inlines SQL functions, folds immutable calls and expands domains'
 * constraints, so a compiled key can depend on objects that its stored
 * expression does not mention.  So once the backend has a key that is not
 * plain, a change to any function, operator or type changes the number.
 */
static uint64
catalog_version(const NcKey *key)
{
	if (!key->plain && code_changes == 0)
	{
		CacheRegisterSyscacheCallback(PROCOID, count_code_change, 0);
		CacheRegisterSyscacheCallback(OPEROID, count_code_change, 0);
		CacheRegisterSyscacheCallback(TYPEOID, count_code_change, 0);
		code_changes++;
	}
	return nc_cache_version + code_changes;
}

/*
 * True if the key need not be compiled again.  The role and search_path must be
 * unchanged, because compiling checks EXECUTE rights and resolves the names in
 * inlined SQL functions.
 */
static bool
is_compiled(const NcKey *key, const NcKeyStates *states)
{
	return states->context != NULL && states->role == GetUserId() &&
		   states->version == catalog_version(key) &&
		   strcmp(states->search_path, namespace_search_path) == 0;
}

/*
 * Plans and compiles one expression.  Planning can bring in functions that the
 * stored expression lacks, so the allow-list is applied again.
 */
static ExprState *
compile_expression(NcKeyStates *states, Expr *expression)
{
	Expr *planned = expression_planner(expression);

	states->plain = states->plain && nc_expression_is_plain((Node *) planned);
	return ExecInitExpr(planned, NULL);
}

/* Prepares a key's expressions for the executor. */
static void
compile(NcKey *key, NcKeyStates *states)
{
	MemoryContext caller;
	ExprContext *context;
	TupleDesc desc;

	/*
	 * A caller may still hold a Datum that points to a Const in the old states.
	 */
	if (states->context != NULL)
		nc_cache_free_later(states->memory);
	else if (states->memory != NULL)
		MemoryContextDelete(states->memory);
	*states = (NcKeyStates){.role = GetUserId(),
							.version = catalog_version(key),
							.plain = key->plain};
	key->ready_for = InvalidOid;

	states->memory = AllocSetContextCreate(key->memory, "namecheck key",
										   ALLOCSET_SMALL_SIZES);
	caller = MemoryContextSwitchTo(states->memory);
	states->search_path = pstrdup(namespace_search_path);
	states->parts = palloc(key->nparts * sizeof(ExprState *));
	states->conditions = palloc(key->nconditions * sizeof(ExprState *));
	context = CreateStandaloneExprContext();
	desc = CreateTemplateTupleDesc(key->ninputs);

	for (int i = 0; i < key->ninputs; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL,
						   key->inputs[i].type, key->inputs[i].typmod, 0);
	TupleDescFinalize(desc);
	context->ecxt_scantuple = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);

	for (int i = 0; i < key->nparts; i++)
		states->parts[i] = compile_expression(states, key->parts[i].expression);
	for (int i = 0; i < key->nconditions; i++)
		states->conditions[i] =
			compile_expression(states, key->conditions[i].expression);

	MemoryContextSwitchTo(caller);
	states->context = context;
}

/* Stores the inputs in the scan slot.  An unknown input becomes a null. */
static void
store_inputs(NcKey *key, TupleTableSlot *slot, const NcValues *inputs,
			 uint64 known)
{
	ExecClearTuple(slot);
	for (int i = 0; i < key->ninputs; i++)
	{
		slot->tts_isnull[i] =
			(known & nc_input_bit(i)) == 0 || inputs->nulls[i];
		slot->tts_values[i] = slot->tts_isnull[i] ? 0 : inputs->values[i];
	}
	ExecStoreVirtualTuple(slot);
}

/*
 * Records the condition or part that leaves a row with no key.  Returns false.
 */
static bool
exclude_row(NcKey *key, Expr *expression, uint64 reads)
{
	key->excluded_by = expression;
	key->excluded_reads = reads;
	return false;
}

/*
 * Computes lower() of the name with lower.c.  Returns false if the executor is
 * needed.
 */
static bool
lower_by_table(const NcKey *key, const NcValues *inputs, Datum *value)
{
	NcKeyBuffer buffer;
	NcName name;

	if (inputs->nulls[NC_NAME_INPUT])
		return false;
	name = nc_name_of_text(DatumGetTextPP(inputs->values[NC_NAME_INPUT]));
	if (!nc_lower_by_table(key->lowering, &name, &buffer))
		return false;
	*value = PointerGetDatum(cstring_to_text_with_len(name.bytes, name.length));
	return true;
}

/* Evaluates a compiled key as the current user. */
static bool
run(NcKey *key, const NcKeyStates *states, const NcValues *inputs, uint64 known,
	NcValues *parts, uint64 *hash)
{
	store_inputs(key, states->context->ecxt_scantuple, inputs, known);

	/* Conditions come first, as a part may fail on a row that they exclude. */
	for (int i = 0; i < key->nconditions; i++)
	{
		NcKeyCondition *condition = &key->conditions[i];
		bool isnull;

		if ((condition->reads & ~known) == 0 &&
			(!DatumGetBool(ExecEvalExpr(states->conditions[i], states->context,
										&isnull)) ||
			 isnull))
			return exclude_row(key, condition->expression, condition->reads);
	}

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		parts->nulls[i] = true;
		if ((part->reads & ~known) != 0)
			continue;
		if (part->lowers_name && lower_by_table(key, inputs, &parts->values[i]))
			parts->nulls[i] = false;
		else
			parts->values[i] = ExecEvalExpr(states->parts[i], states->context,
											&parts->nulls[i]);
		if (parts->nulls[i] && key->nulls_distinct &&
			(part->reads & nc_input_bit(NC_NAME_INPUT)) != 0)
			return exclude_row(key, part->expression, part->reads);
	}
	if (hash != NULL)
		*hash = nc_hash_parts(key, parts);
	return true;
}

/*
 * The slow path of nc_key_evaluate(): switches to the role for the table's
 * code, and compiles the key if necessary.  An error can leave a SQL function's
 * executor state half run, so after an error the key is compiled again.
 */
static pg_noinline bool
run_guarded(NcKey *key, const NcValues *inputs, uint64 known, NcValues *parts,
			uint64 *hash)
{
	NcKeyStates *states = key->in_secret ? &key->secret_states : &key->states;
	volatile bool has_key = false;

	if (key->running)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_RECURSION),
			 errmsg("a function of index %s checks names against that index",
					nc_relation_name(key->index)),
			 errhint(
				 "An index's functions must depend on their arguments alone.")));

	nc_cache_pin();
	key->running = true;
	PG_TRY();
	{
		NcIdentity caller = nc_enter_table_code(key->owner);

		if (!is_compiled(key, states))
			compile(key, states);
		if (!states->plain)
			has_key = run(key, states, inputs, known, parts, hash);
		nc_leave(caller);
	}
	PG_CATCH();
	{
		states->context = NULL;
		key->ready_for = InvalidOid;
		key->running = false;
		nc_cache_unpin();
		PG_RE_THROW();
	}
	PG_END_TRY();
	key->running = false;
	nc_cache_unpin();
	if (!states->plain)
		return has_key;

	key->ready_for = GetUserId();
	key->ready_at = nc_cache_version;
	return run(key, states, inputs, known, parts, hash);
}

/*
 * Computes a key's parts, and its hash unless "hash" is NULL.  Returns false if
 * the row has no key that could conflict: the index's predicate excludes the
 * row, or a part that reads the name is null.
 *
 * "known" has a bit for each input that is given.  A condition that reads any
 * other input is assumed to hold, and a part that reads one is null.
 */
bool
nc_key_evaluate(NcKey *key, const NcValues *inputs, uint64 known,
				NcValues *parts, uint64 *hash)
{
	if (likely(nc_key_is_ready(key)))
		return run(key, &key->states, inputs, known, parts, hash);
	return run_guarded(key, inputs, known, parts, hash);
}

/*
 * Like nc_key_evaluate(), but computes only the hash, for a filter.
 *
 * A user's function runs with the caller's search_path, so that it gives the
 * value that the caller's INSERT would put in the index.  A build's fixed
 * search_path may give another value, which is why a build looks up each key
 * that it computes in the index.
 */
bool
nc_key_hash(NcKey *key, const NcValues *inputs, uint64 known, uint64 *hash)
{
	NcValues parts;

	return nc_key_evaluate(key, inputs, known, &parts, hash);
}

/* An NcCallback that takes an NcEvaluation. */
void
nc_run_evaluation(void *evaluation)
{
	NcEvaluation *call = evaluation;
	NcValues unwanted;

	call->has_key = nc_key_evaluate(
		call->key, call->inputs, call->known,
		call->parts != NULL ? call->parts : &unwanted, call->hash);
}

/*
 * Like nc_key_evaluate(), for an index that the new row might not go into, such
 * as a partial one.  If the key raises an error that rejects the name, no row
 * in that index can have the name, so we return false.
 */
bool
nc_key_evaluate_if_accepted(NcKey *key, const NcValues *inputs, uint64 known,
							NcValues *parts)
{
	NcEvaluation call = {key, inputs, known, parts};

	return nc_key_accepts(key, nc_run_evaluation, &call) && call.has_key;
}

/*
 * Runs a callback that evaluates a key.  Returns false in place of an error, as
 * when the caller lacks EXECUTE or the key rejects the value.
 *
 * In a parallel query we cannot start a subtransaction to catch an error.  So
 * there we return false, without running the callback, unless the key is
 * parallel safe and the role has EXECUTE on its functions.
 */
bool
nc_key_try(NcKey *key, NcCallback callback, void *arg)
{
	if (!IsInParallelMode() && (key->can_fail || !nc_key_is_ready(key)))
		return nc_try(callback, arg) == NULL;
	if (IsInParallelMode() &&
		!(key->parallel_safe &&
		  (nc_key_is_ready(key) ||
		   nc_expression_is_executable((Node *) key->expressions,
									   nc_role_for_table_code(key->owner)))))
		return false;
	callback(arg);
	return true;
}
