/*
 * description.c
 *		Reading a mirror's policy from the description that the server sends.
 *
 * docs/mirror-protocol.md specifies the fields.  Every number that is used as
 * an index or a size is validated here.  The result does not point into the
 * JSON.
 */
#include "core/client/local.h"

typedef struct Reader
{
	NcLocalPolicy *policy;
	int nmaps;
	NcCharacterMap *maps;
} Reader;

/* Fails the call with a protocol violation, unless "is_valid". */
void
nc_require_valid_result(bool is_valid)
{
	if (!is_valid)
		nc_fail("08P01", "the server's reply to a mirror is malformed",
				"Pass each result on as it is, as bytes or as UTF-8 text.");
}

static int64_t
integer_between(NcJson value, int64_t least, int64_t most)
{
	int64_t number;

	nc_require_valid_result(nc_json_integer(value, &number) &&
							number >= least && number <= most);
	return number;
}

static int
count_at(NcJson object, const char *key)
{
	return (int) integer_between(nc_json_find(object, key), 0, INT32_MAX);
}

static NcName
text_of(NcJson value)
{
	nc_require_valid_result(nc_json_type(value) == NC_JSON_STRING);
	return nc_name_of_string(nc_string_of(nc_json_text(value)));
}

/* Returns a member's text, or NULL if it is null. */
static const char *
string_at(NcJson object, const char *key)
{
	NcJson value = nc_json_find(object, key);

	return nc_json_type(value) != NC_JSON_NULL ? text_of(value).bytes : NULL;
}

static bool
flag_at(NcJson object, const char *key)
{
	NcJson value = nc_json_find(object, key);

	nc_require_valid_result(nc_json_type(value) == NC_JSON_BOOLEAN);
	return nc_json_is_true(value);
}

static NcJsonLoop
loop_at(NcJson object, const char *key)
{
	NcJson array = nc_json_find(object, key);

	nc_require_valid_result(nc_json_type(array) == NC_JSON_ARRAY);
	return (NcJsonLoop){.rest = array};
}

/* Reads an array of two elements.  Sets *first, and returns the second. */
static NcJson
read_pair(NcJson array, NcJson *first)
{
	NcJsonLoop loop = {.rest = array};

	nc_require_valid_result(nc_json_next(&loop));
	*first = loop.value;
	nc_require_valid_result(nc_json_next(&loop));
	return loop.value;
}

/* Returns the character map with this index, or NULL for a JSON null. */
static const NcCharacterMap *
map_of(const Reader *reader, NcJson number)
{
	return nc_json_type(number) == NC_JSON_NULL ?
			   NULL :
			   &reader->maps[integer_between(number, 0, reader->nmaps - 1)];
}

/* Returns the filter with this index, or NULL for a JSON null. */
static NcFilterCopy *
copy_of(const NcLocalPolicy *policy, NcJson number)
{
	return nc_json_type(number) == NC_JSON_NULL ?
			   NULL :
			   &policy->copies[integer_between(number, 0, policy->ncopies - 1)];
}

/*
 * Reads the filters' ids and shapes.  If the server says "keep", the mirror
 * already has that filter.  We leave its shape zero, which tells keep_filters()
 * in mirror.c to reuse the old copy.
 */
static void
read_filters(NcLocalPolicy *policy, NcJsonLoop loop)
{
	policy->ncopies = nc_json_length(loop.rest);
	policy->copies = nc_alloc(policy->ncopies, sizeof(NcFilterCopy));
	while (nc_json_next(&loop))
	{
		NcFilterCopy *copy = &policy->copies[loop.count - 1];
		NcJson json = loop.value;

		copy->id = integer_between(nc_json_find(json, "id"), 0, INT64_MAX);
		if (!flag_at(json, "keep"))
			copy->filter.shape = (NcShape){
				integer_between(nc_json_find(json, "blocks"), 1, UINT32_MAX),
				integer_between(nc_json_find(json, "shift"), NC_MIN_BLOCK_SHIFT,
								NC_MAX_BLOCK_SHIFT),
				integer_between(nc_json_find(json, "probes"), 1,
								NC_MAX_PROBES)};
	}
}

