/*
 * characters.c
 *		Maps of what lower(), upper() or casefold() does to each character.
 *
 * A map lets a mirror compute an index's key without the server's collation.
 * We fill the map by calling the real function on each character.  That fails
 * for a character whose result depends on its neighbours, such as the Greek
 * capital sigma, so the map omits those.  If a name has an omitted character,
 * the mirror asks the server.  It also asks if a combining mark follows a
 * changed letter; see nc_map_name().
 */
#include "postgres.h"

#include "mirror/mirror.h"

/* The Unicode planes above this code point have no letters. */
#define LAST_MAPPED 0x3FFFF

/* We convert this many characters in one call, as most runs do not change. */
#define RUN_CODES 64

#define CAPITAL_SIGMA 0x3A3

/* A map that is being built. */
typedef struct Draft
{
	NcCaseFunction function;
	const NcRules *rules;
	NcBuffer *json;
	NcCodeRange kept; /* unchanged characters that are not yet in "json" */
} Draft;

/* A cached map of all characters. */
typedef struct WholeMap
{
	NcCaseFunction function;
	char *json;
} WholeMap;

/* Applies the map's function to a string. */
static NcName
convert(const Draft *draft, NcName name)
{
	return nc_name_of_text(DatumGetTextPP(OidFunctionCall1Coll(
		draft->function.oid, draft->function.collation,
		PointerGetDatum(cstring_to_text_with_len(name.bytes, name.length)))));
}

/* True if a function's result for a character can depend on its neighbours. */
static bool
depends_on_neighbours(Oid function, NcCode code)
{
	/* In Greek, whether upper() drops an accent depends on nearby letters. */
	if (function == F_UPPER_TEXT)
		return nc_code_between(code, 0x300, 0x3FF) ||
			   nc_code_between(code, 0x1F00, 0x1FFF);
	return code == CAPITAL_SIGMA;
}

static bool
belongs_in_map(const Draft *draft, NcCode code)
{
	return nc_is_scalar_value(code) &&
		   !depends_on_neighbours(draft->function.oid, code) &&
		   (draft->rules == NULL || code < NC_ASCII_CODES ||
			nc_rules_classify(draft->rules, code) != NC_FOREIGN);
}

/* Appends the pending run of unchanged characters to the JSON, as a range. */
static void
close_run(Draft *draft)
{
	if (draft->kept.first != 0)
		nc_json_add(draft->json, NULL,
					psprintf("[%u,%u]", draft->kept.first, draft->kept.last));
	draft->kept.first = 0;
}

/* Adds a character that the function leaves alone to the pending run. */
static void
add_unchanged(Draft *draft, NcCode code)
{
	if (code != draft->kept.last + 1)
		close_run(draft);
	if (draft->kept.first == 0)
		draft->kept.first = code;
	draft->kept.last = code;
}

/*
 * Adds one character to a map.
 *
 * The server matches reservations against the converted name too, but a mirror
 * only case-folds the name as given.  The two agree unless a character folds
 * differently once converted.  For example, "I" folds to "i", but a Turkish
 * lower() makes it dotless.  If the namespace has reservations, we omit such a
 * character.
 */
static void
add_character(Draft *draft, NcCode code)
{
	NcName before = nc_encode((NcCodes){&code, 1, 1});
	NcName after = convert(draft, before);

	if (nc_name_equal(before, after))
		add_unchanged(draft, code);
	else if ((GetDatabaseEncoding() == PG_UTF8 || nc_is_ascii(after)) &&
			 (!draft->function.for_reservations ||
			  nc_name_equal(nc_case_fold(before), nc_case_fold(after))))
	{
		close_run(draft);
		nc_json_add(draft->json, NULL,
					psprintf("[%u,%s]", code, nc_json_string(after)));
	}
}

/* Adds RUN_CODES consecutive characters to a map. */
static void
add_run(Draft *draft, NcCode first)
{
	NcCode codes[RUN_CODES];
	int count = 0;
	NcName run;
	bool is_unchanged;

	for (NcCode code = Max(first, 1); code < first + RUN_CODES; code++)
	{
		if (belongs_in_map(draft, code))
			codes[count++] = code;
	}
	if (count == 0)
		return;

	run = nc_encode((NcCodes){codes, count, count});
	is_unchanged = nc_name_equal(run, convert(draft, run));
	for (int i = 0; i < count; i++)
	{
		if (is_unchanged)
			add_unchanged(draft, codes[i]);
		else
			add_character(draft, codes[i]);
	}
}

/* Returns the highest code point that a map must cover. */
static NcCode
last_code(const NcRules *rules)
{
	NcCode last = NC_ASCII_CODES - 1;

	if (GetDatabaseEncoding() != PG_UTF8)
		return last;
	if (rules == NULL)
		return LAST_MAPPED;
	for (int i = 0; i < rules->nranges; i++)
		last = Max(last, rules->ranges[i].last);
	for (int i = 0; i < rules->separator_codes.length; i++)
		last = Max(last, rules->separator_codes.codes[i]);
	return Min(last, LAST_MAPPED);
}

static char *
make_map(NcCaseFunction function, const NcRules *rules)
{
	Draft draft = {function, rules, nc_json_begin("[]")};
	NcCode last = last_code(rules);

	for (NcCode first = 0; first <= last; first += RUN_CODES)
	{
		CHECK_FOR_INTERRUPTS();
		add_run(&draft, first);
	}
	close_run(&draft);
	return draft.json->bytes;
}

/*
 * Returns a function's map as JSON.  The map covers the alphabet of the rules,
 * or all characters if "rules" is NULL.  A map of all characters takes
 * milliseconds to build, so we cache it for the life of the backend, as the
 * server caches the locale itself.
 */
char *
nc_character_map(NcCaseFunction function, const NcRules *rules)
{
	static List *whole_maps;
	MemoryContext caller;
	WholeMap *map;
	char *json;
	ListCell *cell;

	if (rules != NULL)
		return make_map(function, rules);
	foreach(cell, whole_maps)
	{
		map = lfirst(cell);
		if (map->function.oid == function.oid &&
			map->function.collation == function.collation &&
			map->function.for_reservations == function.for_reservations)
			return map->json;
	}

	json = make_map(function, NULL);
	caller = MemoryContextSwitchTo(TopMemoryContext);
	map = palloc(sizeof(WholeMap));
	*map = (WholeMap){function, pstrdup(json)};
	whole_maps = lappend(whole_maps, map);
	MemoryContextSwitchTo(caller);
	return map->json;
}
