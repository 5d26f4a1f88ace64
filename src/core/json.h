/*
 * json.h
 *		Reading JSON text in place, and writing it.
 *
 * An NcJson is the slice of a text that spells one value, so reading allocates
 * nothing until a string is decoded.  A slice of length 0 stands for an absent
 * value, such as a missing member.
 */
#ifndef NC_CORE_JSON_H
#define NC_CORE_JSON_H

#include "core/text.h"

typedef NcName NcJson;

typedef enum NcJsonType
{
	NC_JSON_ABSENT,
	NC_JSON_NULL,
	NC_JSON_BOOLEAN,
	NC_JSON_NUMBER,
	NC_JSON_STRING,
	NC_JSON_ARRAY,
	NC_JSON_OBJECT
} NcJsonType;

/*
 * The state of iterating over an array or an object with nc_json_next().
 * Initialize it as {.rest = container}.
 */
typedef struct NcJsonLoop
{
	NcJson rest;
	NcJson key; /* absent in an array */
	NcJson value;
	int count; /* elements so far, including "value" */
} NcJsonLoop;

extern NcJson nc_json_parse(NcName text);
extern NcJsonType nc_json_type(NcJson value);
extern bool nc_json_next(NcJsonLoop *loop);
extern int nc_json_length(NcJson container);
extern NcJson nc_json_find(NcJson object, const char *key);
extern NcName nc_json_text(NcJson value);
extern bool nc_json_integer(NcJson value, int64_t *result);
extern char *nc_json_string(NcName text);
extern NcBuffer *nc_json_begin(const char *initial);
extern void nc_json_add(NcBuffer *json, const char *key, const char *value);
extern void nc_json_add_string(NcBuffer *json, const char *key,
							   const char *value);
extern void nc_json_add_int(NcBuffer *json, const char *key, int64_t value);
extern void nc_json_add_bool(NcBuffer *json, const char *key, bool value);

/* True unless the value is absent or null. */
static inline bool
nc_json_is_given(NcJson value)
{
	return nc_json_type(value) > NC_JSON_NULL;
}

static inline bool
nc_json_is_true(NcJson value)
{
	return value.length > 0 && value.bytes[0] == 't';
}

#endif
