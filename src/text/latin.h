/*
 * latin.h
 *		Spelling the letters of any script with a to z.
 */
#ifndef NC_LATIN_H
#define NC_LATIN_H

#include "text/unicode.h"

/*
 * Appends the spelling of string.codes[position], which may be empty, or may
 * replace the vowel that "result" ends in.  Returns false if there is none.
 */
extern bool nc_append_latin(NcCodes *result, NcCodes string, int position);

#endif
