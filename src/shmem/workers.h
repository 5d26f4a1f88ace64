/*
 * workers.h
 *		Starting background processes, and passing requests to them.
 *
 * What they do once started is in build/worker.c.
 */
#ifndef NC_WORKERS_H
#define NC_WORKERS_H

#include "shmem/memory.h"

/* For any backend.  None raises an error; only the last waits. */
extern void nc_requests_add(NcRequests *requests, Oid trigger);
extern bool nc_worker_request(const NcRequests *requests, NcOwner owner);
extern bool nc_helpers_are_in_the_way(void);
extern bool nc_helper_launch(int number, const void *extra, Size size);
extern void nc_workers_wait_for_exit(Oid database);

/* For a worker. */
extern bool nc_worker_register(Oid database);
extern void nc_worker_take_requests(NcRequests *requests);
extern void nc_worker_charge_to(NcOwner owner);
extern bool nc_worker_must_make_way(void);
extern bool nc_worker_leave_unless_asked(void);

extern void nc_nap(int milliseconds);

#endif
