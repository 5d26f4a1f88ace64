/*
 * case.h
 *		Changing case by Unicode's rules, whatever the locale.
 *
 * A character stays as it is if the database's encoding lacks its other case.
 */
#ifndef NC_CASE_H
#define NC_CASE_H

#include "text/unicode.h"

/* Full case folding, for comparing.  In UTF8, the result is in NFC. */
extern NcName nc_case_fold(NcName name);

/* Full, context-sensitive lowering, as JavaScript's toLowerCase(). */
extern NcName nc_lower(NcName name);

/* The same, but leaves alone the characters that "keep" picks. */
typedef bool (*NcCodeTest)(pg_wchar code, const void *argument);
extern NcName nc_lower_except(NcName name, NcCodeTest keep,
							  const void *argument);

#endif
