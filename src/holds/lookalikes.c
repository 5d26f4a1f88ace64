/*
 * lookalikes.c
 *		Applying the pairwise test to the rows and holds that have the same
 *		look-alike key as a wanted name.
 *
 * An equal key only makes a row or a hold a possible look-alike, and the core's
 * pairwise test decides.  That test is not transitive, so a row that is renamed
 * can gain new look-alikes even if its key stays the same.  We therefore ignore
 * a look-alike only if it also resembles the row's present name, or a name that
 * the holder already holds.
 *
 * A hold from release 1.1 stores no name, so if its key matches, we assume that
 * it is on the wanted name itself.
 */
#include "postgres.h"

#include "holds/holds.h"

/* Returns the wanted name's appearance, which is computed on first use. */
const NcAppearance *
nc_likeness_appearance(NcLikeness *like)
{
	if (!like->has_appearance)
		like->appearance = nc_appearance(like->name, like->rules);
	like->has_appearance = true;
	return &like->appearance;
}

/*
 * Records the appearance of the row's present name, which has the same
 * look-alike key as the wanted name.  Returns true if the two appearances are
 * identical, in which case the wanted name can have no new look-alikes.
 */
bool
nc_likeness_is_kept(NcLikeness *like, const NcAppearance *present)
{
	like->present = present;
	return memcmp(present, nc_likeness_appearance(like), sizeof(*present)) == 0;
}

/* Runs the pairwise test.  Returns false if "appearance" is NULL. */
static bool
resembles(const NcLikeness *like, const NcAppearance *appearance, NcName other)
{
	NcAppearance of_other;

	if (appearance == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	of_other = nc_appearance(other, like->rules);
	return nc_appear_alike(appearance, &of_other);
}

/* Returns a hold's name as the column would store it. */
static NcName
name_of_hold(const NcLikeness *like, const NcHold *hold)
{
	NcName name = hold->name;

	if (name.bytes == NULL)
		return like->name;
	name = nc_column_fold(like->column, name);
	nc_column_fit(like->column, &name);
	return name;
}

/* True if a key is one of like->former_keys.  "like" may be NULL. */
bool
nc_is_former_key(const NcLikeness *like, uint64 key)
{
	for (int i = 0; like != NULL && i < like->nformer_keys; i++)
	{
		if (like->former_keys[i] == key)
			return true;
	}
	return false;
}

/* True if a hold is on the wanted name, or on a look-alike of it. */
bool
nc_hold_is_like(NcLikeness *like, const NcHold *hold)
{
	NcName name = name_of_hold(like, hold);

	return nc_name_equal(name, like->name) ||
		   resembles(like, nc_likeness_appearance(like), name);
}

/* True if a hold's name resembles an appearance, which may be NULL. */
bool
nc_hold_resembles(const NcLikeness *like, const NcHold *hold,
				  const NcAppearance *appearance)
{
	return resembles(like, appearance, name_of_hold(like, hold));
}

/*
 * True if "own", the holder's own hold on a key, has already excluded every
 * rival for the wanted name under that key.  "own" is NULL if there is no such
 * hold, and "like" is NULL unless the key is a look-alike key.
 *
 * If the hold is on another name with the same look-alike key, it has excluded
 * only that name's look-alikes.  We then record that name in like->held, and
 * return false.  We also return false if release 1.1 stored the hold under a
 * different key, the skeleton, which matches fewer names than the look-alike
 * key.
 */
bool
nc_hold_covers(NcLikeness *like, const NcHold *own)
{
	NcAppearance *appearance;
	NcName name;

	if (own == NULL || like == NULL)
		return own != NULL;
	name = name_of_hold(like, own);
	if (nc_name_equal(name, like->name))
		return !nc_is_former_key(like, own->key);

	like->held = appearance = palloc(sizeof(NcAppearance));
	*appearance = nc_appearance(name, like->rules);
	return false;
}

/*
 * True if another row's name conflicts with the wanted name.  "is_pending"
 * means that another transaction is inserting the row.  If such a row resembles
 * a name that we hold, its writer will find our hold and fail, so we ignore it.
 */
bool
nc_row_is_too_similar(NcLikeness *like, NcName name, bool is_pending)
{
	CHECK_FOR_INTERRUPTS();
	return nc_names_look_alike(like->name, name, like->rules) &&
		   !resembles(like, like->present, name) &&
		   !(is_pending && resembles(like, like->held, name));
}
