/*
 * definition.h
 *		What namecheck_watch() was told, as its triggers store it.
 */
#ifndef NC_DEFINITION_H
#define NC_DEFINITION_H

#include "shmem/memory.h"
#include "catalog/objects.h"

#define NC_DEFAULT_NAMESPACE "default"

typedef enum NcFold
{
	NC_FOLD_NONE,
	NC_FOLD_LOWER,
	NC_FOLD_UPPER
} NcFold;

typedef struct NcDefinition
{
	Oid trigger;
	Oid table;
	bool from_truncate_trigger; /* read from the TRUNCATE trigger, not the row
								   trigger */
	bool unreadable; /* only the namespace and the column are known */
	NameData ns;	 /* empty for the extension's own table of reservations */
	NameData column;
	NameData index; /* empty unless one was named */
	NcFold fold;
	NcSizing sizing;
	bool counting;
} NcDefinition;

extern NcDefinition *nc_definition_read(const NcTrigger *trigger);
extern List *nc_definition_args(const NcDefinition *definition);
extern int16 nc_definition_events(const NcDefinition *definition);
extern bool nc_definition_same_source(const NcDefinition *a,
									  const NcDefinition *b);
extern char *nc_definition_watch_call(const NcDefinition *definition);
extern char *nc_definition_unwatch_call(const NcDefinition *definition);
extern char *nc_rebuild_call(const NcDefinition *definition);
extern bool nc_fold_parse(const char *name, NcFold *fold);

static inline bool
nc_definition_is_internal(const NcDefinition *definition)
{
	return NameStr(definition->ns)[0] == '\0';
}

#endif
