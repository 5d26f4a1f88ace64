/*
 * schedule.h
 *		When a source needs a build, and asking a worker for it.
 */
#ifndef NC_SCHEDULE_H
#define NC_SCHEDULE_H

#include "watch/source.h"

extern bool nc_auto_rebuild;

extern void nc_schedule_install_hooks(void);
extern bool nc_schedule_now(void);
extern void nc_schedule_at_commit(void);
extern void nc_schedule_for_reader(NcSource *source);
extern void nc_schedule_for_writer(NcSource *source);
extern void nc_schedule_if_worn(NcSlotRef *handle, double row_estimate);
extern bool nc_generation_is_worn(const NcSlotCopy *report,
								  double row_estimate);
extern bool nc_builds_are_futile(const NcSlotCopy *report);
extern bool nc_source_is_due(NcSource *source);

/* Failures hold off a build only while the source stays as it was. */
static inline uint64
nc_attempt_id(uint64 signature, uint64 stamp)
{
	return signature ^ stamp;
}

#endif
