/*
 * lists.h
 *		The stages of the verdict that go by lists: reserved, then blocked.
 */
#ifndef NC_LISTS_H
#define NC_LISTS_H

#include "policy/namespace.h"

extern NcVerdict nc_judge_by_lists(NcSettings *settings, NcSource *source,
								   NcName name, const NcName *current_name);
extern bool nc_is_listed(const NcNamespace *ns, NcName name);

static inline bool
nc_has_lists(const NcSettings *settings)
{
	return settings->reservations.any || settings->blocklist.any;
}

#endif
