/*
 * idle_trigger.c
 *		A row trigger that does nothing: the least that a watch can cost.
 */
#include "postgres.h"

#include "fmgr.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(idle_trigger);

Datum
idle_trigger(PG_FUNCTION_ARGS)
{
	return PointerGetDatum(NULL);
}
