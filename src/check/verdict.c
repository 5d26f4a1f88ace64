/*
 * verdict.c
 *		The one answer to "may I have this name?", for checks and for writes.
 *
 * The stages are: rules, pattern and constraints, reserved and blocked names,
 * holds, rows, and look-alikes.  Each that reads a table asks a filter first. A
 * write goes through the first three here, and the rest in written_row.c.  In a
 * namespace of several tables the name must suit them all.
 */
#include "postgres.h"

#include "check/check.h"

/* How often a source may be dropped under one check before it gives up. */
#define MAX_RESTARTS 10

static const NcVerdict available = {NC_AVAILABLE, NC_BY_RULES};

static NcVerdict
apply_rules(const NcSettings *settings, const NcColumn *column, NcName name)
{
	if (settings->rules == NULL)
		return available;
	return nc_rules_judge(settings->rules, name, column->fold != NC_FOLD_NONE);
}

/*
 * Applies the rules and the lists to a name as a column stores it.
 * "current_name" is what the row has now, or NULL; that always passes.
 */
NcVerdict
nc_judge_stored_name(NcSettings *settings, NcSource *source, NcName name,
					 const NcName *current_name)
{
	NcVerdict verdict;

	if (current_name != NULL && nc_name_equal(name, *current_name))
		return available;

	verdict = apply_rules(settings, &source->column, name);
	if (verdict.reason == NC_AVAILABLE && settings->options.pattern != NULL &&
		!nc_pattern_matches(settings->options.pattern, name))
		return (NcVerdict){NC_BAD_FORMAT, NC_BY_RULES};
	if (verdict.reason == NC_AVAILABLE && nc_has_lists(settings))
		return nc_judge_by_lists(settings, source, name, current_name);
	return verdict;
}

static NcVerdict
too_long(const NcNamespace *ns, NcName name)
{
	int limit = nc_namespace_max_length(ns);

	/* Some limits are in bytes, and of no use to a person. */
	if (limit == NC_MAX_NAME_BYTES || (name.length <= NC_MAX_NAME_BYTES &&
									   nc_count_characters(name) <= limit))
		limit = 0;
	return (NcVerdict){NC_TOO_LONG, NC_BY_RULES, limit};
}

/*
 * The same for a name as it was typed, which may be too long for the column.
 * The rules also see it before it is folded, or folding could let a look-alike
 * by.
 */
static NcVerdict
judge_typed_name(NcNamespace *ns, NcSource *source, const NcQuestion *question)
{
	const NcColumn *column = &source->column;
	NcName typed = question->name;
	NcName stored = nc_column_fold(column, typed);
	bool fits = nc_column_fit(column, &stored);
	NcVerdict verdict = available;

	if (question->current_name != NULL && fits &&
		nc_name_equal(stored, nc_column_fold(column, *question->current_name)))
		return available;

	nc_column_fit(column, &typed);
	if (!fits || column->fold != NC_FOLD_NONE)
		verdict = apply_rules(ns->settings, column, typed);
	if (fits && verdict.reason == NC_AVAILABLE)
		verdict = nc_judge_stored_name(ns->settings, source, stored,
									   question->current_name);

	if (verdict.reason == NC_TOO_LONG ||
		(!fits && verdict.reason != NC_TOO_SHORT &&
		 verdict.reason != NC_BAD_CHARACTER))
		return too_long(ns, stored);
	return verdict;
}

/* Does the filter show that no row has the name's key? */
static bool
filter_says_free(NcSource *source, NcName name, Jsonb *scope)
{
	NcValues inputs;

	nc_scope_inputs(source->key, scope, &inputs);
	return !nc_source_maybe_has(source, name, &inputs) &&
		   name.length <= NC_ALWAYS_FITS_BYTES &&
		   !nc_source_is_being_written(source);
}

static NcLookup
look_up(NcSource *source, const NcQuestion *question, Jsonb *scope, bool free)
{
	List *any_name = nc_scope_row(source, scope);
	List *row = nc_row_with_name(any_name, source, question->name);

	if (row == NIL)
		return NC_LOOKUP_OVERSIZE;
	return nc_source_look_up(
		source, row,
		question->current_name != NULL ?
			nc_row_with_name(any_name, source, *question->current_name) :
			NIL,
		free);
}

/*
 * Asks a source's indexes.  Returns false if the source has gone, or watches
 * another column, by the time that we have its table's lock.  The lock is not
 * kept, so a transaction that has only checked holds up no migration.
 */
