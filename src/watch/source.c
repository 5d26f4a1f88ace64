/*
 * source.c
 *		A watched column, as one backend knows it.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/pg_collation.h"
#include "miscadmin.h"

#include "shmem/wal.h"
#include "watch/source.h"

typedef struct SourceEntry
{
	Oid trigger;
	NcSource *source;
} SourceEntry;

static uint64 epoch;
static HTAB *sources;
static List *definitions;
static bool definitions_loaded;

static void
enter_epoch(void)
{
	if (epoch == nc_cache_epoch)
		return;
	sources = nc_cache_create_table("namecheck sources", sizeof(Oid),
									sizeof(SourceEntry));
	definitions_loaded = false;
	epoch = nc_cache_epoch;
}

static NcShortcut
find_shortcut(const NcKey *key, NcFold fold)
{
	if (key->form == NC_KEY_GENERAL || key->asked_predicate != NIL)
		return NC_NO_SHORTCUT;
	if (key->form == NC_KEY_LOWER && !key->lowers_ascii)
		return NC_NO_SHORTCUT;
	if (fold == NC_FOLD_NONE)
		return key->form == NC_KEY_BARE ? NC_SHORTCUT_BYTES : NC_SHORTCUT_LOWER;
	if (fold == NC_FOLD_LOWER &&
		nc_collation_lowers_ascii(DEFAULT_COLLATION_OID))
		return NC_SHORTCUT_LOWER;
	return NC_NO_SHORTCUT;
}

/* Looks up a definition's column and key, into the current memory context. */
NcSource *
nc_source_resolve(const NcDefinition *definition)
{
	NcSource *source = palloc0(sizeof(NcSource));
	List *indexes = NIL;
	ListCell *cell;

	source->definition = *definition;
	source->handle.source = (NcSourceId){MyDatabaseId, definition->trigger};
	source->memory = CurrentMemoryContext;

	source->problem = definition->unreadable ?
						  (NcProblem){NC_UNREADABLE_DEFINITION} :
						  nc_column_resolve(definition, &source->column);
	if (source->problem.kind == NC_NO_PROBLEM)
		source->problem = nc_key_choose(definition, &source->column,
										&source->exact_keys, &indexes);
	if (source->problem.kind == NC_NO_PROBLEM)
	{
		source->key = linitial(source->exact_keys);
		source->shortcut = find_shortcut(source->key, definition->fold);
		source->shortcut_bytes =
			Min(source->column.max_characters, NC_SHORT_NAME_BYTES);
	}

	nc_cache_depend_on(definition->table);
	foreach(cell, indexes)
		nc_cache_depend_on(lfirst_oid(cell));
	return source;
}

static NcSource *
load_source(Oid oid)
{
	NcTrigger *trigger = nc_trigger_fetch(oid);
	NcDefinition *definition;
	NcSource *source;

	if (trigger == NULL)
		return NULL;
	if (OidIsValid(trigger->parent))
		return nc_source_get(trigger->parent);

	definition = nc_definition_read(trigger);
	if (definition == NULL)
		return NULL;
	source = nc_source_resolve(definition);
	source->usage = nc_check_stats_get(source->handle.source);
	return source;
}

/* The source of a trigger or of its clone on a partition; NULL if none. */
NcSource *
nc_source_get(Oid trigger)
{
	SourceEntry *entry;
	MemoryContext caller;
	NcSource *source;

	enter_epoch();
	entry = hash_search(sources, &trigger, HASH_FIND, NULL);
	if (entry != NULL)
		return entry->source;

	caller = MemoryContextSwitchTo(nc_cache_memory);
	source = load_source(trigger);
	MemoryContextSwitchTo(caller);

	if (source != NULL)
	{
		entry = hash_search(sources, &trigger, HASH_ENTER, NULL);
		entry->source = source;
	}
	return source;
}

