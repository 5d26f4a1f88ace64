/*
 * entries.h
 *		The arrays of names and words that the DBA's functions take.
 */
#ifndef NC_ENTRIES_H
#define NC_ENTRIES_H

#include "policy/settings.h"
#include "policy/tables.h"

typedef struct NcEntry
{
	NcName given;  /* trimmed */
	NcName stored; /* and case-folded */
} NcEntry;

extern List *nc_entries_argument(FunctionCallInfo fcinfo, const char *noun);
extern NcParameter nc_entries_parameter(List *entries);
extern NcSettings *nc_settings_argument(FunctionCallInfo fcinfo);

extern void nc_warn_of_entries(List *entries, const char *what,
							   const char *hint);
extern void nc_warn_of_reservations(List *entries, const NcSettings *settings);
extern void nc_warn_of_words(List *entries, NcWordKind kind);

#endif
