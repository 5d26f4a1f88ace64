/*
 * row_values.c
 *		Reading a row's columns by name, and storing them as a JSON object.
 *
 * A hold stores its scope and its row's primary key as JSON, which stays
 * readable after a column changes its type.  We do not use to_jsonb(), because
 * it can call a user's cast function.
 */
#include "postgres.h"

#include "utils/datum.h"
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

/* True if an UPDATE has changed a column. False if "attnum" is invalid. */
bool
nc_column_changed(const TriggerData *event, AttrNumber attnum)
{
	Form_pg_attribute column;
	bool was_null;
	bool is_null;
	Datum old;
	Datum new;

	if (!AttributeNumberIsValid(attnum))
		return false;
	column = TupleDescAttr(RelationGetDescr(event->tg_relation), attnum - 1);
	old = slot_getattr(event->tg_trigslot, attnum, &was_null);
	new = slot_getattr(event->tg_newslot, attnum, &is_null);
	return was_null || is_null ?
			   was_null != is_null :
			   !datum_image_eq(old, new, column->attbyval, column->attlen);
}

static Oid
base_type(const TupleTableSlot *row, AttrNumber attnum)
{
	return getBaseType(
		TupleDescAttr(row->tts_tupleDescriptor, attnum - 1)->atttypid);
}

/* Returns a column as text, regardless of DateStyle, or NULL if it is null. */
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

/* Makes a JSON object of the named columns, skipping any that the row lacks. */
Jsonb *
nc_columns_as_json(TupleTableSlot *row, List *names)
{
	NcBuffer *object = nc_json_begin("{}");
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
	return DatumGetJsonbP(nc_jsonb_datum(object->bytes));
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

/*
 * Compares a row with an object made by nc_columns_as_json().  Returns -1 if a
 * column has another value, and otherwise the number of columns compared.  A
 * member for which the row has no column is skipped.
 */
int
nc_count_equal_columns(TupleTableSlot *row, Jsonb *values)
{
	JsonbIterator *iterator = JsonbIteratorInit(&values->root);
	JsonbValue item;
	int count = 0;

	JsonbIteratorNext(&iterator, &item, true);
	while (JsonbIteratorNext(&iterator, &item, true) == WJB_KEY)
	{
		AttrNumber attnum = nc_slot_column(row, value_as_text(&item));
		const char *stored;
		const char *present;

		JsonbIteratorNext(&iterator, &item, true);
		if (!AttributeNumberIsValid(attnum))
			continue;
		stored = value_as_text(&item);
		present = nc_column_as_text(row, attnum);
		if (stored == NULL || present == NULL ? stored != present :
												strcmp(stored, present) != 0)
			return -1;
		count++;
	}
	return count;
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
 * Renames a member of an object, or removes the member if "new_name" is NULL.
 * With "keep_old", the value is kept under both names.  If "values" is NULL or
 * has no such member, returns "values" itself.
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
	NcBuffer *member;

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
		DirectFunctionCall2(jsonb_concat, rest, nc_jsonb_datum(member->bytes)));
}
