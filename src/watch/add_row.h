/*
 * add_row.h
 *		Telling the filters, here and on standbys, about a row.
 */
#ifndef NC_ADD_ROW_H
#define NC_ADD_ROW_H

#include "commands/trigger.h"

#include "key/evaluate.h"
#include "watch/source.h"

/* A source, as the trigger on its table or on one partition sees it. */
typedef struct NcRowTrigger
{
	Oid trigger;
	NcSource *source;  /* NULL if the trigger names none */
	AttrNumber column; /* in this table; invalid if it does not resolve */
	bool can_hash;
	NcInputMap map;
	TimestampTz failed_in; /* the start of a statement where user code failed */
} NcRowTrigger;

extern NcRowTrigger *nc_row_trigger_get(const TriggerData *event);
extern void nc_add_row(NcRowTrigger *target, const TriggerData *event);
extern bool nc_source_is_being_written(NcSource *source);

#endif
