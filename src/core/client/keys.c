/*
 * keys.c
 *		Computing the hashes that the server would give a name in a scope.
 *
 * This must agree with nc_hash_parts() in index/hash.c, and with
 * nc_key_lasting_hash().  A function here returns false if it cannot be sure of
 * the server's result, or if the server might raise an error.
 */
#include "core/client/local.h"

#define UUID_BYTES 16
#define UUID_FORM "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

/* True for valid UTF-8 that has no zero byte. */
bool
nc_is_valid_text(NcName text)
{
	while (text.length > 0)
	{
		if (!nc_code_between(nc_take_code(&text, true), 1, NC_LAST_CODE_POINT))
			return false;
	}
	return true;
}

static inline uint32_t
rotate(uint32_t word, int bits)
{
	return word << bits | word >> (32 - bits);
}

/*
 * Computes PostgreSQL's hash_bytes_extended() with a seed of 0, which is a
 * variant of Bob Jenkins's lookup3.  The low half of the result is
 * hashtext()'s.
 */
static uint64_t
server_hash(const void *data, int length)
{
	static const int mixing[] = {4, 6, 8, 16, 19, 4};
	static const int ending[] = {14, 11, 25, 16, 4, 14, 24};
	uint32_t a = 0x9e3779b9U + 3923095 + length;
	uint32_t b = a;
	uint32_t c = a;
	uint32_t words[3];

	for (; length >= 12; data = (const char *) data + 12, length -= 12)
	{
		memcpy(words, data, 12);
		a += words[0];
		b += words[1];
		c += words[2];
		for (int i = 0; i < NC_LENGTHOF(mixing); i++)
		{
			uint32_t mixed = (a - c) ^ rotate(c, mixing[i]);

			a = b;
			b += c;
			c = mixed;
		}
	}

	memcpy(memset(words, 0, 12), data, length);
	a += words[0];
	b += words[1];
	c += words[2] << 8;
	for (int i = 0; i < NC_LENGTHOF(ending); i++)
	{
		uint32_t mixed = (c ^ b) - rotate(b, ending[i]);

		c = a;
		a = b;
		b = mixed;
	}
	return (uint64_t) a << 32 | b;
}

/*
 * Hashes a non-text key column, whose type's hash function is server_hash() of
 * these bytes.
 */
static uint64_t
hash_typed(const void *data, int length)
{
	uint64_t hash = server_hash(data, length);

	return nc_hash(&hash, sizeof(hash));
}

/*
 * Hashes an integer of any of the three sizes.  Like hashint8(), this first
 * reduces the value to 32 bits.
 */
static bool
hash_integer(NcJson value, int64_t limit, uint64_t *hash)
{
	int64_t number;
	uint32_t high;

	if (!nc_json_integer(value, &number) || number > limit ||
		number < -limit - 1)
		return false;
	high = (uint32_t) ((uint64_t) number >> 32);
	*hash = hash_typed(
		&(uint32_t){(uint32_t) number ^ (number >= 0 ? high : ~high)}, 4);
	return true;
}

/* Hashes a UUID.  Accepts only the standard spelling, in either case. */
static bool
hash_uuid(NcName text, uint64_t *hash)
{
	uint8_t bytes[UUID_BYTES] = {0};
	int digits = 0;

	if (text.length != (int) strlen(UUID_FORM))
		return false;
	for (int i = 0; i < text.length; i++)
	{
		int value = nc_hex_value(text.bytes[i]);

		if (UUID_FORM[i] == '-' ? text.bytes[i] != '-' : value < 0)
			return false;
		if (value < 0)
			continue;
		bytes[digits / 2] = (uint8_t) (bytes[digits / 2] << 4 | value);
		digits++;
	}
	*hash = hash_typed(bytes, UUID_BYTES);
	return true;
}

/* Hashes the JSON value that a scope gives one column. */
static bool
hash_value(const NcLocalPolicy *policy, const NcScopeColumn *column,
		   NcJson value, uint64_t *hash)
{
	NcName text = nc_json_text(value);
	int64_t number;

	if (column->type == NC_INTEGER_SCOPE)
		return hash_integer(value, column->limit, hash);
	if (column->type == NC_UUID_SCOPE)
		return hash_uuid(text, hash);

	/*
	 * For a text column, accept only a string or an unsigned integer.  The
	 * server would respell numbers such as 1e2 and -0 before hashing them.
	 */
	if (nc_json_type(value) != NC_JSON_STRING &&
		!(nc_json_integer(value, &number) && value.bytes[0] != '-'))
		return false;
	*hash = nc_hash(text.bytes, text.length);
	return (policy->is_utf8 ? nc_is_valid_text(text) : nc_is_ascii(text)) &&
		   text.length <= NC_MAX_MIRRORED_BYTES &&
		   (text.length <= column->limit ||
			nc_count_characters(text) <= column->limit);
}