static bool
ask_indexes(NcSource *known, const NcQuestion *question, Jsonb *scope,
			bool free, NcLookup *result)
{
	Oid table = known->definition.table;
	NcSource *source;
	bool same;

	LockRelationOid(table, AccessShareLock);
	nc_cache_refresh();
	source = nc_source_get(known->definition.trigger);
	same = source != NULL &&
		   nc_definition_same_source(&source->definition, &known->definition) &&
		   source->column.attnum == known->column.attnum;
	if (same)
	{
		nc_source_require_exact(source);
		*result = look_up(source, question, scope, free && source == known);
	}
	UnlockRelationOid(table, AccessShareLock);
	return same;
}

/* Finds out whether any of these has the name.  False means "start again". */
static inline bool
ask_sources(NcAsker *asker, List *sources, NcVerdict *verdict)
{
	const NcQuestion *question = asker->question;
	ListCell *cell;

	foreach(cell, sources)
	{
		NcSource *source = lfirst(cell);
		bool free = filter_says_free(source, question->name, asker->scope);
		NcLookup lookup;

		if (free && nc_source_key_covers_all(source))
			continue;
		if (!ask_indexes(source, question, asker->scope, free, &lookup))
			return false;

		verdict->layer = NC_BY_INDEX;
		if (nc_lookup_refuses(lookup) &&
			!(lookup == NC_LOOKUP_FOUND && question->current_name != NULL &&
			  nc_only_asker_has(asker, source)))
		{
			verdict->reason = lookup != NC_LOOKUP_FOUND		  ? NC_TOO_LONG :
							  source->definition.of_skeletons ? NC_TOO_SIMILAR :
																NC_TAKEN;
			break;
		}
	}
	return true;
}

/*
 * The same, with the holds on those sources' keys.  A hold can become a row at
 * any moment, and a row a cool-down, so we look in that order.
 */
static inline bool
ask_holds_and_sources(NcAsker *asker, List *sources, NcVerdict *verdict)
{
	const NcSettings *settings = asker->ns->settings;

	if (settings->holds.any && nc_is_held_from(asker, sources, verdict))
		return true;
	if (!ask_sources(asker, sources, verdict))
		return false;
	if (settings->options.cooldown != NULL && verdict->reason == NC_AVAILABLE)
		nc_is_held_from(asker, sources, verdict);
	return true;
}

/* The last stage, which a grant lifts. */
static bool
ask_skeletons(NcAsker *asker, NcVerdict *verdict)
{
	NcVerdict before = *verdict;

	if (!ask_holds_and_sources(asker, asker->ns->skeletons, verdict))
		return false;
	if (verdict->reason == NC_TOO_SIMILAR && nc_asker_is_granted(asker))
		*verdict = before;
	return true;
}

/*
 * Takes a question through all the stages, with this server's tables.  False
 * means "start again".  The cache must be pinned.
 */
bool
nc_judge(NcNamespace *ns, const NcQuestion *question, NcVerdict *verdict)
{
	Jsonb *scope = nc_scope_argument(ns, question->scope);
	NcAsker asker = {ns, question, scope};
	ListCell *cell;

	nc_namespace_require_sources(ns);
	if (ns->policies != NIL &&
		!nc_row_security_apply(ns->policies, &question->name, scope))
		elog(ERROR, "cannot make an exact check in a parallel query");

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);

		nc_source_require_exact(source);

		/* These stages have cache misses of their own, to overlap with. */
		if (ns->settings->holds.any || nc_has_lists(ns->settings))
			nc_source_prefetch(source, question->name);
		*verdict = judge_typed_name(ns, source, question);
		nc_judge_constraints(source, question->name, scope, verdict);
		if (verdict->reason != NC_AVAILABLE &&
			!(verdict->layer == NC_BY_RESERVED && nc_asker_is_granted(&asker)))
			return true;
	}

	*verdict = (NcVerdict){NC_AVAILABLE, NC_BY_FILTER};
	if (!ask_holds_and_sources(&asker, ns->sources, verdict))
		return false;
	return verdict->reason != NC_AVAILABLE || ns->skeletons == NIL ||
		   ask_skeletons(&asker, verdict);
}

/*
 * Would inserting this very string succeed now?  The verdict points into the
 * cache, so use it before the next refresh.
 */
NcVerdict
nc_check(const NcQuestion *question)
{
	for (int restarts = 0; restarts < MAX_RESTARTS; restarts++)
	{
		NcNamespace *ns = nc_namespace_for_check(question->ns);
		NcVerdict verdict;
		bool done;

		nc_cache_pin();
		done = unlikely(ns->is_sharded) ?
				   nc_cluster->judge(ns, question, &verdict) :
				   nc_judge(ns, question, &verdict);
		nc_cache_unpin();
		if (!done)
			continue;
		if (!question->uncounted)
			nc_outcomes_count(&ns->outcomes, &verdict);
		return verdict;
	}
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_IN_USE),
			 errmsg("the namespace's tables kept changing during the check"),
			 errhint("Try again when the migration has finished.")));
}
