/*
 * verdict.c
 *		The stages that decide whether a name is available, and their order.
 *
 * Checks, username_maybe_taken(), writes and the audit all run the array
 * "stages" below, in which each stage has a function for each of those
 * purposes. The first stage to refuse the name gives the verdict.  In a
 * namespace of several tables, the name must pass in every table.
 */
#include "postgres.h"

#include "check/check.h"

/* A check gives up after its tables have been altered this many times. */
#define MAX_RESTARTS 10

static const NcVerdict available = {NC_AVAILABLE, NC_BY_RULES};

/* The state of one candidate's pass through the stages. */
typedef struct Pass
{
	NcCandidate candidate;
	NcVerdict verdict;

	/* Set for each source in turn, for the stages that look at one column. */
	NcSource *source;
	NcName stored;	 /* the name as that column stores it */
	bool fits;		 /* the name is short enough for that column */
	bool keeps_name; /* the row has this name already, so no policy applies */

	bool must_restart;	   /* a check found that a source had changed */
	NcWrittenRow *write;   /* set for a write */
	NcConstraintTest test; /* set for the audit, with its argument */
	void *test_arg;
} Pass;

/*
 * Rules and pattern
 */

static NcVerdict
apply_rules(const Pass *pass, NcName name)
{
	const NcRules *rules = pass->candidate.ns->settings->rules;

	if (rules == NULL)
		return available;
	return nc_rules_judge(rules, name,
						  pass->source->column.fold != NC_FOLD_NONE);
}

/* Applies the rules to the name as the column stores it. */
static inline void
judge_rules(Pass *pass)
{
	if (pass->candidate.ns->settings->rules != NULL && !pass->keeps_name)
		pass->verdict = apply_rules(pass, pass->stored);
}

/* Makes the verdict for a name that is too long for the rules or a column. */
static NcVerdict
too_long(const NcNamespace *ns, NcName name)
{
	int limit = nc_namespace_max_length(ns);

	/* A limit in bytes means nothing to a person, so the message omits it. */
	if (limit == NC_MAX_NAME_BYTES || (name.length <= NC_MAX_NAME_BYTES &&
									   nc_count_characters(name) <= limit))
		limit = 0;
	return (NcVerdict){NC_TOO_LONG, NC_BY_RULES, limit};
}

/*
 * Applies the rules and the column's length limit to a name as it was typed.
 * The rules are applied both before and after case folding, since folding can
 * turn a forbidden character into an allowed one, such as the Kelvin sign into
 * "k".
 */
static inline void
check_rules(Pass *pass)
{
	const NcColumn *column = &pass->source->column;
	NcVerdict *verdict = &pass->verdict;

	if (pass->keeps_name)
		return;

	if (!pass->fits || column->fold != NC_FOLD_NONE)
	{
		NcName typed = pass->candidate.name;

		nc_column_fit(column, &typed);
		*verdict = apply_rules(pass, typed);
	}
	if (pass->fits && verdict->reason == NC_AVAILABLE)
		judge_rules(pass);

	/*
	 * Report a name that does not fit the column as too long, unless the rules
	 * gave one of the three reasons below.
	 */
	if (verdict->reason == NC_TOO_LONG ||
		(!pass->fits && verdict->reason != NC_TOO_SHORT &&
		 verdict->reason != NC_BAD_CHARACTER &&
		 verdict->reason != NC_MIXED_SCRIPTS))
		*verdict = too_long(pass->candidate.ns, pass->stored);
}

static inline void
judge_pattern(Pass *pass)
{
	List *patterns = pass->candidate.ns->settings->options.patterns;

	if (patterns != NIL && !pass->keeps_name)
		pass->verdict = nc_patterns_judge(patterns, pass->stored);
}

/*
 * The table's constraints
 */

static inline void
check_constraints(Pass *pass)
{
	nc_judge_constraints(pass->source, pass->candidate.name,
						 pass->candidate.scope, &pass->verdict);
}

static void
audit_constraints(Pass *pass)
{
	const char *violated =
		pass->test != NULL ? pass->test(pass->test_arg) : NULL;

	if (violated != NULL)
		pass->verdict =
			(NcVerdict){NC_BAD_FORMAT, NC_BY_RULES, .constraint = violated};
}

/*
 * Reserved and blocked names
 */

static inline void
judge_lists(Pass *pass)
{
	NcSettings *settings = pass->candidate.ns->settings;

	if (nc_has_lists(settings) && !pass->keeps_name)
		pass->verdict = nc_judge_by_lists(settings, pass->source, pass->stored,
										  pass->candidate.current_name);
}

