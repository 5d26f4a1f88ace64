/*
 * schedule.h
 *		When a source needs a build, and asking a worker for it.
 */
#ifndef NC_SCHEDULE_H
#define NC_SCHEDULE_H

#include "watch/source.h"

extern bool nc_auto_rebuild;

extern void nc_schedule_install_hooks(void);
extern NcOwner nc_owner_of_table(Oid table);
extern NcOwner nc_owner_of_trigger(Oid trigger);
extern bool nc_schedule_now(Oid trigger);
extern void nc_schedule_at_commit(Oid trigger);
extern void nc_schedule_for_check(NcSource *source);
extern void nc_schedule_for_write(NcSource *source);
extern bool nc_generation_needs_replacing(const NcSlotCopy *slot,
										  double row_estimate);
extern bool nc_builds_are_futile(const NcSlotCopy *slot);
extern bool nc_source_can_get_slot(NcSource *source);
extern bool nc_source_is_unused(NcSource *source);
extern bool nc_source_is_due(NcSource *source);

/* Tells a source's states apart: failures hold off builds only in the same. */
static inline uint64
nc_source_version(uint64 signature, uint64 stamp)
{
	return signature ^ stamp;
}

#endif
