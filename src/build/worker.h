/*
 * worker.h
 *		The background processes: a database's worker, and a scan's helpers.
 */
#ifndef NC_WORKER_H
#define NC_WORKER_H

#include "build/step.h"

/* These return false if there is no free worker slot, and never wait. */
extern bool nc_worker_launch(void);
extern bool nc_helper_launch(const NcJobTerms *terms, int lane);

extern void nc_workers_wait_for_exit(Oid database);

extern PGDLLEXPORT void nc_worker_main(Datum database);
extern PGDLLEXPORT void nc_helper_main(Datum lane);

#endif