/* Applies the lists, unless the holder has been granted the name. */
static inline void
judge_lists_and_grants(Pass *pass)
{
	judge_lists(pass);
	if (pass->verdict.reason != NC_AVAILABLE &&
		(pass->write != NULL ?
			 nc_write_is_granted(pass->candidate.ns, pass->write) :
			 nc_candidate_is_granted(&pass->candidate)))
		pass->verdict = available;
}

/*
 * Applies the lists in a check.  We first prefetch the name's block of the
 * filter, so that the CPU cache miss overlaps the work on the lists.
 */
static inline void
check_lists(Pass *pass)
{
	const NcHashes *hashes;

	if (!nc_has_lists(pass->candidate.ns->settings))
		return;
	hashes = nc_candidate_hashes(&pass->candidate, pass->source);
	if (hashes != NULL)
		nc_source_prefetch(pass->source, hashes->for_filter);
	judge_lists_and_grants(pass);
}

static inline bool
maybe_listed(NcNamespace *ns, NcName name, Jsonb *scope, bool filters_missed)
{
	return nc_has_lists(ns->settings) && nc_is_listed(ns, name);
}

/*
 * Holds and rows
 */

/*
 * True if the filter proves that no row of a source has the name's key.
 *
 * Returns false for a very long name, because the index may reject its size.
 * Also returns false while our own statement is writing the table, since its
 * rows reach the filter only when their triggers fire.
 */
static pg_attribute_always_inline bool
filter_says_free(NcCandidate *candidate, NcSource *source)
{
	const NcHashes *hashes = nc_candidate_hashes(candidate, source);
	bool maybe;

	if (hashes != NULL)
		maybe = nc_source_probe(source, hashes->for_filter);
	else
	{
		NcValues inputs;

		nc_scope_inputs(source->key, candidate->scope, &inputs);
		maybe = nc_source_maybe_has(source, candidate->name, &inputs);
	}
	return !maybe && candidate->name.length <= NC_ALWAYS_FITS_BYTES &&
		   !nc_source_is_being_written(source);
}

/*
 * Searches the indexes of a source, whose table the caller has locked.  "free"
 * is the result of filter_says_free().  If it is true, we skip the index that
 * the filter follows.
 */
static NcLookup
look_up(NcSource *source, Pass *pass, bool free)
{
	NcCandidate *candidate = &pass->candidate;
	List *any_name = nc_scope_row(source, candidate->scope);
	List *row = nc_row_with_name(any_name, source, candidate->name);

	if (row == NIL)
		return NC_LOOKUP_OVERSIZE;
	if (source->definition.of_skeletons)
		return nc_look_up_similar(candidate, source, row,
								  &pass->verdict.similar_to);
	return nc_source_look_up(
		source, row,
		candidate->current_name != NULL ?
			nc_row_with_name(any_name, source, *candidate->current_name) :
			NIL,
		false, free);
}

/*
 * Like look_up(), but first tests the row in which an earlier check found the
 * name; see watch/recent_rows.c.
 */
static NcLookup
look_up_by_hint(NcSource *source, Pass *pass, bool free)
{
	NcCandidate *candidate = &pass->candidate;
	const NcHashes *hashes = free || candidate->current_name != NULL ?
								 NULL :
								 nc_candidate_hashes(candidate, source);
	NcLookup result;

	if (hashes == NULL)
		return look_up(source, pass, free);
	if (nc_recent_rows_have(source, hashes->for_filter, candidate->name,
							hashes->scope))
		return NC_LOOKUP_FOUND;
	result = look_up(source, pass, free);
	if (result == NC_LOOKUP_FOUND)
		nc_recent_rows_add(source, hashes->for_filter);
	return result;
}

/*
 * Locks a source's table and searches its indexes.  Returns false if the source
 * was dropped, or moved to another column, before we got the lock.  The lock is
 * released at once, so a transaction that has only checked blocks no migration.
 */
static bool
lock_and_look_up(NcSource *known, Pass *pass, bool free, NcLookup *result)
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
		*result = look_up_by_hint(source, pass, free && source == known);
	}
	UnlockRelationOid(table, AccessShareLock);
	return same;
}

/*
 * Refuses the name if it conflicts with a row in any of these sources, or is
 * too long for an index.  Sets must_restart if a source has changed meanwhile.
 */
