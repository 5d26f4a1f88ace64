/*
 * claims.c
 *		Computing the keys that a hold, a grant or a written row wants.
 *
 * A candidate makes one claim for each key that its name has in the namespace.
 * Holds, grants and writes share this code so that they agree on those keys.
 */
#include "postgres.h"

#include "core/unicode.h"
#include "holds/holds.h"

/* The arguments and the result of convert_value(). */
typedef struct Conversion
{
	const char *text;
	const NcKeyInput *to;
	Datum value;
} Conversion;

/* The arguments of add_claim_callback(). */
typedef struct ClaimCall
{
	NcCandidate *candidate;
	NcRowSearch search;
} ClaimCall;

/* Appends a claim to a candidate's list, unless the name has no such key. */
static void
append_claim(NcCandidate *candidate, NcHeldName held, NcRowSearch search)
{
	NcClaim *claim;

	if (!held.has_key && !search.in_any_scope)
		return;
	claim = palloc(sizeof(NcClaim));
	*claim = (NcClaim){held, search};
	claim->search.like = held.like;
	candidate->claims = lappend(candidate->claims, claim);
}

/* Adds the claim for the hold_key of search.source, in search.scope_row. */
void
nc_claims_add(NcCandidate *candidate, NcRowSearch search)
{
	NcSource *source = search.source;
	List *row = nc_row_with_name(search.scope_row, source, candidate->name);
	const NcHolds *holds = nc_claims_holds(candidate);
	NcHeldName held;
	NcValues inputs;

	if (row == NIL || source->hold_key == NULL)
		return;

	if (search.in_any_scope)
	{
		/*
		 * An index expression that reads both the name and the scope cannot be
		 * computed from the name alone.  We then hash the name itself, so that
		 * an UPDATE can still compare its old and new claims.
		 */
		held = nc_held_name_in_any_scope(holds, source, candidate->name);
		if (!held.has_key)
			held.key = nc_hash(candidate->name.bytes, candidate->name.length);
	}
	else
		held = nc_held_name_of_inputs(
			holds, source, &inputs,
			nc_row_inputs(row, source->hold_key, &inputs));
	append_claim(candidate, held, search);
}

static void
add_claim_callback(void *arg)
{
	ClaimCall *call = arg;

	nc_claims_add(call->candidate, call->search);
}

static void
convert_value(void *arg)
{
	Conversion *conversion = arg;
	Oid function;
	Oid parameter;

	getTypeInputInfo(conversion->to->base_type, &function, &parameter);
	conversion->value =
		OidInputFunctionCall(function, (char *) conversion->text, parameter,
							 conversion->to->base_typmod);
}

/*
 * Copies a written row's values into search->scope_row, for the first "count"
 * inputs of a key other than the name.  The key may be another table's, so
 * columns are matched by name, and a value of another type is converted through
 * text.
 *
 * If the row lacks one of the columns, as when its table has no tenant, we set
 * search->in_any_scope, so that any value matches.  Returns false if a value
 * cannot be converted, since no row of the key's table can then conflict.
 */
static bool
take_scope_from_row(NcRowSearch *search, const NcKey *key, int count,
					TupleTableSlot *row)
{
	for (int i = NC_NAME_INPUT + 1; i < count; i++)
	{
		const char *column = NameStr(key->inputs[i].name);
		AttrNumber attnum = nc_slot_column(row, column);
		Conversion conversion = {.to = &key->inputs[i]};
		bool isnull;

		if (!AttributeNumberIsValid(attnum))
		{
			search->in_any_scope = true;
			continue;
		}
		conversion.value = slot_getattr(row, attnum, &isnull);
		if (!isnull &&
			TupleDescAttr(row->tts_tupleDescriptor, attnum - 1)->atttypid !=
				key->inputs[i].type)
		{
			conversion.text = nc_column_as_text(row, attnum);
			if (nc_try(convert_value, &conversion) != NULL)
				return false;
		}
		search->scope_row =
			nc_row_with(search->scope_row, column, conversion.value, isnull);
	}
	return true;
}

/*
 * Adds the claim for "key", another unique index of a source.  "first" is the
 * claim for that source's hold_key.
 *
 * For a write, any scope columns that only this index has are read from the row
 * "written".  If the index is on the row's own table, the columns of its
 * predicate are read from that row too.
 */
static void
add_other_key(NcCandidate *candidate, const NcClaim *first, NcKey *key,
			  TupleTableSlot *written, bool is_own_table)
{
	NcSource *source = first->search.source;
	NcRowSearch search = {source, first->search.scope_row,
						  written != NULL ? NC_NO_ROWS : NC_ALL_ROWS,
						  .other_key = key};
	NcRowSearch whole;
	NcHeldName held;

	if (written != NULL &&
		!take_scope_from_row(&search, key, key->nasked, written))
		return;
	whole = search;
	if (is_own_table)
		take_scope_from_row(&whole, key, key->ninputs, written);
	held = nc_held_name_in_other_key(
		nc_claims_holds(candidate), source, key,
		nc_row_with_name(whole.scope_row, source, candidate->name),
		first->held.scope);
	if (held.has_key)
		append_claim(candidate, held, search);
}

/*
 * Adds the claims for the other unique indexes of each source that is already
 * claimed.  "written" is the row for a write, and otherwise NULL.  For a write,
 * these claims are compared only with holds, since a unique index detects
 * duplicate rows by itself.
 */
