/*
 * json.c
 *		Reading JSON text in place, and writing it.
 *
 * nc_json_parse() accepts the same texts as jsonb, up to a nesting limit.  The
 * other reading functions take only values that it has validated.
 *
 * Each skip_* function takes one token or value off the front of "rest", and
 * returns false if that is malformed.
 */
#include "core/json.h"

#define MAX_DEPTH 64

/* The letters that may follow a backslash, and what each stands for. */
static const char escapes[] = "\"\\bfnrt/";
static const char escaped[] = "\"\\\b\f\n\r\t/";

static bool skip_value(NcName *rest, int depth);

/* Takes the first byte off "rest" if it is among the bytes of "any_of". */
static inline bool
take(NcName *rest, const char *any_of)
{
	for (; rest->length > 0 && *any_of != '\0'; any_of++)
	{
		if (rest->bytes[0] == *any_of)
		{
			*rest = nc_name_after(*rest, 1);
			return true;
		}
	}
	return false;
}

static void
skip_space(NcName *rest)
{
	while (take(rest, " \t\r\n"))
		;
}

static bool
skip_digits(NcName *rest)
{
	int before = rest->length;

	while (rest->length > 0 && nc_code_between(rest->bytes[0], '0', '9'))
		*rest = nc_name_after(*rest, 1);
	return rest->length < before;
}

static bool
skip_number(NcName *rest)
{
	take(rest, "-");
	if (!(take(rest, "0") || skip_digits(rest)) ||
		(take(rest, ".") && !skip_digits(rest)))
		return false;
	if (!take(rest, "eE"))
		return true;
	take(rest, "+-");
	return skip_digits(rest);
}

static bool
skip_word(NcName *rest, const char *word)
{
	NcName wanted = nc_name_of_string(word);

	if (rest->length < wanted.length ||
		memcmp(rest->bytes, word, wanted.length) != 0)
		return false;
	*rest = nc_name_after(*rest, wanted.length);
	return true;
}

/*
 * Takes "u" and four hexadecimal digits off "rest", and returns their value.
 * Returns 0 if they are not there.
 */
static NcCode
take_utf16(NcName *rest)
{
	NcCode unit = 0;

	if (!take(rest, "u") || rest->length < 4)
		return 0;
	for (int i = 0; i < 4; i++)
	{
		if (nc_hex_value(rest->bytes[i]) < 0)
			return 0;
		unit = unit << 4 | nc_hex_value(rest->bytes[i]);
	}
	*rest = nc_name_after(*rest, 4);
	return unit;
}

/*
 * Takes the part of an escape that follows the backslash, and returns the code
 * point.  Returns 0 if the escape is invalid.
 */
static NcCode
take_escape(NcName *rest)
{
	NcCode high;
	NcCode low;

	if (take(rest, escapes))
		return escaped[strchr(escapes, rest->bytes[-1]) - escapes];
	high = take_utf16(rest);
	if (!nc_code_between(high, 0xD800, 0xDBFF))
		return nc_is_scalar_value(high) ? high : 0;
	low = take(rest, "\\") ? take_utf16(rest) : 0;
	return nc_code_between(low, 0xDC00, 0xDFFF) ?
			   0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF)) :
			   0;
}

static bool
skip_string(NcName *rest)
{
	if (!take(rest, "\""))
		return false;
	while (rest->length > 0)
	{
		unsigned char byte = rest->bytes[0];

		*rest = nc_name_after(*rest, 1);
		if (byte == '"')
			return true;
		if (byte < ' ' || (byte == '\\' && take_escape(rest) == 0))
			break;
	}
	return false;
}

static bool
skip_container(NcName *rest, int depth)
{
	bool is_object = rest->bytes[0] == '{';
	const char *end = is_object ? "}" : "]";
	int count = 0;

	*rest = nc_name_after(*rest, 1);
	skip_space(rest);
	if (take(rest, end))
		return true;
	do
	{
		nc_allow_cancel(count++);
		skip_space(rest);
		if (is_object && !skip_string(rest))
			return false;
		skip_space(rest);
		if (is_object && !take(rest, ":"))
			return false;
		skip_space(rest);
		if (!skip_value(rest, depth + 1))
			return false;
		skip_space(rest);
	} while (take(rest, ","));
	return take(rest, end);
}

static bool
skip_value(NcName *rest, int depth)
{
	switch (nc_json_type(*rest))
	{
		case NC_JSON_NULL:
			return skip_word(rest, "null");
		case NC_JSON_BOOLEAN:
			return skip_word(rest, "true") || skip_word(rest, "false");
		case NC_JSON_STRING:
			return skip_string(rest);
		case NC_JSON_ARRAY:
		case NC_JSON_OBJECT:
			return depth < MAX_DEPTH && skip_container(rest, depth);
		default:
			return skip_number(rest);
	}
}

/*
 * Takes a value and the white space around it off "rest".  The result is absent
 * if the value is malformed.
 */
static NcJson
take_value(NcName *rest)
{
	NcJson value;

	skip_space(rest);
	value = *rest;
	value.length = skip_value(rest, 0) ? (int) (rest->bytes - value.bytes) : 0;
	skip_space(rest);
	return value;
}

/*
 * Validates a text, and returns its value.  The result is absent unless the
 * whole text is valid JSON.
 */
NcJson
nc_json_parse(NcName text)
{
	NcJson value = take_value(&text);

	return text.length == 0 ? value : (NcJson){"", 0};
}

NcJsonType
nc_json_type(NcJson value)
{
	if (value.length == 0)
		return NC_JSON_ABSENT;
	switch (value.bytes[0])
	{
		case 'n':
			return NC_JSON_NULL;
		case 't':
		case 'f':
			return NC_JSON_BOOLEAN;
		case '"':
			return NC_JSON_STRING;
		case '[':
			return NC_JSON_ARRAY;
		case '{':
			return NC_JSON_OBJECT;
		default:
			return NC_JSON_NUMBER;
	}
}

