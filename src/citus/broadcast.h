/*
 * broadcast.h
 *		Sending a change to all other nodes, authenticated and atomically.
 */
#ifndef NC_CITUS_BROADCAST_H
#define NC_CITUS_BROADCAST_H

#include "citus/request.h"

extern void nc_broadcast_install_hooks(void);
extern bool nc_citus_can_reach_all_nodes(void);
extern void nc_broadcast(const NameData *ns, const StringInfoData *request,
						 Oid user);
extern void nc_require_ticket(const NameData *ns,
							  const StringInfoData *request);

#endif
