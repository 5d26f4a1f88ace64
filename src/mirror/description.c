/*
 * description.c
 *		What a mirror must test before it calls a name available.
 *
 * The tests here correspond to the stages of a check, and must change with
 * them.  Each call from a mirror can reach a different backend.  So every
 * backend computes the description itself, and compares its hash with the hash
 * in the mirror's cursor.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/string.h"

#include "mirror/mirror.h"

/*
 * Wildcards and blocked words, simplified for a client.  These lists of strings
 * match every ASCII name that the server would refuse, and some others: they
 * keep only one piece of each wildcard, go by coarse keys, and ignore the
 * allowed words.
 */
typedef struct ListTests
{
	List *lowered_patterns;
	List *loose_patterns;
	List *loose_words;
} ListTests;

/* One transformation of the name, and the tests to apply to the result. */
typedef struct Form
{
	const char *characters; /* the transformation; see characters.c */
	bool squeezes;		/* it then reduces each run of one character to one */
	StringInfo filters; /* a JSON array */
	List *patterns;		/* of strings */
	List *words;		/* of strings */
} Form;

/* A description while it is being computed. */
typedef struct Draft
{
	NcNamespace *ns;
	List *filters; /* of NcMirrored */
	List *forms;
} Draft;

/*
 * Appends the longest piece of a wildcard, with a star at each side where it
 * was not at an end.  Nothing is appended if no ASCII name can have the piece.
 */
static List *
append_best_piece(List *patterns, NcName wildcard, bool loosely)
{
	const char *best = loosely ? NULL : "*";
	size_t best_length = 0;
	NcName rest = wildcard;
	NcName piece;

	while (nc_next_piece(&rest, &piece))
	{
		const char *part = loosely ? nc_ascii_key(piece) : nc_string_of(piece);

		if (part == NULL || !pg_is_ascii(part))
			return patterns;
		if (strlen(part) > best_length)
		{
			best = psprintf("%s%s%s", piece.bytes > wildcard.bytes ? "*" : "",
							part, rest.length > 0 ? "*" : "");
			best_length = strlen(part);
		}
	}
	return best != NULL ? lappend(patterns, (char *) best) : patterns;
}

/* Makes the tests for the blocked words whose keys an ASCII name can have. */
static ListTests
word_tests(const NcBlocklist *blocklist)
{
	NcTableScan scan =
		nc_table_scan_begin(blocklist->table, NC_WORDS_TABLE "_pkey", NULL,
							NameStr(*blocklist->ns), NULL);
	ListTests tests = {0};

	while (nc_table_scan_next(&scan))
	{
		const char *key =
			nc_ascii_key(nc_table_scan_text(&scan, NC_WORD_COLUMN));
		NcEntryKind kind = nc_word_kind_of_row(&scan);

		if (key == NULL || key[0] == '\0')
			continue;
		if (kind == NC_WHOLE_WORD)
			tests.loose_words = lappend(tests.loose_words, (char *) key);
		else if (kind == NC_ANYWHERE)
			tests.loose_patterns =
				lappend(tests.loose_patterns, psprintf("*%s*", key));
	}
	nc_table_scan_end(&scan);
	return tests;
}

/* Makes the tests for a namespace's lists.  The cache must be pinned. */
static ListTests
list_tests(NcSettings *settings)
{
	ListTests tests = word_tests(&settings->blocklist);
	ListCell *cell;

	foreach(cell, nc_reservations_wildcards(&settings->reservations))
	{
		const NcWildcard *wildcard = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		tests.lowered_patterns =
			append_best_piece(tests.lowered_patterns, wildcard->pattern, false);
		if (settings->options.lookalikes)
			tests.loose_patterns = append_best_piece(tests.loose_patterns,
													 wildcard->pattern, true);
	}
	return tests;
}

/* Returns the field "classes", by which a client finds the edges of words. */
static char *
loose_classes(void)
{
	char *classes = palloc0(HIGHBIT + 1);

	for (int code = 0; code < HIGHBIT; code++)
	{
		NcGlyphKind kind = nc_glyph_kind(code);

		classes[code] = (char) (kind == NC_CAPITAL_LETTER ? '^' : '0' + kind);
	}
	return classes;
}

/* Finds or adds a form.  Equal keys share a form, so a client hashes once. */
static Form *
get_form(Draft *draft, const char *characters, bool squeezes)
{
	Form *form;
	ListCell *cell;

	foreach(cell, draft->forms)
	{
		form = lfirst(cell);
		if (strcmp(form->characters, characters) == 0 &&
			form->squeezes == squeezes)
			return form;
	}
	form = palloc0(sizeof(Form));
	form->characters = characters;
	form->squeezes = squeezes;
	form->filters = nc_json_begin("[]");
	draft->forms = lappend(draft->forms, form);
	return form;
}

static uint64
hash_string(const char *string)
{
	return nc_hash(string, strlen(string));
}

/* Prints a 64-bit number, which a JSON number could not hold exactly. */
static char *
hex_string(uint64 number)
{
	return psprintf("%016llx", (unsigned long long) number);
}

