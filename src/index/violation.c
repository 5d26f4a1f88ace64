/*
 * violation.c
 *		Would a constraint refuse a row?
 *
 * It can do that by being false, or by an error such as a failed cast.  Unless
 * it is plain, it runs in a read-only subtransaction.  Any other error is the
 * caller's, since the name cannot be called available without the constraint.
 */
#include "postgres.h"

#include "index/index.h"

/* The arguments and the result of evaluate(). */
typedef struct Evaluation
{
	NcKey *key;
	const NcValues *inputs;
	bool holds;
} Evaluation;

static void
evaluate(Evaluation *evaluation)
{
	NcValues no_parts;

	evaluation->holds = nc_key_evaluate(evaluation->key, evaluation->inputs,
										NC_ALL_INPUTS, &no_parts, NULL);
}

/* For nc_try().  The end of the subtransaction restores the flag. */
static void
evaluate_read_only(void *evaluation)
{
	XactReadOnly = true;
	evaluate(evaluation);
}

/* Is this error a constraint's way to say no? */
static bool
is_refusal(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_DATA_EXCEPTION ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		   category == ERRCODE_PLPGSQL_ERROR;
}

/*
 * Evaluates a plain constraint that is already compiled.  Its functions hold
 * nothing but memory when they object to a value, so we can go on from such an
 * error without a subtransaction, which would cost more than the whole check.
 */
static void
evaluate_plain(Evaluation *evaluation)
{
	MemoryContext memory = CurrentMemoryContext;

	PG_TRY();
	{
		evaluate(evaluation);
	}
	PG_CATCH();
	{
		if (!is_refusal(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		FlushErrorState();
	}
	PG_END_TRY();
}

/*
 * Returns the name of the constraint that refuses a row with these inputs, or
 * NULL.  That is this one, or that of a domain that it casts to.  The caller
 * has pinned the cache.
 */
const char *
nc_constraint_violated(NcConstraint *constraint, const NcValues *inputs)
{
	Evaluation evaluation = {constraint->key, inputs, false};
	const char *name = NameStr(constraint->name);
	ErrorData *error = NULL;

	/* A constraint that checks names itself is asking about the rest. */
	if (constraint->key->running)
		return NULL;

	if (nc_key_is_ready(constraint->key))
		evaluate_plain(&evaluation);
	else
		error = nc_try(evaluate_read_only, &evaluation);
	if (error == NULL)
		return evaluation.holds ? NULL : name;
	if (error->sqlerrcode == ERRCODE_READ_ONLY_SQL_TRANSACTION)
		error->hint = psprintf(
			"A check of a name must not write. Move the write from constraint \"%s\" of table %s to a trigger.",
			name, nc_relation_name(constraint->key->table));
	if (!is_refusal(error->sqlerrcode))
		ReThrowError(error);
	return error->datatype_name != NULL && error->constraint_name != NULL ?
			   error->constraint_name :
			   name;
}
