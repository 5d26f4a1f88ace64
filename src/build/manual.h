/*
 * manual.h
 *		A build in the caller's own session, for namecheck_rebuild().
 */
#ifndef NC_MANUAL_H
#define NC_MANUAL_H

#include "shmem/memory.h"

extern uint64 nc_build_manually(Oid trigger, NcSizing requested);

#endif