static pg_attribute_always_inline void
check_rows(Pass *pass, List *sources)
{
	NcCandidate *candidate = &pass->candidate;
	ListCell *cell;

	foreach(cell, sources)
	{
		NcSource *source = lfirst(cell);
		bool free = filter_says_free(candidate, source);
		NcLookup lookup;

		if (free && nc_source_key_covers_all(source))
			continue;
		if (!lock_and_look_up(source, pass, free, &lookup))
		{
			pass->must_restart = true;
			return;
		}

		pass->verdict.layer = NC_BY_INDEX;
		if (!nc_lookup_refuses(lookup))
			continue;
		if (lookup == NC_LOOKUP_OVERSIZE)
			pass->verdict.reason = NC_TOO_LONG;
		else if (source->definition.of_skeletons)
			pass->verdict.reason = NC_TOO_SIMILAR;
		else if (candidate->current_name == NULL ||
				 !nc_only_own_row_has_name(candidate, source))
			pass->verdict.reason = NC_TAKEN;
		else
			continue;
		return;
	}
}

/*
 * Refuses the name if a hold or a row has its key in any of these sources.
 * Another transaction can turn a hold into a row, or a row into a cool-down, at
 * any moment.  So we search the holds, then the rows, and then the holds again,
 * which ensures that we see the name in one of its forms.
 */
static pg_attribute_always_inline void
check_holds_and_rows(Pass *pass, List *sources)
{
	const NcSettings *settings = pass->candidate.ns->settings;

	if (settings->holds.any &&
		nc_is_held_for_another(&pass->candidate, sources, &pass->verdict))
		return;
	check_rows(pass, sources);
	if (settings->options.cooldown != NULL && !pass->must_restart &&
		pass->verdict.reason == NC_AVAILABLE)
		nc_is_held_for_another(&pass->candidate, sources, &pass->verdict);
}

static inline void
check_names(Pass *pass)
{
	pass->verdict = (NcVerdict){NC_AVAILABLE, NC_BY_FILTER};
	check_holds_and_rows(pass, pass->candidate.ns->sources);
}

/*
 * Races for all of a written row's keys at once, including its look-alike keys.
 * If the namespace has no races, we only keep track of rows that move between
 * partitions, so that the INSERT half of a move is not judged as a new name.
 */
static inline void
write_names(Pass *pass)
{
	if (unlikely(nc_namespace_has_races(pass->candidate.ns)))
		pass->verdict = nc_settle_write(pass->candidate.ns, pass->write);
	else if (unlikely(pass->source->definition.sees_deletes))
		nc_follow_row_move(pass->write->trigger, pass->write->event);
}

static inline bool
maybe_taken(NcNamespace *ns, NcName name, Jsonb *scope, bool filters_missed)
{
	return (!filters_missed && nc_maybe_in_filters(ns->sources, name, scope)) ||
		   (unlikely(nc_settings_use_holds(ns->settings)) &&
			nc_is_maybe_held(&(NcCandidate){ns, name, scope}, ns->sources));
}

/*
 * Look-alikes
 */

/* Refuses a name that looks like one in use, unless the holder has a grant. */
static inline void
check_skeletons(Pass *pass)
{
	NcLayer layer = pass->verdict.layer;

	if (likely(pass->candidate.ns->skeletons == NIL))
		return;
	check_holds_and_rows(pass, pass->candidate.ns->skeletons);
	if (pass->verdict.reason == NC_TOO_SIMILAR &&
		nc_candidate_is_granted(&pass->candidate))
		pass->verdict = (NcVerdict){NC_AVAILABLE, layer};
}

static inline bool
maybe_similar(NcNamespace *ns, NcName name, Jsonb *scope, bool filters_missed)
{
	bool maybe;

	if (likely(ns->skeletons == NIL))
		return false;

	nc_cache_pin();
	maybe = nc_maybe_in_filters(ns->skeletons, name, scope) ||
			(nc_settings_use_holds(ns->settings) &&
			 nc_is_maybe_held(&(NcCandidate){ns, name, scope}, ns->skeletons));
	nc_cache_unpin();
	return maybe;
}

/*
 * The stages, and running them
 */

typedef enum Purpose
{
	CHECK,
	WRITE,
	AUDIT,
	PURPOSES
} Purpose;

typedef enum Reach
{
	ONE_COLUMN, /* runs once for each source; such stages come first */
	NAMESPACE	/* runs once */
} Reach;

typedef struct Stage
{
	Reach reach;

	/* Sets pass->verdict.  NULL if the stage does not apply to the purpose. */
	void (*judge[PURPOSES])(Pass *pass);

	/* For username_maybe_taken(): true if the stage might refuse the name. */
	bool (*maybe)(NcNamespace *ns, NcName name, Jsonb *scope,
				  bool filters_missed);
} Stage;

/*
 * A write skips the constraints, which the executor has applied already, and
 * checks look-alikes as part of write_names().  The audit finds look-alikes
 * separately; see audit_pairs.c.
 */
