/*
 * description.c
 *		What a mirror must test before it calls a name available.
 *
 * This follows the stages of check/verdict.c, and must change with them.  A
 * mirror's calls can each reach another backend.  So every backend works the
 * description out for itself, and they compare hashes.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/json.h"

#include "mirror/mirror.h"

#define HEX_FORMAT "\"%016llx\""

/* One way to spell the name, with its tests. */
typedef struct Form
{
	const char *characters; /* JSON */
	List *filters;			/* of JSON objects */
	List *patterns;			/* of strings */
	List *words;			/* likewise */
} Form;

/* A description in the making. */
typedef struct Draft
{
	NcNamespace *ns;
	List *filters; /* of NcMirrored */
	List *forms;
} Draft;

/* Finds or adds a form.  Keys that agree share one, which saves a hash. */
static Form *
get_form(Draft *draft, const char *characters)
{
	Form *form;
	ListCell *cell;

	foreach(cell, draft->forms)
	{
		form = lfirst(cell);
		if (strcmp(form->characters, characters) == 0)
			return form;
	}
	form = palloc0(sizeof(Form));
	form->characters = characters;
	draft->forms = lappend(draft->forms, form);
	return form;
}

static uint64
hash_string(const char *string)
{
	return nc_hash(string, strlen(string));
}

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

/* Has a form's hash, exclusive-or "mask", looked up in a source's filters. */
static void
add_filter(Draft *draft, Form *form, NcSource *source, uint64 mask)
{
	ListCell *cell;

	include_source(draft, source);
	foreach(cell, draft->filters)
	{
		const NcMirrored *filter = lfirst(cell);

		if (filter->source == source)
			form->filters = lappend(
				form->filters,
				psprintf("{\"filter\":%d,\"xor\":" HEX_FORMAT "%s}",
						 foreach_current_index(cell), (unsigned long long) mask,
						 filter->has_range ?
							 psprintf(",\"range\":[%d,%d]", filter->first_hash,
									  filter->last_hash) :
							 ""));
	}
}

/* Says why a miss in a source's filter would not settle a name, or NULL. */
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

/* The same for one of our own tables.  Its source may be NULL. */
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

		form =
			get_form(draft, nc_characters_of_key(source, ns->settings->rules));
		add_filter(draft, form, source, 0);
		if (holds->any)
			add_filter(draft, form, nc_holds_source(holds),
					   nc_hold_key(holds, 0, source->definition.of_skeletons));
	}
	return NULL;
}

/* Likewise for reservations and blocked words. */
static const char *
add_lists(Draft *draft, NcSettings *settings)
{
	NcReservations *reservations = &settings->reservations;
	NcListTests tests = nc_list_tests(settings);
	const char *why_not = NULL;
	Form *loose;

	if (tests.lowered_patterns != NIL)
		get_form(draft, nc_characters_lowered())->patterns =
			tests.lowered_patterns;
	if (!reservations->has_exact && tests.loose_patterns == NIL &&
		tests.loose_words == NIL)
		return NULL;

	loose = get_form(draft, nc_characters_loosened());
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
	const NcPattern *pattern = ns->settings->options.pattern;
	uint64 sum = pattern != NULL ? hash_string(nc_pattern_source(pattern)) : 0;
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

/* Appends a field with an array of strings, or of pieces of JSON. */
static void
append_array(StringInfo json, const char *field, List *elements, bool quote)
{
	ListCell *cell;

	appendStringInfo(json, ",\"%s\":[", field);
	foreach(cell, elements)
	{
		if (foreach_current_index(cell) > 0)
			appendStringInfoChar(json, ',');
		if (quote)
			escape_json(json, lfirst(cell));
		else
			appendStringInfoString(json, lfirst(cell));
	}
	appendStringInfoChar(json, ']');
}

static char *
form_json(const Form *form)
{
	StringInfoData json;

	initStringInfo(&json);
	appendStringInfo(&json, "{\"characters\":%s", form->characters);
	append_array(&json, "filters", form->filters, false);
	append_array(&json, "patterns", form->patterns, true);
	append_array(&json, "words", form->words, true);
	if (form->words != NIL)
		appendStringInfo(&json, ",\"classes\":\"%s\"", nc_loose_classes());
	appendStringInfoChar(&json, '}');
	return json.data;
}

/* Returns the fields of a finished draft, with no braces around them. */
static char *
draft_json(const Draft *draft, NcNamespace *ns)
{
	uint64 conditions = hash_conditions(ns);
	List *forms = NIL;
	StringInfoData json;
	ListCell *cell;

	initStringInfo(&json);
	appendStringInfo(
		&json, "\"max_length\":%d,\"rules\":%s,\"conditions\":%s,\"message\":",
		Min(nc_namespace_max_length(ns), NC_SHORT_NAME_BYTES),
		ns->settings->rules != NULL ? nc_rules_json(ns) : "null",
		conditions != 0 ?
			psprintf(HEX_FORMAT, (unsigned long long) conditions) :
			"null");
	escape_json(&json, nc_verdict_message(&(NcVerdict){NC_AVAILABLE}));
	foreach(cell, draft->forms)
		forms = lappend(forms, form_json(lfirst(cell)));
	append_array(&json, "forms", forms, false);
	return json.data;
}

/* Works a description out, into the current memory context. */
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
		lfirst(cell) = memcpy(palloc(sizeof(NcMirrored)), lfirst(cell),
							  sizeof(NcMirrored));
	MemoryContextSwitchTo(caller);
	return copy;
}

/*
 * Refreshes the cache, and returns a namespace's description.  Raises an error
 * if the user may not mirror it.
 *
 * A backend's settings may still have what has since gone, such as an expired
 * wildcard.  Checks do not mind, but two backends would differ for good.  So a
 * caller who meets another's version can have them read "afresh".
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
