/*
 * rules.c
 *		A namespace's rules, as a row of their table.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/* The columns of namecheck_rule. */
enum
{
	RULE_NAMESPACE,
	RULE_MIN_LENGTH,
	RULE_MAX_LENGTH,
	RULE_ALPHABET,
	RULE_SEPARATORS,
	RULE_COLUMNS
};

/* Compiles a row of namecheck_rule, or raises an error. */
NcRules *
nc_rules_from_row(HeapTuple row, TupleDesc desc)
{
	Datum values[RULE_COLUMNS];
	bool nulls[RULE_COLUMNS];

	for (int i = 0; i < RULE_COLUMNS; i++)
	{
		values[i] = heap_getattr(row, i + 1, desc, &nulls[i]);
		if (nulls[i])
			ereport(ERROR, (errcode(ERRCODE_NOT_NULL_VIOLATION),
							errmsg("a rule must not have a null column"),
							errhint("Use namecheck_set_rules().")));
	}
	return nc_rules_compile(
		DatumGetInt32(values[RULE_MIN_LENGTH]),
		DatumGetInt32(values[RULE_MAX_LENGTH]),
		nc_name_of_text(DatumGetTextPP(values[RULE_ALPHABET])),
		nc_name_of_text(DatumGetTextPP(values[RULE_SEPARATORS])));
}
