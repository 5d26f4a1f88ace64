/*
 * rules.h
 *		The parts of a namespace's rules that need the server.
 */
#ifndef NC_RULES_H
#define NC_RULES_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "core/rules.h"
#include "core_host.h"

/* A regular expression that the whole of a name must match. */
typedef struct NcPattern NcPattern;

extern NcRules *nc_rules_from_row(HeapTuple row, TupleDesc desc);
extern NcPattern *nc_pattern_compile(const char *source,
									 const char **why_invalid);
extern bool nc_pattern_matches(NcPattern *pattern, NcName name);
extern const char *nc_pattern_source(const NcPattern *pattern);

#endif
