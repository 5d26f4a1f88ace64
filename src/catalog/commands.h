/*
 * commands.h
 *		Spelling out calls of our functions, for messages that give a cure.
 */
#ifndef NC_COMMANDS_H
#define NC_COMMANDS_H

#include "catalog/definition.h"

/* Each returns the call for this source, with all the arguments it needs. */
extern char *nc_watch_call(const NcDefinition *definition);
extern char *nc_unwatch_call(const NcDefinition *definition);
extern char *nc_rebuild_call(const NcDefinition *definition);

#endif
