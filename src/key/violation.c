/*
 * violation.c
 *		Would a constraint refuse a row?
 *
 * It can do that by being false, or by an error such as a failed cast.  Unless
 * it is plain, it runs as the table's owner, in a read-only subtransaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/syscache.h"

#include "catalog/subtransaction.h"
#include "key/violation.h"

/* The arguments and the result of evaluate(). */
typedef struct Evaluation
{
	NcKey *key;
	const NcValues *inputs;
	bool holds;
} Evaluation;

/* Counts the changes to functions and types, from the first time we care. */
static uint64 code_changes;

static void
code_changed(Datum arg, int cache, uint32 hash)
{
	code_changes++;
}

/*
 * Has a constraint compiled anew if any function or type has changed.  Compiled
 * code takes in the bodies of SQL functions, the results of immutable ones and
 * the constraints of domains, at depths that the expression does not show.
 */
static void
forget_old_code(NcConstraint *constraint)
{
	if (code_changes == 0)
	{
		CacheRegisterSyscacheCallback(PROCOID, code_changed, 0);
		CacheRegisterSyscacheCallback(TYPEOID, code_changed, 0);
		code_changes++;
	}
	if (constraint->compiled_at != code_changes)
		constraint->key->context = NULL;
	constraint->compiled_at = code_changes;
}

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
 * Could this error come from the way that we run a constraint, and not meet a
 * write?  A write has its own role and settings, and is not read-only.
 */
static bool
is_our_doing(int sqlstate)
{
	return ERRCODE_TO_CATEGORY(sqlstate) ==
			   ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION ||
		   sqlstate == ERRCODE_READ_ONLY_SQL_TRANSACTION;
}

/*
 * Evaluates a plain constraint that is already compiled.  Its functions hold
 * nothing but memory when they object to a value, so we can go on from such an
 * error without a subtransaction, which would cost more than the whole check.
 * Returns false after an error that calls for a warning, such as that a setting
 * is missing.
 */
static bool
evaluate_plain(Evaluation *evaluation)
{
	MemoryContext memory = CurrentMemoryContext;
	volatile bool decided = true;

	PG_TRY();
	{
		evaluate(evaluation);
	}
	PG_CATCH();
	{
		decided = is_refusal(geterrcode());
		if (!decided && !is_our_doing(geterrcode()))
			PG_RE_THROW();
		MemoryContextSwitchTo(memory);
		FlushErrorState();
	}
	PG_END_TRY();
	return decided;
}

static void
warn_once(NcConstraint *constraint, const ErrorData *error)
{
	if (constraint->has_warned)
		return;
	constraint->has_warned = true;
	ereport(
		WARNING,
		(errcode(error->sqlerrcode),
		 errmsg("could not apply constraint \"%s\" of table %s to a name: %s",
				NameStr(constraint->name),
				nc_relation_name(constraint->key->table), error->message),
		 errdetail("A name that it would refuse may be called available."),
		 errhint(
			 "Its functions run as the table's owner, may not write, and must qualify the names that they use or set their own search_path.")));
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
	ErrorData *error;

	if (constraint->key->plain && constraint->key->context != NULL &&
		evaluate_plain(&evaluation))
		return evaluation.holds ? NULL : name;

	/* A constraint that checks names itself is asking about the rest. */
	if (constraint->key->running)
		return NULL;

	if (!constraint->key->plain)
		forget_old_code(constraint);
	error = nc_try(evaluate_read_only, &evaluation);
	if (error == NULL)
		return evaluation.holds ? NULL : name;
	if (is_refusal(error->sqlerrcode))
		return error->datatype_name != NULL && error->constraint_name != NULL ?
				   error->constraint_name :
				   name;
	if (!is_our_doing(error->sqlerrcode))
		ReThrowError(error);
	warn_once(constraint, error);
	return NULL;
}
