/*
 * skeleton.h
 *		A key that is the same for names that look the same.
 *
 * Skeletons are stored in indexes, so no result may ever change.  Newer data
 * needs new functions.
 */
#ifndef NC_SKELETON_H
#define NC_SKELETON_H

#include "text/unicode.h"

#define NC_SHORT_SKELETON_BYTES (2 * NC_SHORT_NAME_BYTES)

/* Drops the characters in "ignore", and punctuation that looks like them. */
extern NcName nc_skeleton(NcName name, NcName ignore);

/*
 * The same with nothing ignored, into NC_SHORT_SKELETON_BYTES of the caller's.
 * Returns false if the name is not ASCII, or is too long.
 */
extern bool nc_skeleton_of_ascii(NcName name, char *buffer, int *length);

/* Do two characters look the same?  Here case counts: "a" is not like "A". */
extern bool nc_codes_look_alike(pg_wchar a, pg_wchar b);

/* The one character that stands for all that look like this one, or 0. */
extern pg_wchar nc_code_model(pg_wchar code);

#endif
