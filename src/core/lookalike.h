/*
 * lookalike.h
 *		Which names look alike.
 *
 * A coarse key finds the candidates, and a pairwise test decides.  Two names
 * that pass the test always have the same key, whatever the separators.
 */
#ifndef NC_CORE_LOOKALIKE_H
#define NC_CORE_LOOKALIKE_H

#include "core/rules.h"

/*
 * lookalike_key.c
 */

/* Room for the key of any ordinary name. */
typedef struct NcKeyBuffer
{
	char bytes[4 * NC_SHORT_NAME_BYTES];
} NcKeyBuffer;

extern NcName nc_lookalike_key(NcName name, NcKeyBuffer *buffer);
extern bool nc_code_has_key(NcCode code);

/*
 * lookalike.c
 */

/* The ways in which the pairwise test reads a name. */
typedef enum NcReading
{
	NC_AS_WRITTEN, /* its skeleton, in which case is folded last */
	NC_LOWERED,	   /* the skeleton of its lower-case form */
	NC_WITH_CASE,  /* its skeleton, with case kept */
	NC_RAISED,	   /* the skeleton of its upper-case form, with case kept */
	NC_READINGS
} NcReading;

/* Each reading is made with the looks before NFKC, and with those after. */
#define NC_LOOK_VARIANTS 2

/* The hashes of a name's readings, which are all that the test compares. */
typedef struct NcAppearance
{
	uint64_t hashes[NC_READINGS][NC_LOOK_VARIANTS];
} NcAppearance;

/* Returns the reading of another name that a reading is compared with. */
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