/* Hashes a scope, which must give every scope column and no other key. */
bool
nc_hash_scope(const NcLocalPolicy *policy, NcName json, NcScopeHashes *scope)
{
	NcJsonLoop loop = {.rest = json};
	uint64_t given = 0;

	scope->is_wide = false;
	if (json.length > 0)
		loop.rest = nc_json_parse(json);
	if (json.length > 0 && nc_json_type(loop.rest) != NC_JSON_OBJECT)
		return false;

	while (nc_json_next(&loop))
	{
		NcName key = nc_json_text(loop.key);
		uint64_t named = 0;
		int64_t number;

		/* A column appears twice if two tables give it different types. */
		for (int i = 0; i < policy->ncolumns; i++)
		{
			if (!nc_name_equal(key, policy->columns[i].name))
				continue;
			if (!hash_value(policy, &policy->columns[i], loop.value,
							&scope->of[i]))
				return false;
			named |= UINT64_C(1) << i;
			scope->is_wide |= policy->columns[i].type == NC_INTEGER_SCOPE &&
							  nc_json_integer(loop.value, &number) &&
							  number != (int32_t) number;
		}
		if (named == 0)
			return false;
		given |= named;
	}
	return given == (UINT64_C(1) << policy->ncolumns) - 1;
}

/* Appends text to a buffer that has *length bytes.  False if it overflows. */
static bool
append(NcKeyBuffer *buffer, int *length, NcName text)
{
	if (text.length > (int) sizeof(NcKeyBuffer) - *length)
		return false;
	memcpy(buffer->bytes + *length, text.bytes, text.length);
	*length += text.length;
	return true;
}

/*
 * Applies a map to *name, and points *name to the result in "buffer".  In
 * Turkish and Lithuanian, a letter's other case depends on the marks that
 * follow it, so we give up if a mark follows a character that the map changed.
 */
bool
nc_map_name(const NcCharacterMap *map, NcName *name, NcKeyBuffer *buffer)
{
	NcName uncopied = *name;
	bool has_changed = false;
	int length = 0;

	for (NcName rest = *name; rest.length > 0;)
	{
		int before = uncopied.length - rest.length;
		NcCode code = nc_take_code(&rest, true);
		const NcMapRow *row;

		if (!has_changed && code < NC_BMP_CODES &&
			(map->unchanged[code / 8] >> code % 8 & 1))
			continue;
		row = nc_search_by_code(map->rows, map->nrows, sizeof(NcMapRow), code);
		if (map->nrows == 0 ||
			!nc_code_between(code, row->codes.first, row->codes.last) ||
			(has_changed && nc_code_combining_class(code) != 0))
			return false;
		has_changed = row->becomes.bytes != NULL;
		if (!has_changed)
			continue;
		if (!append(buffer, &length, (NcName){uncopied.bytes, before}) ||
			!append(buffer, &length, row->becomes))
			return false;
		uncopied = rest;
	}
	if (!append(buffer, &length, uncopied))
		return false;
	*name = (NcName){buffer->bytes, length};
	return true;
}

/* Returns the shard to which Citus routes a key. */
static const NcRoute *
find_route(const NcLocalSource *source, NcName key)
{
	int32_t hash = (int32_t) server_hash(key.bytes, key.length);
	const NcRoute *route = source->routes;

	for (int count = source->nroutes; count > 1; count -= count / 2)
		route += route[count / 2].first <= hash ? count / 2 : 0;
	return route;
}

/*
 * Combines the hash of a name's key with the hashes of its scope, once as for a
 * row and once as for a hold.
 */
static void
combine(const NcLocalPolicy *policy, const NcLocalSource *source,
		uint64_t of_name, const NcScopeHashes *scope, NcHashed *hashed)
{
	uint64_t parts[NC_MAX_SCOPE_COLUMNS];
	uint64_t lasting = of_name;

	for (int i = 0; i < source->nparts; i++)
	{
		int column = source->parts[i];

		parts[i] = column >= 0 ? scope->of[column] : of_name;
		if (column >= 0 && policy->holds != NULL)
		{
			NcName name = policy->columns[column].name;
			uint64_t pair[] = {parts[i], nc_hash(name.bytes, name.length)};

			lasting += nc_hash(pair, sizeof(pair));
		}
	}
	hashed->row = source->nparts <= 1 ?
					  of_name :
					  nc_hash(parts, source->nparts * sizeof(uint64_t));
	hashed->hold = lasting ^ source->hold_mask;
}

/* Computes a typed name's hashes and filters in one source. */
bool
nc_hash_name(const NcLocalPolicy *policy, const NcLocalSource *source,
			 NcName name, const NcScopeHashes *scope, NcHashed *hashed)
{
	NcKeyBuffer buffers[2];

	if (source->fold != NULL && !nc_map_name(source->fold, &name, &buffers[1]))
		return false;
	for (int i = 0; i < source->nsteps; i++)
	{
		const NcKeyStep *step = &source->steps[i];

		if (step->ignored.bytes != NULL)
			name = nc_skeleton(name, step->ignored);
		else if (step->map == NULL)
			name = nc_lookalike_key(name, &buffers[i % 2]);
		else if (!nc_map_name(step->map, &name, &buffers[i % 2]))
			return false;
	}

	combine(policy, source, nc_hash(name.bytes, name.length), scope, hashed);
	hashed->routes =
		source->has_ranges ? find_route(source, name) : source->routes;
	hashed->nroutes = source->has_ranges ? 1 : source->nroutes;
	return true;
}
