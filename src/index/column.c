/*
 * column.c
 *		The watched column's values, and the known columns of a new row.
 *
 * A domain counts as its base type here.  constraint.c applies its constraints.
 */
#include "postgres.h"

#include "catalog/pg_attribute.h"
#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/formatting.h"
#include "utils/pg_locale.h"

#include "index/index.h"

/* Looks up the column that a definition names. */
NcProblem
nc_column_resolve(const NcDefinition *definition, NcColumn *column)
{
	HeapTuple tuple = SearchSysCacheCopyAttName(definition->table,
												NameStr(definition->column));
	Form_pg_attribute attribute;
	Oid type;

	memset(column, 0, sizeof(NcColumn));
	if (!HeapTupleIsValid(tuple))
		return (NcProblem){NC_NO_COLUMN};

	attribute = (Form_pg_attribute) GETSTRUCT(tuple);
	column->typmod = attribute->atttypmod;
	type = getBaseTypeAndTypmod(attribute->atttypid, &column->typmod);
	if (TypeCategory(type) != TYPCATEGORY_STRING)
		return (NcProblem){NC_NOT_A_STRING,
						   .reason = format_type_be(attribute->atttypid)};
	if (attribute->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
		return (NcProblem){NC_VIRTUAL_COLUMN};

	column->attnum = attribute->attnum;
	column->base_type = type;
	column->collation = attribute->attcollation;
	column->fold = definition->fold;
	if (type == BPCHAROID)
		column->storage = NC_STORED_PADDED;
	else if (!IsBinaryCoercible(type, TEXTOID))
		column->storage = NC_STORED_OTHERWISE;

	column->max_bytes = type == NAMEOID ? NAMEDATALEN - 1 : NC_MAX_NAME_BYTES;
	column->max_characters = column->max_bytes;
	if ((type == VARCHAROID || type == BPCHAROID) && column->typmod >= VARHDRSZ)
		column->max_characters = column->typmod - VARHDRSZ;
	return (NcProblem){NC_NO_PROBLEM};
}

/* Converts a name's case as the application does before it stores the name. */
NcName
nc_column_fold(const NcColumn *column, NcName name)
{
	if (column->fold == NC_FOLD_NONE || name.length > NC_MAX_NAME_BYTES)
		return name;
	if (column->fold == NC_FOLD_LOWER)
		return nc_lower(name, DEFAULT_COLLATION_OID);
	return nc_name_of_string(
		str_toupper(name.bytes, name.length, DEFAULT_COLLATION_OID));
}

/*
 * Returns false if the name is too long for the column.  Otherwise it removes
 * the trailing spaces that do not count: for varchar(n) those beyond the limit,
 * as an INSERT does, and for char(n) all of them.
 */
bool
nc_column_fit(const NcColumn *column, NcName *name)
{
	int fitting;

	if (name->length > column->max_bytes)
		return false;
	if (column->storage == NC_STORED_PADDED)
		*name = nc_name_unpadded(*name);
	if (name->length <= column->max_characters)
		return true;

	fitting =
		pg_mbcharcliplen(name->bytes, name->length, column->max_characters);
	if (nc_name_unpadded(*name).length > fitting)
		return false;
	name->length = fitting;
	return true;
}

/* Makes the value that the application would store; false if too long. */
bool
nc_column_value(const NcColumn *column, NcName name, Datum *value)
{
	Oid input;
	Oid parameter;

	name = nc_column_fold(column, name);
	if (!nc_column_fit(column, &name))
		return false;

	if (column->storage == NC_STORED_AS_TEXT)
		*value =
			PointerGetDatum(cstring_to_text_with_len(name.bytes, name.length));
	else
	{
		getTypeInputInfo(column->base_type, &input, &parameter);
		*value = OidInputFunctionCall(input, pnstrdup(name.bytes, name.length),
									  parameter, column->typmod);
	}
	return true;
}

/* Returns the name that a row's value stands for. */
NcName
nc_column_name(const NcColumn *column, Datum value)
{
	Oid output;
	bool is_varlena;

	if (column->storage == NC_STORED_AS_TEXT)
		return nc_name_of_text(DatumGetTextPP(value));
	if (column->storage == NC_STORED_PADDED)
		return nc_name_unpadded(nc_name_of_text(DatumGetTextPP(value)));

	getTypeOutputInfo(column->base_type, &output, &is_varlena);
	return nc_name_of_string(OidOutputFunctionCall(output, value));
}

/* True if the C library can load the locale in one column of pg_collation. */
static bool
can_load(HeapTuple collation, AttrNumber column, int category)
{
	bool isnull;
	Datum locale = SysCacheGetAttr(COLLOID, collation, column, &isnull);

	return isnull || check_locale(category, TextDatumGetCString(locale), NULL);
}

/*
 * True if a collation's locale has been removed from the system.  Using such a
 * collation raises an error.  Callers avoid that, since their error would abort
 * the very DDL that gives the column another collation.
 */
bool
nc_locale_is_missing(Oid collation)
{
	HeapTuple row;

	if (collation == DEFAULT_COLLATION_OID)
		return false;

	row = SearchSysCacheCopy1(COLLOID, ObjectIdGetDatum(collation));
	return HeapTupleIsValid(row) &&
		   ((Form_pg_collation) GETSTRUCT(row))->collprovider ==
			   COLLPROVIDER_LIBC &&
		   !(can_load(row, Anum_pg_collation_collcollate, LC_COLLATE) &&
			 can_load(row, Anum_pg_collation_collctype, LC_CTYPE));
}

/* Returns a copy of a row with one more column, or with a new value for one. */
List *
nc_row_with(List *row, const char *name, Datum value, bool isnull)
{
	NcKnownColumn *column = palloc(sizeof(NcKnownColumn));

	*column = (NcKnownColumn){name, value, isnull};
	return lcons(column, list_copy(row));
}

/* Finds a column of a row by name.  Returns NULL if its value is not known. */
const NcKnownColumn *
nc_row_column(List *row, const char *name)
{
	ListCell *cell;

	foreach(cell, row)
	{
		const NcKnownColumn *column = lfirst(cell);

		if (strcmp(column->name, name) == 0)
			return column;
	}
	return NULL;
}

/*
 * Copies a row's known columns into a key's inputs.  Returns a bit for each
 * input that was set.
 */
uint64
nc_row_inputs(List *row, const NcKey *key, NcValues *inputs)
{
	uint64 known = 0;

	for (int i = 0; i < key->ninputs; i++)
	{
		const NcKnownColumn *column =
			nc_row_column(row, NameStr(key->inputs[i].name));

		if (column == NULL)
			continue;
		inputs->values[i] = column->value;
		inputs->nulls[i] = column->isnull;
		known |= nc_input_bit(i);
	}
	return known;
}
