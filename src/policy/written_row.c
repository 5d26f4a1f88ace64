/*
 * written_row.c
 *		What a write means for holds, cool-downs and other tables.
 *
 * A row takes the keys that its new version has and its old one lacks, and
 * gives up those that only the old one has.  So a row whose name stays is never
 * refused, whatever it resembles and whichever other table has the name.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/timestamp.h"

#include "catalog/subtransaction.h"
#include "key/compare.h"
#include "key/new_row.h"
#include "policy/claims.h"
#include "policy/holder.h"
#include "policy/rival_rows.h"
#include "policy/row_move.h"
#include "policy/written_row.h"

/* The old or the new version of a row. */
typedef struct Version
{
	NcNamespace *ns;
	const NcRowTrigger *trigger;
	TupleTableSlot *slot;  /* NULL if there is no such version */
	NcValues inputs;	   /* of the source's hold_key */
	NcClaims claims;	   /* none if the index leaves the row out */
	NcHolder row;		   /* set only where cool-downs can matter */
	const NcRowMove *move; /* in place of claims, if in another partition */
} Version;

/* Can a write work out its name's key in another source, without failing? */
static bool
can_claim_in(const NcSource *own, const NcSource *other)
{
	return other->hold_key != NULL &&
		   nc_keys_have_same_scope(own->hold_key, other->hold_key) &&
		   (other->hold_key->form != NC_KEY_GENERAL ||
			nc_sources_agree(own, other));
}

/* Adds the claims in the other sources, and then those on skeletons. */
static void
claim_elsewhere(Version *version, List *scope_row)
{
	const NcSource *own = version->trigger->source;
	bool exclusive = version->ns->settings->options.exclusive;
	ListCell *cell;

	foreach(cell, version->ns->sources)
	{
		NcSource *other = lfirst(cell);
		bool is_rival = exclusive &&
						other->definition.table != own->definition.table &&
						nc_sources_agree(own, other);
		NcRivalRows rivals = is_rival ? NC_ALL_ROWS : NC_NO_ROWS;

		if (other->definition.trigger != own->definition.trigger &&
			can_claim_in(own, other))
			nc_claims_add(&version->claims, other, scope_row, rivals);
	}

	foreach(cell, version->ns->skeletons)
	{
		NcSource *other = lfirst(cell);

		if (nc_sources_share_column(own, other))
			nc_claims_add(&version->claims, other, scope_row, NC_OTHER_ROWS);
		else if (exclusive &&
				 other->definition.table != own->definition.table &&
				 nc_keys_have_same_scope(own->hold_key, other->hold_key))
			nc_claims_add(&version->claims, other, scope_row, NC_ALL_ROWS);
	}
}

/* Works out a version's claims.  The first is in its own source. */
static void
find_claims(void *arg)
{
	Version *version = arg;
	NcSource *source = version->trigger->source;
	const NcKey *key = source->hold_key;
	const NcValues *inputs = &version->inputs;
	NcClaim *own = palloc0(sizeof(NcClaim));

	own->source = source;
	own->held = nc_held_name_of_inputs(&version->ns->settings->holds, source,
									   inputs, NC_ALL_INPUTS);
	if (!own->held.has_key)
		return;

	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
		own->scope_row =
			nc_row_with(own->scope_row, NameStr(key->inputs[i].name),
						inputs->values[i], inputs->nulls[i]);
	version->claims.name =
		nc_column_name(&source->column, inputs->values[NC_NAME_INPUT]);
	version->claims.list = list_make1(own);
	claim_elsewhere(version, own->scope_row);
}

/* A user's key function can fail for us, though it has worked for the index. */
static void
read_claims(Version *version)
{
	ErrorData *error = NULL;

	if (version->slot == NULL || version->inputs.nulls[NC_NAME_INPUT])
		return;

	if (version->trigger->source->hold_key->plain)
		find_claims(version);
	else
		error = nc_try(find_claims, version);
	if (error == NULL)
		return;

	version->claims.list = NIL;
	ereport(
		WARNING,
		(errcode(error->sqlerrcode),
		 errmsg(
			 "could not compare a name in namespace \"%s\" with its holds and other tables: %s",
			 NameStr(version->ns->name), error->message)));
}

