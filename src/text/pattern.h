/*
 * pattern.h
 *		A regular expression that the whole of a name must match.
 */
#ifndef NC_PATTERN_H
#define NC_PATTERN_H

#include "text/name.h"

typedef struct NcPattern NcPattern;

extern NcPattern *nc_pattern_compile(const char *source,
									 const char **why_invalid);
extern bool nc_pattern_matches(NcPattern *pattern, NcName name);
extern const char *nc_pattern_source(const NcPattern *pattern);

#endif
