/*
 * build.h
 *		Building a source's filter, from the plan to the swap.
 */
#ifndef NC_BUILD_H
#define NC_BUILD_H

#include "build/step.h"

extern uint64 nc_rebuild_manually(const NcDefinition *definition,
								  NcSizing requested);
extern NcBuildResult nc_rebuild_if_due(Oid trigger);
extern NcErrorText nc_explain_shortage(NcBuildResult result);

#endif