static bool
has_row_trigger(const NcDefinition *witness, List *all)
{
	ListCell *cell;

	foreach(cell, all)
	{
		NcDefinition *other = lfirst(cell);

		if (!other->from_truncate_trigger &&
			nc_definition_same_source(witness, other))
			return true;
	}
	return false;
}

static int
compare_definitions(const ListCell *a, const ListCell *b)
{
	Oid first = ((NcDefinition *) lfirst(a))->trigger;
	Oid second = ((NcDefinition *) lfirst(b))->trigger;

	return (first > second) - (first < second);
}

/* A witness stands in for a row trigger that has been dropped. */
static List *
load_definitions(void)
{
	List *all = NIL;
	List *result = NIL;
	ListCell *cell;

	foreach(cell, nc_triggers_calling(nc_trigger_function()))
	{
		NcTrigger *trigger = lfirst(cell);
		NcDefinition *definition =
			OidIsValid(trigger->parent) ? NULL : nc_definition_read(trigger);

		if (definition != NULL)
			all = lappend(all, definition);
	}
	foreach(cell, all)
	{
		NcDefinition *definition = lfirst(cell);

		nc_cache_depend_on(definition->table);
		if (!definition->from_truncate_trigger ||
			!has_row_trigger(definition, all))
			result = lappend(result, definition);
	}
	list_sort(result, compare_definitions);
	return result;
}

/* One for each source in this database. */
List *
nc_source_definitions(void)
{
	enter_epoch();
	if (!definitions_loaded)
	{
		MemoryContext caller = MemoryContextSwitchTo(nc_cache_memory);

		definitions = load_definitions();
		definitions_loaded = true;
		MemoryContextSwitchTo(caller);
	}
	return definitions;
}

/* A new list, in the current memory context. */
List *
nc_sources_in(const char *ns)
{
	List *result = NIL;
	ListCell *cell;

	foreach(cell, nc_source_definitions())
	{
		NcDefinition *definition = lfirst(cell);
		NcSource *source = strcmp(NameStr(definition->ns), ns) == 0 ?
							   nc_source_get(definition->trigger) :
							   NULL;

		if (source != NULL)
			result = lappend(result, source);
	}
	return result;
}

/* To have it done afresh, clear source->surveyed. */
const NcSurvey *
nc_source_survey(NcSource *source)
{
	if (!source->surveyed)
	{
		NcSurvey survey = nc_survey(&source->definition, source->key);
		MemoryContext caller = MemoryContextSwitchTo(source->memory);

		survey.leaves = list_copy(survey.leaves);
		list_free(source->survey.leaves);
		source->survey = survey;
		source->surveyed = true;
		source->live.version = 0;
		MemoryContextSwitchTo(caller);
	}
	return &source->survey;
}

static NcProblem
standby_problem(const NcSurvey *survey)
{
	if (OidIsValid(survey->unlogged))
		return (NcProblem){NC_UNLOGGED_ON_STANDBY, survey->unlogged};
	if (!NC_REDO_HOOK_TESTED)
		return (NcProblem){NC_UNTESTED_STANDBY};
	return (NcProblem){nc_redo_has_run() ? NC_NO_PROBLEM : NC_REDO_NOT_SEEN};
}

/* What stands between the source and a filter, other than a build. */
NcProblem
nc_source_problem(NcSource *source)
{
	if (nc_shmem == NULL)
		return (NcProblem){NC_NOT_PRELOADED};
	if (source->problem.kind != NC_NO_PROBLEM)
		return source->problem;
	if (nc_source_survey(source)->problem.kind != NC_NO_PROBLEM)
		return source->survey.problem;
	if (RecoveryInProgress())
		return standby_problem(&source->survey);
	return (NcProblem){NC_NO_PROBLEM};
}

/* Promise 1 rests on this: may a miss in the generation be called "free"? */
bool
nc_source_trusts(NcSource *source, const NcGeneration *generation)
{
	return generation->id != 0 &&
		   nc_source_problem(source).kind == NC_NO_PROBLEM &&
		   generation->signature == source->key->signature &&
		   generation->stamp == source->survey.stamp;
}
