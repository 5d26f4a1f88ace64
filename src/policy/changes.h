/*
 * changes.h
 *		Telling all sessions that one namespace's settings have changed.
 */
#ifndef NC_CHANGES_H
#define NC_CHANGES_H

#include "catalog/cache.h"
#include "text/name.h"

typedef enum NcChange
{
	NC_SETTINGS_CHANGED, /* a rule, an option or a wildcard */
	NC_NAME_RESERVED	 /* matters only where none was before */
} NcChange;

extern void nc_change_send(NcName ns, NcChange change);
extern void nc_change_send_now(NcName ns, NcChange change);
extern void nc_change_depend_on(NcCacheEntry *entry, NcName ns,
								NcChange change);

#endif
