/*
 * build.h
 *		Building a source's filter, one step at a time.
 */
#ifndef NC_BUILD_H
#define NC_BUILD_H

#include "catalog/problem.h"
#include "shmem/next_generation.h"

typedef struct NcBuild NcBuild;

extern NcBuild *nc_build_create(Oid trigger, const NcSizing *requested);
extern NcBuildResult nc_build_continue(NcBuild *build);
extern bool nc_build_has_generation(const NcBuild *build);
extern uint64 nc_build_names(const NcBuild *build);
extern void nc_build_note_failure(NcBuild *build, const char *message,
								  bool out_of_memory);
extern void nc_build_free(NcBuild *build);
extern NcErrorText nc_explain_failed_build(NcBuildResult result);

#endif
