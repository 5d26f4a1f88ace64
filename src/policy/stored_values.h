/*
 * stored_values.h
 *		Some columns of a row as a JSON object, which outlasts their types.
 */
#ifndef NC_STORED_VALUES_H
#define NC_STORED_VALUES_H

#include "executor/tuptable.h"
#include "utils/jsonb.h"

extern AttrNumber nc_slot_column(const TupleTableSlot *row, const char *name);
extern char *nc_column_as_text(TupleTableSlot *row, AttrNumber attnum);
extern Jsonb *nc_columns_as_json(TupleTableSlot *row, List *names);
extern bool nc_row_has_values(TupleTableSlot *row, Jsonb *values);
extern char *nc_json_member(Jsonb *values, const char *name);
extern bool nc_json_equal(Jsonb *a, Jsonb *b);
extern Jsonb *nc_json_rename(Jsonb *values, const char *old_name,
							 const char *new_name, bool keep_old);

#endif
