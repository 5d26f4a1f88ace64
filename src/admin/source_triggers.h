/*
 * source_triggers.h
 *		Finding, installing and dropping the two triggers that make a source.
 */
#ifndef NC_SOURCE_TRIGGERS_H
#define NC_SOURCE_TRIGGERS_H

#include "storage/lockdefs.h"

#include "catalog/definition.h"

extern void nc_lock_own_table(Oid table, LOCKMODE mode);
extern NcDefinition *nc_installed_definition(const NcDefinition *wanted);
extern bool nc_source_is_installed(const NcDefinition *definition);
extern void nc_source_install(const NcDefinition *definition);
extern bool nc_source_uninstall(const NcDefinition *definition);

#endif