/* Hashes a key's character table, to compare a shard's key with its table's. */
uint64
nc_hash_of_characters(NcSource *source, const NcNamespace *ns)
{
	return hash_string(nc_characters_of_key(source, ns->settings->rules));
}

/* Adds a source's filter, or its shards', unless the draft has them. */
static void
include_source(Draft *draft, NcSource *source)
{
	NcMirrored *filter;
	uint64 characters;
	ListCell *cell;

	foreach(cell, draft->filters)
	{
		if (((NcMirrored *) lfirst(cell))->source == source)
			return;
	}
	if (!source->is_sharded)
	{
		filter = palloc0(sizeof(NcMirrored));
		filter->source = source;
		draft->filters = lappend(draft->filters, filter);
		return;
	}

	characters = nc_hash_of_characters(source, draft->ns);
	foreach(cell, nc_cluster->mirrored_shards(source))
	{
		filter = lfirst(cell);
		filter->characters = characters;
		draft->filters = lappend(draft->filters, filter);
	}
}

/* Has the client look up a form's hash XOR "mask" in a source's filters. */
static void
add_filter(Draft *draft, Form *form, NcSource *source, uint64 mask)
{
	ListCell *cell;

	include_source(draft, source);
	foreach(cell, draft->filters)
	{
		const NcMirrored *filter = lfirst(cell);
		StringInfo json;

		if (filter->source != source)
			continue;
		json = nc_json_begin("{}");
		nc_json_add_int(json, "filter", foreach_current_index(cell));
		nc_json_add_string(json, "xor", hex_string(mask));
		if (filter->has_range)
			nc_json_add(
				json, "range",
				psprintf("[%d,%d]", filter->first_hash, filter->last_hash));
		nc_json_add(form->filters, NULL, json->data);
	}
}

/* Returns why a client cannot rely on a miss in a source's filter, or NULL. */
const char *
nc_why_not_mirrored(NcSource *source)
{
	NcProblem problem =
		source->is_sharded ? source->problem : nc_source_problem(source);
	const char *table = nc_relation_name(source->definition.table);

	if (problem.kind != NC_NO_PROBLEM)
		return nc_explain_problem(&source->definition, problem).cause;
	if (source->key->nasked > 1)
		return psprintf("the key of table %s has a scope", table);
	if (list_length(source->chosen) > 1 || !nc_key_goes_by_character(source))
		return psprintf("a client could not reproduce the key of index %s",
						nc_relation_name(source->key->index));
	if (!nc_source_key_covers_all(source))
		return psprintf(
			"table %s has another unique index on the name, which its filter does not cover",
			table);
	return NULL;
}

/* Returns why our holds or reservations have no usable filter, or NULL. */
static const char *
why_own_not_mirrored(NcSource *source, NcShortcut shortcut, const char *table)
{
	if (source != NULL && source->shortcut == shortcut &&
		nc_source_problem(source).kind == NC_NO_PROBLEM)
		return NULL;
	return psprintf("table %s has no filter; namecheck_status says why", table);
}

/* Adds the tests for rows and holds.  Returns why it cannot, or NULL. */
static const char *
add_sources(Draft *draft, NcNamespace *ns)
{
	NcHolds *holds = &ns->settings->holds;
	ListCell *cell;

	nc_holds_follow_keys(ns);
	if (holds->derived != NULL)
		return "some holds were hashed for other keys, until namecheck_rebuild() or their expiry";

	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcSource *source = lfirst(cell);
		const char *why_not = nc_why_not_mirrored(source);
		Form *form;

		if (why_not == NULL && holds->any)
			why_not = why_own_not_mirrored(nc_holds_source(holds),
										   NC_SHORTCUT_GIVEN, NC_HOLDS_TABLE);
		if (why_not != NULL)
			return why_not;

		form = get_form(
			draft, nc_characters_of_key(source, ns->settings->rules), false);
		add_filter(draft, form, source, 0);
		if (holds->any)
			add_filter(draft, form, nc_holds_source(holds),
					   nc_hold_key(holds, 0, source->definition.of_skeletons));
	}
	return NULL;
}

/* Adds the tests for the lists.  Returns why it cannot, or NULL. */
static const char *
add_lists(Draft *draft, NcSettings *settings)
{
	NcReservations *reservations = &settings->reservations;
	ListTests tests = list_tests(settings);
	const char *why_not = NULL;
	Form *loose;

	if (tests.lowered_patterns != NIL)
		get_form(draft, nc_characters_lowered(), false)->patterns =
			tests.lowered_patterns;
	if (!reservations->has_exact && tests.loose_patterns == NIL &&
		tests.loose_words == NIL)
		return NULL;

	loose = get_form(draft, nc_characters_loosened(), true);
	loose->patterns = tests.loose_patterns;
	loose->words = tests.loose_words;
	if (reservations->has_exact)
	{
		NcSource *source = nc_reservations_source(reservations);

		why_not = why_own_not_mirrored(source, NC_SHORTCUT_LOOSE,
									   NC_RESERVATIONS_TABLE);
		if (why_not == NULL)
			add_filter(draft, loose, source, 0);
	}
	return why_not;
}