static void
read_rules(NcLocalPolicy *policy, NcJson rules)
{
	NcBuffer codes = {0};
	int min_length;

	if (nc_json_type(rules) == NC_JSON_NULL)
		return;
	for (NcJsonLoop loop = loop_at(rules, "languages"); nc_json_next(&loop);)
	{
		nc_buffer_append(&codes, text_of(loop.value));
		nc_buffer_append_byte(&codes, ',');
	}
	nc_require_valid_result(codes.length == 0 ||
							nc_languages_parse(nc_buffer_finish(&codes),
											   &policy->matching.languages) ==
								NULL);

	/*
	 * The column's length limit can make max_length less than min_length, which
	 * nc_rules_compile() would reject.
	 */
	min_length = count_at(rules, "min_length");
	policy->rules = nc_rules_with_options(
		nc_rules_compile(min_length, NC_MAX(min_length, policy->max_length),
						 text_of(nc_json_find(rules, "alphabet")),
						 text_of(nc_json_find(rules, "separators"))),
		policy->matching.languages, flag_at(rules, "mixed_scripts"));
}

static int
compare_numbers(const void *a, const void *b)
{
	return (*(int64_t *) a > *(int64_t *) b) -
		   (*(int64_t *) a < *(int64_t *) b);
}

static NcHiddenList
read_hidden(NcJsonLoop loop)
{
	NcHiddenList list = {.count = nc_json_length(loop.rest)};

	list.entries = nc_alloc(list.count, sizeof(int64_t));
	while (nc_json_next(&loop))
	{
		int64_t entry = integer_between(
			loop.value, 0, (int64_t) NC_HIDDEN_LETTERS << 32 | UINT32_MAX);

		list.entries[loop.count - 1] = entry;
		list.lengths |= UINT64_C(1) << (entry >> 32);
	}
	nc_sort(list.entries, list.count, sizeof(int64_t), compare_numbers);
	return list;
}

static void
read_lists(NcLocalPolicy *policy, NcJson lists)
{
	for (NcEntryKind kind = 0; kind < NC_LISTS; kind++)
	{
		for (NcJsonLoop loop = loop_at(lists, nc_list_keys[kind]);
			 nc_json_next(&loop);)
			nc_policy_add_entry(policy, nc_json_text(loop.value), kind);
	}
	policy->hidden_words = read_hidden(loop_at(lists, "hidden_words"));
	policy->hidden_parts = read_hidden(loop_at(lists, "hidden_parts"));
	policy->has_lists |= policy->reservations != NULL ||
						 policy->hidden_words.count > 0 ||
						 policy->hidden_parts.count > 0;
}

/*
 * Reads a character map.  Each row is [first, last] for a range that is
 * unchanged, or [code, "text"] for a replacement.
 */
static void
read_map(NcCharacterMap *map, NcJson rows)
{
	NcJsonLoop loop = {.rest = rows};
	NcCode next = 1;

	map->nrows = nc_json_length(rows);
	map->rows = nc_alloc(map->nrows, sizeof(NcMapRow));
	while (nc_json_next(&loop))
	{
		NcMapRow *row = &map->rows[loop.count - 1];
		NcCodeRange *codes = &row->codes;
		NcJson first;
		NcJson second = read_pair(loop.value, &first);

		codes->first = codes->last =
			integer_between(first, next, NC_LAST_CODE_POINT);
		if (nc_json_type(second) == NC_JSON_STRING)
			row->becomes = text_of(second);
		else
			codes->last =
				integer_between(second, codes->first, NC_LAST_CODE_POINT);
		next = codes->last + 1;

		for (NcCode code = codes->first;
			 row->becomes.bytes == NULL && code < NC_MIN(next, NC_BMP_CODES);
			 code++)
			map->unchanged[code / 8] |= 1 << code % 8;
	}
}

static void
read_columns(NcLocalPolicy *policy, NcJsonLoop loop)
{
	while (nc_json_next(&loop))
	{
		nc_require_valid_result(loop.count <= NC_MAX_SCOPE_COLUMNS);
		policy->columns[policy->ncolumns++] = (NcScopeColumn){
			text_of(nc_json_find(loop.value, "column")),
			integer_between(nc_json_find(loop.value, "type"), 0, NC_UUID_SCOPE),
			integer_between(nc_json_find(loop.value, "limit"), 0, INT64_MAX)};
	}
}

/*
 * Reads a key's steps.  A number is a character map, a string is the argument
 * of a skeleton, and a null is the look-alike key.
 */
static void
read_steps(const Reader *reader, NcLocalSource *source, NcJsonLoop loop)
{
	source->nsteps = nc_json_length(loop.rest);
	source->steps = nc_alloc(source->nsteps, sizeof(NcKeyStep));
	while (nc_json_next(&loop))
	{
		NcKeyStep *step = &source->steps[loop.count - 1];

		if (nc_json_type(loop.value) == NC_JSON_STRING)
			step->ignored = text_of(loop.value);
		else
			step->map = map_of(reader, loop.value);
	}
}