/* Advances to the next element or member.  Returns false if there is none. */
bool
nc_json_next(NcJsonLoop *loop)
{
	if (!take(&loop->rest, loop->count == 0 ? "[{" : ","))
		return false;
	loop->value = take_value(&loop->rest);
	if (take(&loop->rest, ":"))
	{
		loop->key = loop->value;
		loop->value = take_value(&loop->rest);
	}
	if (loop->value.length == 0)
		return false;
	nc_allow_cancel(loop->count++);
	return true;
}

int
nc_json_length(NcJson container)
{
	NcJsonLoop loop = {.rest = container};

	while (nc_json_next(&loop))
		;
	return loop.count;
}

/*
 * Returns the value of an object's member, or an absent value.  As in jsonb,
 * the last of several equal keys counts.
 */
NcJson
nc_json_find(NcJson object, const char *key)
{
	NcJsonLoop loop = {.rest = object};
	NcJson found = {"", 0};

	while (nc_json_type(object) == NC_JSON_OBJECT && nc_json_next(&loop))
	{
		if (nc_name_equal(nc_json_text(loop.key), nc_name_of_string(key)))
			found = loop.value;
	}
	return found;
}

/*
 * Returns a string's decoded contents, which may point into the JSON text.  A
 * value of any other type is returned as it is spelled.
 */
NcName
nc_json_text(NcJson value)
{
	NcBuffer text = {0};
	NcName rest;

	if (nc_json_type(value) != NC_JSON_STRING)
		return value;
	rest = (NcName){value.bytes + 1, value.length - 2};
	if (memchr(rest.bytes, '\\', rest.length) == NULL)
		return rest;

	while (rest.length > 0)
	{
		if (take(&rest, "\\"))
			nc_append_code(&text, take_escape(&rest));
		else
		{
			nc_buffer_append_byte(&text, rest.bytes[0]);
			rest = nc_name_after(rest, 1);
		}
	}
	return nc_buffer_finish(&text);
}

/*
 * Reads an integer that is given as a number or as a string.  Returns false
 * unless it is just digits with an optional minus sign, and fits in 64 bits.
 */
bool
nc_json_integer(NcJson value, int64_t *result)
{
	NcName digits = nc_json_text(value);
	int sign = take(&digits, "-") ? -1 : 1;

	*result = 0;
	for (int i = 0; i < digits.length; i++)
	{
		int digit = digits.bytes[i] - '0';

		if (digit < 0 || digit > 9 || *result > INT64_MAX / 10 ||
			*result < INT64_MIN / 10 ||
			__builtin_add_overflow(*result * 10, sign * digit, result))
			return false;
	}
	return digits.length > 0;
}

static void
append_quoted(NcBuffer *json, NcName text)
{
	nc_buffer_append_byte(json, '"');
	for (int i = 0; i < text.length; i++)
	{
		unsigned char byte = text.bytes[i];

		if (byte >= ' ' && byte != '"' && byte != '\\')
			nc_buffer_append_byte(json, (char) byte);
		else
			nc_buffer_append(json,
							 nc_name_of_string(nc_sprintf("\\u%04x", byte)));
	}
	nc_buffer_append_byte(json, '"');
}

/* Returns the JSON string for a text. */
char *
nc_json_string(NcName text)
{
	NcBuffer json = {0};

	append_quoted(&json, text);
	return (char *) nc_buffer_finish(&json).bytes;
}

/*
 * Starts writing from the text of an object or an array, such as "{}" or "[]".
 *
 * The buffer holds valid, NUL-terminated JSON after every call, so there is
 * nothing to close.  The nc_json_add functions append a member to an object, or
 * an element to an array if "key" is NULL.  To nest a value, write it first and
 * pass its text to nc_json_add().
 */
NcBuffer *
nc_json_begin(const char *initial)
{
	NcBuffer *json = nc_alloc(1, sizeof(NcBuffer));

	nc_buffer_append(json, nc_name_of_string(initial));
	nc_buffer_finish(json);
	return json;
}

/* Removes the closing bracket, and appends what must precede a new value. */
static void
begin_value(NcBuffer *json, const char *key)
{
	if (--json->length > 1)
		nc_buffer_append_byte(json, ',');
	if (key == NULL)
		return;
	append_quoted(json, nc_name_of_string(key));
	nc_buffer_append_byte(json, ':');
}

static void
end_value(NcBuffer *json)
{
	nc_buffer_append_byte(json, json->bytes[0] == '{' ? '}' : ']');
	nc_buffer_finish(json);
}

/* Adds a value that is already JSON text.  NULL becomes a JSON null. */
void
nc_json_add(NcBuffer *json, const char *key, const char *value)
{
	begin_value(json, key);
	nc_buffer_append(json, nc_name_of_string(value != NULL ? value : "null"));
	end_value(json);
}

/* Adds a string, quoted and escaped.  NULL becomes a JSON null. */
void
nc_json_add_string(NcBuffer *json, const char *key, const char *value)
{
	begin_value(json, key);
	if (value != NULL)
		append_quoted(json, nc_name_of_string(value));
	else
		nc_buffer_append(json, nc_name_of_string("null"));
	end_value(json);
}

void
nc_json_add_int(NcBuffer *json, const char *key, int64_t value)
{
	nc_json_add(json, key, nc_sprintf("%lld", (long long) value));
}

void
nc_json_add_bool(NcBuffer *json, const char *key, bool value)
{
	nc_json_add(json, key, value ? "true" : "false");
}
