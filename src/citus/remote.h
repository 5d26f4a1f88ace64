/*
 * remote.h
 *		Running our functions on other nodes, over Citus's connections.
 */
#ifndef NC_CITUS_REMOTE_H
#define NC_CITUS_REMOTE_H

#include "policy/tables.h"
#include "watch/source.h"

/* A call of one of the extension's functions. */
typedef struct NcCall
{
	const char *function;
	const NcParameter *arguments;
	int count;
} NcCall;

extern void nc_run_utility(const char *command);
extern const char *nc_qualified_function(const char *function);
extern char *nc_spell_call(NcCall call);
extern bool nc_call_at_shard(const NcSource *source, const text *value,
							 NcCall call, Datum *result);
extern void nc_await_move(const NcSource *source, int place);
extern bool nc_citus_can_reach_all_nodes(void);
extern void nc_call_on_other_nodes(NcCall call, Oid user);
extern Datum nc_ask_all_nodes(const char *query);
extern void nc_query_row(const char *query, const NcParameter *parameters,
						 int count, Datum *values, bool *nulls);

#endif
