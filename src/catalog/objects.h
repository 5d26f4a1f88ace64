/*
 * objects.h
 *		Finding the extension's own objects, and its triggers.
 *
 * Nothing here locks a user's table, so anything may be gone by the time it is
 * looked up.  That is never an error.
 */
#ifndef NC_OBJECTS_H
#define NC_OBJECTS_H

#include "access/htup.h"
#include "access/skey.h"
#include "nodes/pg_list.h"

#define NC_TRIGGER_FUNCTION "namecheck_trigger"
#define NC_RULES_TABLE "namecheck_rule"
#define NC_RESERVATIONS_TABLE "namecheck_reservation"

/* A row of pg_trigger. */
typedef struct NcTrigger
{
	Oid oid;
	Oid table;
	Oid parent;
	NameData name;
	int16 type;
	char enabled;
	bool unconditional; /* no UPDATE OF, no WHEN, never deferred */
	List *args;			/* of C strings */
	TransactionId xmin;
	ItemPointerData ctid;
} NcTrigger;

extern List *nc_catalog_rows(Oid catalog, Oid index, AttrNumber column,
							 Oid value);
extern Oid nc_trigger_function(void);
extern Oid nc_extension_table(const char *name);
extern NcTrigger *nc_trigger_fetch(Oid oid);
extern List *nc_triggers_on(Oid table, Oid function);
extern List *nc_triggers_calling(Oid function);
extern char *nc_relation_name(Oid relation);
extern Oid nc_relation_owner(Oid relation);

#endif
