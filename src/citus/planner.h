/*
 * planner.h
 *		Planning the queries that carry our calls, with no owner's code as the
 *		caller.
 */
#ifndef NC_CITUS_PLANNER_H
#define NC_CITUS_PLANNER_H

#include "executor/spi.h"

extern int nc_execute_routed(SPIPlanPtr plan, Oid table, Datum *values,
							 const char *nulls);
extern void nc_citus_install_planner_hook(void);

#endif
