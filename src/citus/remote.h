/*
 * remote.h
 *		Running our functions on other nodes, over Citus's connections.
 */
#ifndef NC_CITUS_REMOTE_H
#define NC_CITUS_REMOTE_H

#include "citus/request.h"
#include "policy/tables.h"
#include "watch/source.h"

extern void nc_run_utility(const char *command);
extern StringInfo nc_call_at_shard(const NcSource *source, const text *value,
								   const StringInfoData *request);
extern void nc_await_move(const NcSource *source, int place);
extern Datum nc_ask_all_nodes(const char *query);
extern void nc_query_row(const char *query, const NcParameter *parameters,
						 int count, Datum *values, bool *nulls);

#endif
