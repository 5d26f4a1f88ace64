/*
 * check.h
 *		The verdict on a name, for checks, writes and the audit.
 */
#ifndef NC_CHECK_H
#define NC_CHECK_H

#include "core/suggest.h"
#include "holds/holds.h"

/*
 * Unpacking a name or namespace argument, which may be arbitrarily long.
 */

/*
 * Detoasts a text argument.  Of a toasted value we fetch at most
 * NC_MAX_NAME_BYTES + 1 bytes, which may end inside a character.  So the caller
 * must reject a result longer than NC_MAX_NAME_BYTES before it decodes any
 * characters.
 */
static inline const text *
nc_text_argument(Datum value)
{
	if (likely(!VARATT_IS_COMPRESSED(DatumGetPointer(value)) &&
			   !VARATT_IS_EXTERNAL(DatumGetPointer(value))))
		return (const text *) DatumGetPointer(value);
	return DatumGetTextPSlice(value, 0, NC_MAX_NAME_BYTES + 1);
}

#define NC_GETARG_TEXT(n) nc_text_argument(PG_GETARG_DATUM(n))
#define NC_GETARG_NAME(n) nc_name_of_text(NC_GETARG_TEXT(n))

/*
 * verdict.c: the stages, for checks, writes and the audit.
 */

/* Returns the name of a constraint that an audited row violates, or NULL. */
typedef const char *(*NcConstraintTest)(void *arg);

extern NcVerdict nc_judge_existing_name(NcNamespace *ns, NcSource *source,
										NcName name, NcConstraintTest test,
										void *arg);
extern NcVerdict nc_judge_write(NcNamespace *ns, NcWrittenRow *write,
								const NcName *new_name, const NcName *old_name);
extern bool nc_might_be_refused(NcNamespace *ns, NcName name, Jsonb *scope,
								bool filters_missed);
extern bool nc_judge(NcNamespace *ns, const NcQuestion *question,
					 NcVerdict *verdict);
extern NcVerdict nc_check(const NcQuestion *question);

/* True if the filter of any of these sources may have the name. */
static inline bool
nc_maybe_in_filters(List *sources, NcName name, Jsonb *scope)
{
	ListCell *cell;

	foreach(cell, sources)
	{
		NcSource *source = lfirst(cell);
		NcValues inputs;

		nc_scope_inputs(source->key, scope, &inputs);
		if (nc_source_maybe_has(source, name, &inputs))
			return true;
	}
	return false;
}

/*
 * audit_pairs.c: finding the pairs of existing names that look alike.
 */

/* An existing name, as the audit reports it. */
typedef struct NcAuditedName
{
	int source; /* position in the namespace's list of sources */
	NcName name;
	const char *scope; /* a JSON object, or "" if the key has no scope */
} NcAuditedName;

typedef struct NcPairSearch NcPairSearch;

/* Callback for a name that looks like an earlier name. */
typedef void (*NcReportPair)(void *arg, NcAuditedName name,
							 NcAuditedName earlier);

extern NcPairSearch *nc_pairs_begin(const NcNamespace *ns);
extern void nc_pairs_add(NcPairSearch *search, const NcAuditedName *name,
						 TupleTableSlot *row, const NcValues *inputs);
extern void nc_pairs_report(NcPairSearch *search, NcReportPair report,
							void *arg);

/* Returns the key whose scope and index predicate the audit uses. */
static inline NcKey *
nc_audited_key(const NcSource *source)
{
	return linitial(source->chosen);
}

/*
 * check.c: what username_check() shares with other SQL functions.
 */

extern char *nc_language_setting; /* namecheck.language */

extern void nc_require_original(FunctionCallInfo fcinfo, const char *name,
								const Oid types[4]);
extern Datum nc_verdict_row(FunctionCallInfo fcinfo, const NcVerdict *verdict);
extern NcName nc_explain(const NcQuestion *question, const char *language,
						 NcReason *reason);

/*
 * hold.c: the SQL functions for holds and grants.
 */

#define NC_MAX_HOLD_DAYS 30

extern NcNamespace *nc_namespace_for_holding(const text *name);

/*
 * maybe.c: username_maybe_taken(), for one name and for an array.
 */

extern void nc_maybe_taken(NcNamespace *ns, Jsonb *scope, const NcName *names,
						   int count, bool *maybes);

/*
 * rules.c: a namespace's rules, for browsers and mirrors.
 */

extern char *nc_rules_json(NcNamespace *ns, const char *language);

/*
 * suggest.c: username_suggest().
 */

extern bool nc_namespace_has_addresses(const NcNamespace *ns);

/*
 * trigger.c: the trigger function of a watched table.
 */

extern bool nc_enforce;

NC_NORETURN extern void nc_refuse_write(const NcSource *source, Relation table,
										NcVerdict verdict);
extern NcNamespace *nc_namespace_of_rows(const NcSource *source);

/*
 * replicated.c: keeping holds and cool-downs in step with a subscription.
 */

extern void nc_follow_replicated_write(TriggerData *event);
extern void nc_follow_replicated_truncate(NcDefinition *definition,
										  Relation table);

/*
 * deferred.c: looking for cool-downs again at commit.
 */

extern void nc_recheck_at_commit(const NcCandidate *contested, Oid table);

#endif
