/*
 * lookalikes.c
 *		Deciding which of the rows and holds with a name's look-alike key are in
 *		its way.
 *
 * An equal key only makes a row or a hold a possible look-alike, and the core's
 * pairwise test decides.  That test is not transitive, so having a name gives
 * no right to all the names with its key.  A look-alike is excused only if it
 * also resembles the row's present name, or the name that the holder holds.
 *
 * A hold from release 1.1 has no name, and resembles every name with its key.
 */
#include "postgres.h"

#include "holds/holds.h"

/* Prepares to compare a name, as a source's column stores it, with others. */
NcLikeness *
nc_likeness(const NcHolds *holds, const NcSource *source, NcName name)
{
	NcLikeness *like = palloc(sizeof(NcLikeness));

	*like = (NcLikeness){name, &source->column, holds->rules};
	return like;
}

/* Returns the name's appearance, which most names never need. */
const NcAppearance *
nc_likeness_appearance(NcLikeness *like)
{
	if (!like->has_appearance)
		like->appearance = nc_appearance(like->name, like->rules);
	like->has_appearance = true;
	return &like->appearance;
}

/* The pairwise test.  False if "appearance" is NULL. */
static bool
resembles(const NcLikeness *like, const NcAppearance *appearance, NcName other)
{
	NcAppearance of_other;

	if (appearance == NULL || other.bytes == NULL)
		return appearance != NULL;
	CHECK_FOR_INTERRUPTS();
	of_other = nc_appearance(other, like->rules);
	return nc_appear_alike(appearance, &of_other);
}

/* Returns a hold's name as the column would store it. */
static NcName
name_of_hold(const NcLikeness *like, const NcHold *hold)
{
	NcName name = hold->name;

	if (name.bytes != NULL)
	{
		name = nc_column_fold(like->column, name);
		nc_column_fit(like->column, &name);
	}
	return name;
}

/* True if a hold that has the name's key is on a look-alike of the name. */
bool
nc_hold_is_like(NcLikeness *like, const NcHold *hold)
{
	NcName name = name_of_hold(like, hold);

	return name.bytes == NULL || nc_name_equal(name, like->name) ||
		   resembles(like, nc_likeness_appearance(like), name);
}

/* True if a hold is on a look-alike of like->present or of like->held. */
bool
nc_hold_resembles(const NcLikeness *like, const NcHold *hold,
				  const NcAppearance *appearance)
{
	return resembles(like, appearance, name_of_hold(like, hold));
}

/*
 * True if the holder's own hold, which may be NULL, has kept every rival away
 * from this key of the name.  A hold on another spelling has kept away only its
 * own look-alikes, so that spelling is recorded in the NcLikeness instead.
 */
bool
nc_hold_covers(const NcHeldName *held, const NcHold *own)
{
	NcLikeness *like = held->like;
	NcAppearance *appearance;
	NcName name;

	if (own == NULL || like == NULL)
		return own != NULL;
	name = name_of_hold(like, own);
	if (name.bytes == NULL || nc_name_equal(name, like->name))
		return true;

	like->held = appearance = palloc(sizeof(NcAppearance));
	*appearance = nc_appearance(name, like->rules);
	return false;
}

/*
 * True if a row that has the name's key is in its way.  "is_pending" says that
 * another transaction is inserting the row, and so has yet to meet our hold.
 */
bool
nc_row_is_in_the_way(NcLikeness *like, NcName name, bool is_pending)
{
	CHECK_FOR_INTERRUPTS();
	return nc_names_look_alike(like->name, name, like->rules) &&
		   !resembles(like, like->present, name) &&
		   !(is_pending && resembles(like, like->held, name));
}

/*
 * True if a claim on a look-alike key adds nothing to one that the row had on
 * the same key, for a name with the appearance "before".  Otherwise that name
 * becomes the claim's present one.
 */
bool
nc_likeness_is_kept(NcLikeness *like, const NcAppearance *before)
{
	like->present = before;
	return memcmp(before, nc_likeness_appearance(like), sizeof(*before)) == 0;
}

/*
 * A check's search of a source of look-alikes, whose table the caller has
 * locked.  "row" has the name and the scope.
 */
NcLookup
nc_look_up_similar(NcCandidate *candidate, NcSource *source, List *row,
				   NcName *similar_to)
{
	const NcHolds *holds = nc_claims_holds(candidate);
	NcHeldName held =
		nc_held_name(holds, source, candidate->name, candidate->scope);
	NcRowSearch search = {source, .rivals = NC_ALL_ROWS, .like = held.like};

	if (!held.has_key)
		return NC_LOOKUP_NO_KEY;
	if (candidate->current_name != NULL)
	{
		NcHeldName present = nc_held_name(
			holds, source, *candidate->current_name, candidate->scope);

		if (present.has_key && present.key == held.key &&
			nc_likeness_is_kept(held.like,
								nc_likeness_appearance(present.like)))
			return NC_LOOKUP_NO_KEY;
		search.own_row = nc_own_row_beside(candidate, source);
	}
	return nc_committed_rival_row(&search, row, similar_to);
}
