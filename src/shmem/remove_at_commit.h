/*
 * remove_at_commit.h
 *		Taking deleted names out of a counting generation.
 */
#ifndef NC_REMOVE_AT_COMMIT_H
#define NC_REMOVE_AT_COMMIT_H

#include "shmem/slot.h"

extern void nc_remove_install_hooks(void);
extern void nc_remove_at_commit(NcSlotRef slot, uint64 generation, uint64 hash);

#endif