/*
 * Adds up the hashes of the pattern and the constraints; 0 if there are none.
 * A constraint's signature also changes when a function in it is replaced.
 */
static uint64
hash_conditions(NcNamespace *ns)
{
	uint64 sum = nc_patterns_hash(ns->settings->options.patterns);
	List *constraints = NIL;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		constraints =
			list_concat(constraints, nc_source_all_constraints(source));
		sum += nc_source_partition_gaps(source);
	}
	foreach(cell, constraints)
	{
		NcKey *key = ((NcConstraint *) lfirst(cell))->key;

		nc_key_compute_signature(key, NULL);
		sum += key->signature;
	}
	return sum;
}

/* Returns a list of strings as a JSON array. */
static char *
strings_json(List *strings)
{
	StringInfo json = nc_json_begin("[]");
	ListCell *cell;

	foreach(cell, strings)
		nc_json_add_string(json, NULL, lfirst(cell));
	return json->data;
}

/* Returns one element of the description's "forms". */
static char *
form_json(const Form *form)
{
	StringInfo json = nc_json_begin("{}");

	nc_json_add(json, "characters", form->characters);
	nc_json_add_bool(json, "squeeze", form->squeezes);
	nc_json_add(json, "filters", form->filters->data);
	nc_json_add(json, "patterns", strings_json(form->patterns));
	nc_json_add(json, "words", strings_json(form->words));
	if (form->words != NIL)
		nc_json_add_string(json, "classes", loose_classes());
	return json->data;
}

/* Returns a finished draft as a JSON object. */
static char *
draft_json(const Draft *draft, NcNamespace *ns)
{
	uint64 conditions = hash_conditions(ns);
	StringInfo json = nc_json_begin("{}");
	StringInfo forms = nc_json_begin("[]");
	ListCell *cell;

	nc_json_add_int(json, "max_length",
					Min(nc_namespace_max_length(ns), NC_SHORT_NAME_BYTES));
	nc_json_add(json, "rules",
				ns->settings->rules != NULL ? nc_rules_json(ns, "") : NULL);
	nc_json_add_string(json, "conditions",
					   conditions != 0 ? hex_string(conditions) : NULL);
	foreach(cell, draft->forms)
		nc_json_add(forms, NULL, form_json(lfirst(cell)));
	nc_json_add(json, "forms", forms->data);
	return json->data;
}

/* Computes a description in the current memory context. */
static NcDescription
describe(NcNamespace *ns)
{
	NcDescription result = {ns};
	Draft draft = {ns};
	ListCell *cell;

	if (ns->problem != NULL)
		result.unsupported = ns->problem->cause;
	else if (ns->is_sharded && nc_shmem == NULL)
		result.unsupported = "namecheck is not preloaded on this node";
	else if (ns->sources == NIL)
		result.unsupported = nc_explain_empty_namespace(ns).cause;
	else if ((result.unsupported = add_sources(&draft, ns)) == NULL)
		result.unsupported = add_lists(&draft, ns->settings);
	if (result.unsupported != NULL)
		return result;

	result.filters = draft.filters;
	result.json = draft_json(&draft, ns);
	result.version = hash_string(result.json);
	foreach(cell, result.filters)
		result.version =
			hash_combine64(result.version, nc_mirrored_id(lfirst(cell)));
	return result;
}

/* Copies a description into the memory context of its cache entry. */
static NcDescription *
copy_description(NcDescription description, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	NcDescription *copy = palloc(sizeof(NcDescription));
	ListCell *cell;

	*copy = (NcDescription){
		description.ns,
		description.unsupported ? pstrdup(description.unsupported) : NULL,
		list_copy(description.filters),
		description.json ? pstrdup(description.json) : NULL,
		description.version};
	foreach(cell, copy->filters)
	{
		NcMirrored *filter = palloc(sizeof(NcMirrored));

		*filter = *(NcMirrored *) lfirst(cell);
		filter->memory = memory;
		lfirst(cell) = filter;
	}
	MemoryContextSwitchTo(caller);
	return copy;
}

/*
 * Refreshes the cache, and returns a namespace's description.  Raises an error
 * if the user may not mirror it.
 *
 * A backend's cached settings may still hold something that has gone, such as
 * an expired wildcard.  That does not affect checks, but two backends would
 * disagree about the version indefinitely.  So a caller that finds a different
 * version in a cursor passes "afresh", which reloads the settings first.
 */
const NcDescription *
nc_description_get(const text *name, bool afresh)
{
	NameData padded = nc_namespace_name(name);
	NcNamespace *ns;

	if (afresh)
		nc_settings_forget(&padded);
	ns = nc_namespace_latest(&padded);
	nc_require_may_mirror(ns);
	if (ns->description == NULL)
	{
		nc_cache_pin();
		ns->description = copy_description(describe(ns), ns->memory);
		nc_cache_unpin();
	}
	return ns->description;
}