void
nc_claims_add_other_keys(NcCandidate *candidate, TupleTableSlot *written)
{
	int count = list_length(candidate->claims);
	ListCell *cell;

	for (int i = 0; i < count; i++)
	{
		const NcClaim *first = list_nth(candidate->claims, i);
		const NcClaim *own = linitial(candidate->claims);
		NcSource *source = first->search.source;
		bool is_own_table =
			written != NULL &&
			source->definition.table == own->search.source->definition.table;
		List *keys;

		if (first->search.in_any_scope || !nc_has_other_hold_keys(source))
			continue;
		if (is_own_table)
			keys = nc_other_hold_keys_in(source, written->tts_tableOid);
		else
			keys = nc_other_hold_keys_for(
				source, nc_row_with_name(first->search.scope_row, source,
										 candidate->name));
		foreach(cell, keys)
			add_other_key(candidate, first, lfirst(cell), written,
						  is_own_table);
	}
}

/*
 * Adds a written row's claim in a source other than its own.  If that source's
 * index expression raises an error for the name, no row there can have the
 * name, so no claim is added.
 */
static void
claim_elsewhere(NcCandidate *candidate, const NcSource *own, NcSource *other,
				TupleTableSlot *row)
{
	bool is_exclusive = candidate->ns->is_exclusive;
	ClaimCall call = {candidate,
					  {other, .rivals = is_exclusive ? NC_ALL_ROWS : NC_NO_ROWS,
					   .for_trigger = true}};

	if (other->definition.of_skeletons && nc_sources_share_column(own, other))
		call.search.rivals = NC_OTHER_ROWS;
	else if (other->definition.of_skeletons && !is_exclusive)
		return;
	else if (other->definition.table == own->definition.table)
		call.search.own_row = row;

	if (take_scope_from_row(&call.search, other->hold_key,
							other->hold_key->nasked, row))
		nc_key_accepts(other->hold_key, add_claim_callback, &call);
}

/*
 * Sets the name and the claims of a candidate from one version of a written
 * row, which may be NULL.  The first claim is in the trigger's own source.  If
 * that source's index is partial and omits the row, the row has no claims at
 * all.
 */
void
nc_claims_add_written(NcCandidate *candidate, const NcRowTrigger *trigger,
					  TupleTableSlot *row)
{
	NcNamespace *ns = candidate->ns;
	NcSource *own = trigger->source;
	NcRowSearch search = {own};
	NcHeldName held;
	NcValues inputs;
	ListCell *cell;

	if (row == NULL)
		return;
	nc_key_read_slot(own->hold_key, &trigger->map, row, &inputs);
	if (inputs.nulls[NC_NAME_INPUT])
		return;
	held = nc_held_name_of_inputs(&ns->settings->holds, own, &inputs,
								  NC_ALL_INPUTS);
	if (!held.has_key)
		return;

	candidate->name =
		nc_column_name(&own->column, inputs.values[NC_NAME_INPUT]);
	take_scope_from_row(&search, own->hold_key, own->hold_key->nasked, row);
	append_claim(candidate, held, search);
	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcSource *other = lfirst(cell);

		if (other->definition.trigger != own->definition.trigger &&
			other->hold_key != NULL)
			claim_elsewhere(candidate, own, other, row);
	}
	if (nc_settings_use_holds(ns->settings))
		nc_claims_add_other_keys(candidate, row);
}

/* Returns a written row's values for the scope columns of all its claims. */
Jsonb *
nc_claims_scope(const NcCandidate *candidate, TupleTableSlot *row)
{
	List *names = NIL;
	ListCell *claim;
	ListCell *cell;

	foreach(claim, candidate->claims)
	{
		foreach(cell, ((NcClaim *) lfirst(claim))->search.scope_row)
			names =
				lappend(names, (void *) ((NcKnownColumn *) lfirst(cell))->name);
	}
	return names != NIL ? nc_columns_as_json(row, names) : NULL;
}

/* Makes a candidate with no claims yet.  A NULL secret gives no holder. */
static NcCandidate
start_candidate(NcNamespace *ns, const NcQuestion *question)
{
	NcCandidate candidate = {ns, question->name,
							 nc_scope_argument(ns, question->scope)};

	if (question->secret != NULL)
		candidate.holder =
			nc_holder_of_secret(&ns->settings->holds, *question->secret);
	nc_namespace_require_sources(ns);
	nc_holds_follow_keys(ns);
	return candidate;
}

/* Makes the candidate for a hold, a grant or a release, with all its claims. */
NcCandidate
nc_claims_of_question(NcNamespace *ns, const NcQuestion *question)
{
	NcCandidate candidate = start_candidate(ns, question);
	ListCell *cell;

	foreach(cell, list_concat_copy(ns->sources, ns->skeletons))
	{
		NcSource *source = lfirst(cell);

		nc_source_require_hold_key(source);
		nc_claims_add(&candidate,
					  (NcRowSearch){source,
									nc_scope_row(source, candidate.scope),
									NC_ALL_ROWS});
	}
	nc_claims_add_other_keys(&candidate, NULL);
	return candidate;
}

/* Makes the candidate for a granted wildcard, which conflicts with no row. */
NcCandidate
nc_claims_of_wildcard(NcNamespace *ns, const NcQuestion *question)
{
	NcCandidate candidate = start_candidate(ns, question);
	ListCell *cell;

	candidate.name = nc_case_fold(candidate.name);
	foreach(cell, ns->sources)
	{
		nc_source_require_hold_key(lfirst(cell));
		append_claim(&candidate,
					 nc_held_wildcard(&ns->settings->holds, lfirst(cell),
									  candidate.name, candidate.scope),
					 (NcRowSearch){NULL});
	}
	return candidate;
}
