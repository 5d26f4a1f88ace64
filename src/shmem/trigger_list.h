/*
 * trigger_list.h
 *		A shared list of the tables that may have one of our triggers.
 */
#ifndef NC_TRIGGER_LIST_H
#define NC_TRIGGER_LIST_H

#include "nodes/pg_list.h"

/* What a trigger can be looked up by. */
typedef enum NcTriggerField
{
	NC_BY_NAMESPACE,
	NC_BY_TRIGGER_NAME,
	NC_TRIGGER_FIELDS
} NcTriggerField;

/* As a hash in the list or in a search, this matches every other. */
#define NC_ANY_HASH 0

typedef struct NcListedTrigger
{
	Oid database;
	Oid table;
	uint32 hashes[NC_TRIGGER_FIELDS]; /* of the fields' strings */
} NcListedTrigger;

extern void nc_trigger_list_request(void);
extern void nc_trigger_list_attach(void);

/* These do nothing, or find nothing, when the library is not preloaded. */
extern bool nc_trigger_list_search(NcTriggerField field, uint32 hash,
								   List **tables, uint64 *resets);
extern void nc_trigger_list_fill(List *triggers, uint64 resets);
extern void nc_trigger_list_add(const NcListedTrigger *trigger);
extern void nc_trigger_list_reset(Oid database);

static inline bool
nc_listed_trigger_matches(const NcListedTrigger *trigger, NcTriggerField field,
						  uint32 hash)
{
	return hash == trigger->hashes[field] || hash == NC_ANY_HASH ||
		   trigger->hashes[field] == NC_ANY_HASH;
}

#endif
