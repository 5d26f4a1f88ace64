/*
 * add_row.h
 *		Adding a row that was just written to the filters, here and on standbys.
 */
#ifndef NC_ADD_ROW_H
#define NC_ADD_ROW_H

#include "commands/trigger.h"

#include "key/evaluate.h"
#include "watch/source.h"

/* A source, as its row trigger on the table or on one partition sees it. */
typedef struct NcRowTrigger
{
	Oid oid;
	Oid source_trigger;	   /* the same, or the one that it is a clone of */
	TimestampTz failed_in; /* the start of a statement where the key failed */

	uint64 resolved_at; /* nc_cache_version when the rest was set */
	NcSource *source;	/* NULL if the trigger names none */
	AttrNumber column;	/* in this table; invalid if it does not resolve */
	bool is_mapped;		/* the source has a hold_key, and "map" is set */
	NcInputMap map;		/* of that key, which is the filter's if there is one */

	/* Where the source's key_columns are in this table; none if one is not. */
	int nkey_columns;
	AttrNumber key_columns[NC_MAX_INPUTS];
} NcRowTrigger;

extern NcRowTrigger *nc_row_trigger_get(const TriggerData *event);
extern void nc_source_add_name(NcSource *source, Relation table, const char *ns,
							   NcName name);
extern bool nc_add_row(NcRowTrigger *trigger, const TriggerData *event);

#endif
