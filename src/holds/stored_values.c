/*
 * stored_values.c
 *		Some columns of a row as a JSON object, which outlasts their types.
 *
 * This is how namecheck_hold stores a scope and a primary key.  Unlike
 * to_jsonb(), it calls no cast, which could be a user's function.
 */
#include "postgres.h"

#include "utils/json.h"

#include "holds/holds.h"

/* Finds a column by name.  Returns InvalidAttrNumber if there is none. */
AttrNumber
nc_slot_column(const TupleTableSlot *row, const char *name)
{
	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(row->tts_tupleDescriptor, i);

		if (!column->attisdropped && namestrcmp(&column->attname, name) == 0)
			return column->attnum;
	}
	return InvalidAttrNumber;
}

static Oid
base_type(const TupleTableSlot *row, AttrNumber attnum)
{
	return getBaseType(
		TupleDescAttr(row->tts_tupleDescriptor, attnum - 1)->atttypid);
}

/* Prints a value whatever the session's DateStyle.  A null gives NULL. */
char *
nc_column_as_text(TupleTableSlot *row, AttrNumber attnum)
{
	Oid type = base_type(row, attnum);
	bool isnull;
	Datum value = slot_getattr(row, attnum, &isnull);
	int utc = 0;
	Oid output;
	bool is_varlena;

	if (isnull)
		return NULL;
	if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		return JsonEncodeDateTime(NULL, value, type, &utc);
	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

/* Makes an object of the columns with these names, if the row has them. */
Jsonb *
nc_columns_as_json(TupleTableSlot *row, List *names)
{
	StringInfo object = nc_json_begin("{}");
	ListCell *cell;

	foreach(cell, names)
	{
		AttrNumber attnum = nc_slot_column(row, lfirst(cell));
		const char *text;
		Oid type;

		if (!AttributeNumberIsValid(attnum))
			continue;
		text = nc_column_as_text(row, attnum);
		type = base_type(row, attnum);
		if (type == INT2OID || type == INT4OID || type == INT8OID ||
			type == JSONBOID)
			nc_json_add(object, lfirst(cell), text);
		else
			nc_json_add_string(object, lfirst(cell), text);
	}
	return DatumGetJsonbP(nc_jsonb_datum(object->data));
}

static char *
value_as_text(JsonbValue *value)
{
	if (value->type == jbvNull)
		return NULL;
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);
}

/* True if a row has each of an object's columns, and they print alike. */
bool
nc_row_has_values(TupleTableSlot *row, Jsonb *values)
{
	JsonbIterator *iterator = JsonbIteratorInit(&values->root);
	JsonbValue item;

	if (JsonbIteratorNext(&iterator, &item, true) != WJB_BEGIN_OBJECT)
		return false;
	while (JsonbIteratorNext(&iterator, &item, true) == WJB_KEY)
	{
		AttrNumber attnum = nc_slot_column(row, value_as_text(&item));
		const char *stored;
		const char *present;

		JsonbIteratorNext(&iterator, &item, true);
		if (!AttributeNumberIsValid(attnum))
			return false;
		stored = value_as_text(&item);
		present = nc_column_as_text(row, attnum);
		if (stored == NULL || present == NULL ? stored != present :
												strcmp(stored, present) != 0)
			return false;
	}
	return JB_ROOT_COUNT(values) > 0;
}

/* Returns an object's member as text, or NULL if it is null or absent. */
char *
nc_json_member(Jsonb *values, const char *name)
{
	JsonbValue *value = getKeyJsonValueFromContainer(&values->root, name,
													 (int) strlen(name), NULL);

	return value != NULL ? value_as_text(value) : NULL;
}

/* Compares two objects, either of which may be NULL. */
bool
nc_json_equal(Jsonb *a, Jsonb *b)
{
	return a == NULL || b == NULL ?
			   a == b :
			   compareJsonbContainers(&a->root, &b->root) == 0;
}

/*
 * Renames a member, or with no new name removes it.  Returns its argument,
 * which may be NULL, if there is no such member.
 */
Jsonb *
nc_json_rename(Jsonb *values, const char *old_name, const char *new_name,
			   bool keep_old)
{
	JsonbValue *value =
		values == NULL ?
			NULL :
			getKeyJsonValueFromContainer(&values->root, old_name,
										 (int) strlen(old_name), NULL);
	Datum rest = PointerGetDatum(values);
	StringInfo member;

	if (value == NULL)
		return values;

	member = nc_json_begin("{}");
	if (new_name != NULL)
		nc_json_add(member, new_name,
					JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0));
	if (!keep_old)
		rest = DirectFunctionCall2(jsonb_delete, rest,
								   CStringGetTextDatum(old_name));
	return DatumGetJsonbP(
		DirectFunctionCall2(jsonb_concat, rest, nc_jsonb_datum(member->data)));
}
