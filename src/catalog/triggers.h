/*
 * triggers.h
 *		Reading pg_trigger, and finding the tables that have our triggers.
 *
 * As in objects.h, no user's table is locked, and what is gone is no error.
 */
#ifndef NC_TRIGGERS_H
#define NC_TRIGGERS_H

#include "catalog/objects.h"
#include "shmem/trigger_list.h"

/* The first arguments of our triggers, which every format version keeps. */
enum
{
	NC_VERSION_ARG,
	NC_NAMESPACE_ARG,
	NC_COLUMN_ARG,
	NC_FIXED_ARGS
};

/* A row of pg_trigger. */
typedef struct NcTrigger
{
	Oid oid;
	Oid table;
	Oid function;
	Oid parent; /* the trigger that it is a partition's clone of, if any */
	NameData name;
	int16 type;			/* TRIGGER_TYPE_* bits */
	char enabled;		/* TRIGGER_FIRES_* or TRIGGER_DISABLED */
	bool unconditional; /* no UPDATE OF, no WHEN, never deferred */
	List *args;			/* of C strings */
	TransactionId xmin; /* these two tell the row's versions apart */
	ItemPointerData ctid;
} NcTrigger;

extern NcTrigger *nc_trigger_fetch(Oid oid);
extern NcTrigger *nc_trigger_named(Oid table, const char *name);
extern List *nc_triggers_on(Oid table);
extern List *nc_tables_with_trigger(NcTriggerField field, const char *value);
extern void nc_trigger_was_created(Oid oid);
extern bool nc_trigger_has_args(const NcTrigger *trigger, List *args);

#endif
