/*
 * rules.c
 *		A namespace's rules: reading and writing its row of namecheck_rule.
 */
#include "postgres.h"

#include "namespace/namespace.h"

#define SET_RULES                                                              \
	"INSERT INTO %1$s VALUES ($1, $2, $3, $4, $5)"                             \
	" ON CONFLICT (namespace) DO UPDATE"                                       \
	" SET (min_length, max_length, alphabet, separators) = ($2, $3, $4, $5)"

#define DROP_RULES "DELETE FROM %1$s WHERE namespace = $1"

PG_FUNCTION_INFO_V1(namecheck_set_rules);
PG_FUNCTION_INFO_V1(namecheck_drop_rules);

/*
 * Compiles a tuple of namecheck_rule, or raises an error if it is invalid.
 * After the namespace, the columns are in the order of the rules' settings.
 */
NcRules *
nc_rules_from_row(Relation table, HeapTuple row)
{
	Datum values[NC_RULE_SETTINGS];

	for (int i = 0; i < NC_RULE_SETTINGS; i++)
	{
		bool isnull;

		values[i] = heap_getattr(row, NC_FIRST_RULE_COLUMN + i,
								 RelationGetDescr(table), &isnull);
		if (isnull)
			ereport(ERROR, (errcode(ERRCODE_NOT_NULL_VIOLATION),
							errmsg("a rule must not have a null column"),
							errhint("Use namecheck_set_rules().")));
	}
	return nc_rules_compile(
		DatumGetInt32(values[NC_MIN_LENGTH]),
		DatumGetInt32(values[NC_MAX_LENGTH]),
		nc_name_of_text(DatumGetTextPP(values[NC_ALPHABET])),
		nc_name_of_text(DatumGetTextPP(values[NC_SEPARATORS])));
}

/* Reads and compiles a namespace's rules.  Returns NULL if it has none. */
NcRules *
nc_rules_load(Oid table, const char *ns)
{
	NcTableScan scan = nc_table_scan_begin(table, "pkey", NULL, ns, NULL);
	NcRules *rules = nc_table_scan_next(&scan) ?
						 nc_rules_from_row(scan.table, scan.row) :
						 NULL;

	nc_table_scan_end(&scan);
	return rules;
}

/*
 * Validates and stores a namespace's rules.  Call nc_begin_configuring() first.
 */
void
nc_rules_set(const NameData *ns, int min_length, int max_length,
			 const text *alphabet, const text *separators)
{
	NcParameter rule[] = {{Int32GetDatum(min_length), INT4OID},
						  {Int32GetDatum(max_length), INT4OID},
						  {PointerGetDatum(alphabet), TEXTOID},
						  {PointerGetDatum(separators), TEXTOID}};

	nc_rules_compile(min_length, max_length, nc_name_of_text(alphabet),
					 nc_name_of_text(separators));
	nc_settings_write(NC_RULES, ns, SET_RULES, rule, lengthof(rule));
}

/* Deletes a namespace's rules.  Call nc_begin_configuring() first. */
void
nc_rules_drop(const NameData *ns)
{
	nc_settings_write(NC_RULES, ns, DROP_RULES, NULL, 0);
}

Datum
namecheck_set_rules(PG_FUNCTION_ARGS)
{
	NameData name;

	nc_require_arguments(fcinfo, 0, 4,
						 "the arguments of namecheck_set_rules()");
	PreventCommandIfReadOnly("namecheck_set_rules()");
	name = nc_begin_configuring(PG_GETARG_TEXT_PP(0))->name;
	nc_rules_set(&name, PG_GETARG_INT32(1), PG_GETARG_INT32(2),
				 PG_GETARG_TEXT_PP(3), PG_GETARG_TEXT_PP(4));
	nc_warn_if_unwatched(nc_namespace_latest(&name));
	PG_RETURN_VOID();
}

Datum
namecheck_drop_rules(PG_FUNCTION_ARGS)
{
	NameData name;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	PreventCommandIfReadOnly("namecheck_drop_rules()");
	name = nc_begin_configuring(PG_GETARG_TEXT_PP(0))->name;
	nc_rules_drop(&name);
	nc_warn_if_unwatched(nc_namespace_latest(&name));
	PG_RETURN_VOID();
}