static void
start_version(Version *version, NcNamespace *ns, const NcRowTrigger *trigger,
			  TupleTableSlot *slot)
{
	version->ns = ns;
	version->trigger = trigger;
	version->slot = slot;
	version->claims = (NcClaims){ns->settings};
	version->row = (NcHolder){false};
	version->move = NULL;
	if (slot != NULL)
		nc_key_read_slot(trigger->source->hold_key, &trigger->map, slot,
						 &version->inputs);
}

/* Is this an UPDATE that leaves alone all that the key reads? */
static bool
has_same_inputs(const Version *old, const Version *new, Relation table)
{
	const NcRowTrigger *trigger = old->trigger;

	if (old->slot == NULL || new->slot == NULL)
		return false;

	for (int i = 0; i < trigger->source->hold_key->ninputs; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(RelationGetDescr(table), trigger->map.attnums[i] - 1);

		if (old->inputs.nulls[i] != new->inputs.nulls[i] ||
			(!old->inputs.nulls[i] &&
			 !datum_image_eq(old->inputs.values[i], new->inputs.values[i],
							 column->attbyval, column->attlen)))
			return false;
	}
	return true;
}

/* Returns those of one version's claims whose keys another does not have. */
static NcClaims
claims_only_of(const Version *version, const Version *other)
{
	NcClaims only = version->claims;
	ListCell *cell;
	ListCell *theirs;

	only.list = list_copy(only.list);
	foreach(cell, version->claims.list)
	{
		const NcClaim *claim = lfirst(cell);

		if (other->move != NULL && nc_row_move_has(other->move, claim))
			only.list = list_delete_ptr(only.list, lfirst(cell));
		foreach(theirs, other->claims.list)
		{
			const NcClaim *their = lfirst(theirs);

			if (their->source == claim->source &&
				their->held.key == claim->held.key)
				only.list = list_delete_ptr(only.list, lfirst(cell));
		}
	}
	return only;
}

/*
 * Takes the new version's name, unless somebody has a better claim.  One who
 * has a hold has won the race before, and must not lose it now to a latecomer.
 */
static NcVerdict
take_name(Version *new, Version *old, NcVerdict so_far, bool enforce)
{
	NcClaims *claims = &new->claims;
	NcClaimant *claimant = &claims->claimant;
	NcVerdict verdict = {NC_AVAILABLE};
	NcClaims wanted;

	if (claims->settings->holds.any)
		claimant->holder = nc_session_holder(&claims->settings->holds);
	claimant->is_granted = nc_claims_are_granted(claims);
	claimant->rows = list_make1(&old->row);
	if (so_far.reason != NC_AVAILABLE && !claimant->is_granted)
		return so_far;

	nc_claims_use_holds(claims);
	wanted = claims_only_of(new, old);
	if (enforce)
		verdict = nc_claims_race(&wanted);
	if (verdict.reason != NC_AVAILABLE)
		return verdict;

	if (claimant->is_granted)
		nc_claims_drop(claims, &claimant->holder, NC_GRANT, NIL);
	nc_claims_drop(claims, &old->row, NC_COOLDOWN, NIL);
	return verdict;
}

static bool
differs_only_in_case(const Version *old, const Version *new)
{
	if (new->claims.list == NIL)
		return false;
	return nc_caseless_hash(&new->claims) ==
		   (old->move != NULL ? old->move->caseless :
								nc_caseless_hash(&old->claims));
}

