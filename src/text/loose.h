/*
 * loose.h
 *		A name reduced to what a reader would take it for.
 *
 * This is the skeleton, with digits and signs read as letters ("4dm1n"), "i" as
 * "l", and without case, accents, invisible characters, spaces or punctuation.
 * It suits short lists of words: among all the taken names it matches too much.
 *
 * "*" is punctuation, and no loose text has one.  So a pattern can be split at
 * its stars, made loose piece by piece, and joined with stars again.
 */
#ifndef NC_LOOSE_H
#define NC_LOOSE_H

#include "text/unicode.h"

/* What falls at an offset of the loose text. */
typedef enum NcEdge
{
	NC_NO_EDGE,		   /* within one character, as in the "rn" of an "m" */
	NC_CHARACTER_EDGE, /* between two characters of a word */
	NC_WORD_EDGE	   /* an end, a dropped separator, or where a run of digits
						* and signs starts or stops */
} NcEdge;

typedef struct NcLoose
{
	NcName text;		/* valid in the database's encoding; may be empty */
	const uint8 *edges; /* an NcEdge for each offset, text.length included */
} NcLoose;

/* Room for the loose form of a short ASCII name, and for a last wide copy. */
typedef struct NcLooseBuffer
{
	char bytes[2 * NC_SHORT_NAME_BYTES + 4];
	uint8 edges[2 * NC_SHORT_NAME_BYTES + 4];
} NcLooseBuffer;

extern NcLoose nc_loose(NcName name);

/* The same, but a short ASCII name goes in the buffer with no allocation. */
extern NcLoose nc_loose_in(NcName name, NcLooseBuffer *buffer);

/* Is it an accent, an invisible character, a space or punctuation? */
extern bool nc_loose_drops(pg_wchar code);
extern int nc_loose_ascii_class(char character);

static inline bool
nc_loose_is_word_edge(NcLoose loose, int offset)
{
	return loose.edges[offset] == NC_WORD_EDGE;
}

#endif