static const Stage stages[] = {
	{ONE_COLUMN, {check_rules, judge_rules, judge_rules}},
	{ONE_COLUMN, {judge_pattern, judge_pattern, judge_pattern}},
	{ONE_COLUMN, {check_constraints, NULL, audit_constraints}},
	{ONE_COLUMN,
	 {check_lists, judge_lists_and_grants, judge_lists},
	 maybe_listed},
	{NAMESPACE, {check_names, write_names, NULL}, maybe_taken},
	{NAMESPACE, {check_skeletons, NULL, NULL}, maybe_similar},
};

/*
 * Runs the stages that have the given Reach, and returns true if none refused
 * the name.  Unrolling the loop lets the compiler call each stage directly.
 */
static pg_attribute_always_inline bool
run_stages(Pass *pass, Purpose purpose, Reach reach)
{
#pragma GCC unroll 8
	for (int i = 0; i < (int) lengthof(stages); i++)
	{
		if (stages[i].reach != reach || stages[i].judge[purpose] == NULL)
			continue;
		stages[i].judge[purpose](pass);
		if (pass->verdict.reason != NC_AVAILABLE || pass->must_restart)
			return false;
	}
	return true;
}

/*
 * True if some stage might refuse a name, for username_maybe_taken().  This
 * searches no watched table.  "filters_missed" means that the caller has
 * already found the name absent from the filters of ns->sources.
 */
bool
nc_might_be_refused(NcNamespace *ns, NcName name, Jsonb *scope,
					bool filters_missed)
{
#pragma GCC unroll 8
	for (int i = 0; i < (int) lengthof(stages); i++)
	{
		if (stages[i].maybe != NULL &&
			stages[i].maybe(ns, name, scope, filters_missed))
			return true;
	}
	return false;
}

/* Returns the verdict that a stored name would get if it were new. */
NcVerdict
nc_judge_existing_name(NcNamespace *ns, NcSource *source, NcName name,
					   NcConstraintTest test, void *arg)
{
	Pass pass = {{ns, name}, available,	   source,
				 name,		 .test = test, .test_arg = arg};

	run_stages(&pass, AUDIT, ONE_COLUMN);
	return pass.verdict;
}

/*
 * Returns the verdict on a row that was just written, and updates the holds to
 * match.  "new_name" is NULL if the row has no new name to judge.  If
 * nc_namespace_has_races(), the caller must have called nc_cache_pin().
 */
NcVerdict
nc_judge_write(NcNamespace *ns, NcWrittenRow *write, const NcName *new_name,
			   const NcName *old_name)
{
	Pass pass = {{ns, .current_name = old_name},
				 .source = write->trigger->source,
				 .keeps_name = new_name == NULL,
				 .write = write};

	if (new_name != NULL)
		pass.candidate.name = pass.stored = *new_name;
	if (run_stages(&pass, WRITE, ONE_COLUMN))
		run_stages(&pass, WRITE, NAMESPACE);
	return pass.verdict;
}

/* Prepares a check for the stages that look at one source's column. */
static inline void
turn_to_source(Pass *pass, NcSource *source)
{
	const NcCandidate *candidate = &pass->candidate;
	const NcColumn *column = &source->column;

	nc_source_require_exact(source);

	pass->source = source;
	pass->stored = nc_column_fold(column, candidate->name);
	pass->fits = nc_column_fit(column, &pass->stored);
	pass->keeps_name =
		candidate->current_name != NULL && pass->fits &&
		nc_name_equal(pass->stored,
					  nc_column_fold(column, *candidate->current_name));
}

/*
 * Runs a check against this server's tables.  Returns false if a source changed
 * meanwhile, so that the caller must start again.  The caller must have called
 * nc_cache_pin().
 */
bool
nc_judge(NcNamespace *ns, const NcQuestion *question, NcVerdict *verdict)
{
	Jsonb *scope = nc_scope_argument(ns, question->scope);
	Pass pass = {
		{ns, question->name, scope, question->current_name, question->secret}};
	bool passed = true;

	nc_namespace_require_sources(ns);
	if (ns->policies != NIL &&
		!nc_row_security_apply(ns->policies, &question->name, scope))
		elog(ERROR, "cannot make an exact check in a parallel query");

	for (int i = 0; passed && i < list_length(ns->sources); i++)
	{
		turn_to_source(&pass, list_nth(ns->sources, i));
		passed = run_stages(&pass, CHECK, ONE_COLUMN);
	}
	if (passed)
		run_stages(&pass, CHECK, NAMESPACE);
	*verdict = pass.verdict;
	return !pass.must_restart;
}

/*
 * Returns the verdict that inserting exactly this string would get now.  The
 * verdict points into the cache, so use it before the next nc_cache_refresh().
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
