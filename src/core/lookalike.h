/*
 * lookalike.h
 *		Deciding whether two names look alike.
 *
 * The look-alike key finds candidates in an index, and a pairwise test then
 * decides.  Two names that pass the test always have equal keys, whichever
 * separators the namespace has.
 */
#ifndef NC_CORE_LOOKALIKE_H
#define NC_CORE_LOOKALIKE_H

#include "core/rules.h"

/*
 * lookalike_key.c
 */

/* Room for the key of any name of ordinary length. */
typedef struct NcKeyBuffer
{
	char bytes[4 * NC_SHORT_NAME_BYTES];
} NcKeyBuffer;

extern NcName nc_lookalike_key(NcName name, NcKeyBuffer *buffer);
extern bool nc_code_has_key(NcCode code);

/*
 * lookalike.c
 */

/* The forms in which the pairwise test compares a name, called its readings. */
typedef enum NcReading
{
	NC_AS_WRITTEN, /* the skeleton, with case folded last */
	NC_LOWERED,	   /* the skeleton of the lower-case form */
	NC_WITH_CASE,  /* the skeleton, with case kept */
	NC_RAISED,	   /* NC_WITH_CASE of the upper-case form */
	NC_READINGS
} NcReading;

/*
 * Each reading has two variants: one uses nc_code_look(), and the other
 * nc_code_look_after_nfkc().
 */
#define NC_LOOK_VARIANTS 2

/* The hashes of a name's readings.  The pairwise test compares only these. */
typedef struct NcAppearance
{
	uint64_t hashes[NC_READINGS][NC_LOOK_VARIANTS];
} NcAppearance;

/*
 * Says which reading of one name is compared with "reading" of the other name.
 */
static inline NcReading
nc_opposite_reading(NcReading reading)
{
	return reading == NC_WITH_CASE ? NC_RAISED :
		   reading == NC_RAISED	   ? NC_WITH_CASE :
									 reading;
}

extern int nc_code_look(NcCode code, NcCode *result);
extern int nc_code_look_after_nfkc(NcCode code, NcCode *result);
extern NcAppearance nc_appearance(NcName name, const NcRules *rules);
extern bool nc_appear_alike(const NcAppearance *a, const NcAppearance *b);
extern bool nc_names_look_alike(NcName a, NcName b, const NcRules *rules);

#endif
