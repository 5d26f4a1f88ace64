/*
 * changes.h
 *		Telling all sessions that one namespace's settings have changed.
 */
#ifndef NC_CHANGES_H
#define NC_CHANGES_H

#include "catalog/cache.h"
#include "core_host.h"

typedef enum NcChange
{
	NC_SETTINGS_CHANGED, /* a rule, an option or a wildcard */
	NC_WORDS_CHANGED,	 /* comes with the former */
	NC_NAME_RESERVED,	 /* an exact one */

	/* Where its row is; see reserved_set.c.  The last is the first of many. */
	NC_ANY_BLOCK_CHANGED,
	NC_BLOCK_GROUP_CHANGED
} NcChange;

extern void nc_change_send(NcName ns, NcChange change);
extern void nc_change_send_now(NcName ns, NcChange change);
extern void nc_change_depend_on(NcCacheEntry *entry, NcName ns,
								NcChange change);
extern void nc_change_recheck_on(NcCacheEntry *entry, NcName ns,
								 NcChange change, NcRecheck recheck, void *arg);

#endif
