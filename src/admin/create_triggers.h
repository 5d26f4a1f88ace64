/*
 * create_triggers.h
 *		Creating our triggers, on watched tables and on the extension's own.
 */
#ifndef NC_CREATE_TRIGGERS_H
#define NC_CREATE_TRIGGERS_H

#include "catalog/definition.h"

extern void nc_create_source_trigger(const NcDefinition *definition, bool row,
									 const NcTrigger *old);
extern void nc_mend_doorway(Oid oid);
extern void nc_protect_doorway(Oid oid);
extern void nc_mend_own_triggers(void);

#endif
