/*
 * route.h
 *		Which partition a new row would go to, found with no lock on the table.
 */
#ifndef NC_ROUTE_H
#define NC_ROUTE_H

#include "key/new_row.h"

typedef struct NcRoute NcRoute;

extern bool nc_partition_key_is_plain(Oid table);
extern NcRoute *nc_route_get(Oid table, const NameData *column);
extern const NcKey *nc_route_key(const NcRoute *route);
extern uint64 nc_route_gaps(const NcRoute *route);
extern Oid nc_route_follow(NcRoute *route, const NcValues *inputs);

#endif
