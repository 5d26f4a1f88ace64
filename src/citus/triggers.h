/*
 * triggers.h
 *		Creating and dropping our triggers on a Citus table and its shards.
 */
#ifndef NC_CITUS_TRIGGERS_H
#define NC_CITUS_TRIGGERS_H

#include "catalog/definition.h"

extern void nc_citus_create_trigger(const NcDefinition *definition,
									const char *name, bool row);
extern void nc_citus_drop_trigger(const NcTrigger *trigger);
extern void nc_citus_install_trigger_hook(void);

#endif