/* Has some row the old name still, as after a statement that swaps two? */
static bool
is_still_taken(const Version *old)
{
	const NcClaim *own = linitial(old->claims.list);
	NcRival rival = nc_rival_row(own->source, old->claims.name, own->scope_row,
								 false, false);

	return nc_rival_found(&rival) && !TransactionIdIsValid(rival.pending);
}

/* Keeps the old version's name for a row, or for nobody. */
static void
give_up_name(Version *old, Version *new, NcHolder keeper)
{
	NcSettings *settings = old->ns->settings;
	NcClaims given_up = claims_only_of(old, new);

	if (given_up.list == NIL || differs_only_in_case(old, new) ||
		is_still_taken(old))
		return;

	given_up.claimant.holder = keeper;
	nc_claims_store(&given_up, NC_COOLDOWN,
					nc_time_from_now(settings->options.cooldown));
	nc_holds_sweep(&settings->holds);
}

/* Works out which row each version is. */
static void
identify(Version *old, Version *new, Relation table)
{
	const NcSource *source = old->trigger->source;

	if (new->slot != NULL)
		new->row = nc_holder_of_row(source, table, new->slot);
	if (old->slot != NULL)
		old->row = nc_holder_of_row(source, table, old->slot);
	else if (old->move != NULL)
		old->row = old->move->row;
}

/* Ends the cool-downs that a move began before it knew the new name. */
static void
cancel_cooldown(const Version *old)
{
	for (int i = 0; i < old->move->nkeys; i++)
		nc_holds_drop(&old->ns->settings->holds, &old->row, NC_COOLDOWN,
					  &(NcHeldName){true, old->move->keys[i]}, NIL);
}

/* A row that is leaving for another partition keeps its name for itself. */
static void
start_cooldown(Version *old, Version *new, bool is_leaving)
{
	if (old->move == NULL)
		give_up_name(old, new, is_leaving ? old->row : new->row);
	else if (differs_only_in_case(old, new))
		cancel_cooldown(old);
}

/*
 * Finishes the verdict on a written row, whose name is in the filters by now,
 * and keeps the holds in step with it.  "so_far" is a refusal that a grant can
 * lift, or none.  Without "enforce" there is no race.
 *
 * The cache must be pinned, and the trigger mapped.
 */
NcVerdict
nc_settle_write(NcNamespace *ns, const NcRowTrigger *trigger,
				const TriggerData *event, NcVerdict so_far, bool enforce)
{
	bool inserting = TRIGGER_FIRED_BY_INSERT(event->tg_event);
	bool cools_down = ns->settings->options.cooldown != NULL;
	bool is_leaving = nc_row_is_leaving(event);
	NcVerdict verdict = so_far;
	NcRowMove move;
	Version old;
	Version new;

	if (TRIGGER_FIRED_BY_DELETE(event->tg_event) && !cools_down && !is_leaving)
		return verdict;

	start_version(&old, ns, trigger, inserting ? NULL : event->tg_trigslot);
	start_version(&new, ns, trigger,
				  inserting ? event->tg_trigslot : event->tg_newslot);
	if (has_same_inputs(&old, &new, event->tg_relation))
		return verdict;

	if (inserting && nc_row_move_end(trigger->source_trigger, event, &move))
		old.move = &move;
	read_claims(&old);
	read_claims(&new);

	/* Cool-downs that have begun go on, even if the option is off by now. */
	if (cools_down || (ns->settings->holds.any && (!inserting || old.move)))
		identify(&old, &new, event->tg_relation);
	if (new.claims.list != NIL)
		verdict = take_name(&new, &old, so_far, enforce);
	if (verdict.reason != NC_AVAILABLE)
		return verdict;

	if (cools_down)
		start_cooldown(&old, &new, is_leaving);
	if (is_leaving)
		nc_row_move_begin(trigger->source_trigger, event, &old.claims, old.row);
	else if (!nc_same_holder(&old.row, &new.row))
		nc_holds_hand_over(&ns->settings->holds, &old.row, &new.row);
	return verdict;
}