/*
 * Reads a source's filters.  If they have hash ranges, the ranges must be in
 * order and cover all 32-bit values.
 */
static void
read_routes(const NcLocalPolicy *policy, NcLocalSource *source, NcJsonLoop loop)
{
	int64_t next = INT32_MIN;

	source->nroutes = nc_json_length(loop.rest);
	source->routes = nc_alloc(source->nroutes, sizeof(NcRoute));
	while (nc_json_next(&loop))
	{
		NcRoute *route = &source->routes[loop.count - 1];
		NcJson range = nc_json_find(loop.value, "range");
		NcJson first;
		NcJson last;

		route->copy = copy_of(policy, nc_json_find(loop.value, "filter"));
		nc_require_valid_result(route->copy != NULL);
		if (loop.count == 1)
			source->has_ranges = range.length > 0;
		if (!source->has_ranges)
			continue;
		last = read_pair(range, &first);
		route->first = (int32_t) integer_between(first, next, next);
		next = integer_between(last, next, INT32_MAX) + 1;
	}
	nc_require_valid_result(source->has_ranges ? next > INT32_MAX :
												 source->nroutes > 0);
}

static void
read_source(const Reader *reader, NcLocalSource *source, NcJson json)
{
	source->fold = map_of(reader, nc_json_find(json, "fold"));
	source->of_lookalikes = flag_at(json, "of_lookalikes");
	source->hold_mask =
		integer_between(nc_json_find(json, "hold_mask"), INT64_MIN, INT64_MAX);
	for (NcJsonLoop loop = loop_at(json, "parts"); nc_json_next(&loop);)
	{
		nc_require_valid_result(loop.count <= NC_MAX_SCOPE_COLUMNS);
		source->parts[source->nparts++] =
			(int) integer_between(loop.value, -1, reader->policy->ncolumns - 1);
	}
	read_steps(reader, source, loop_at(json, "steps"));
	read_routes(reader->policy, source, loop_at(json, "filters"));
}

static void
read_keys(NcLocalPolicy *policy, NcJson keys)
{
	NcJsonLoop loop = loop_at(keys, "maps");
	Reader reader = {policy, nc_json_length(loop.rest), NULL};

	reader.maps = nc_alloc(reader.nmaps, sizeof(NcCharacterMap));
	while (nc_json_next(&loop))
		read_map(&reader.maps[loop.count - 1], loop.value);
	policy->locale = map_of(&reader, nc_json_find(keys, "locale"));
	policy->holds = copy_of(policy, nc_json_find(keys, "holds"));
	policy->reservations = copy_of(policy, nc_json_find(keys, "reservations"));
	read_columns(policy, loop_at(keys, "scope"));

	loop = loop_at(keys, "sources");
	policy->nsources = nc_json_length(loop.rest);
	policy->sources = nc_alloc(policy->nsources, sizeof(NcLocalSource));
	nc_require_valid_result(policy->nsources > 0);
	while (nc_json_next(&loop))
		read_source(&reader, &policy->sources[loop.count - 1], loop.value);
}

/* Reads a description whose state is "ready".  The filters have no bits yet. */
NcLocalPolicy *
nc_policy_of_description(NcJson json)
{
	NcLocalPolicy *policy = nc_alloc(1, sizeof(NcLocalPolicy));
	const char *pattern = string_at(json, "pattern");

	policy->max_length = count_at(json, "max_length");
	policy->column_length = count_at(json, "column_length");
	policy->conditions = string_at(json, "conditions");
	policy->language = string_at(json, "language");
	policy->is_utf8 = flag_at(json, "utf8");
	policy->has_addresses = flag_at(json, "addresses");
	policy->shows_entries = flag_at(json, "moderates");
	policy->matching.lookalikes = flag_at(json, "lookalikes");
	nc_require_valid_result(
		nc_policy_add_patterns(policy, nc_json_find(json, "patterns")) ==
			NULL &&
		(pattern == NULL ||
		 nc_policy_add_lone_pattern(policy, pattern) == NULL));

	read_rules(policy, nc_json_find(json, "rules"));
	read_filters(policy, loop_at(json, "filters"));
	read_keys(policy, nc_json_find(json, "keys"));
	read_lists(policy, nc_json_find(json, "lists"));
	return policy;
}
