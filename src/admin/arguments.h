/*
 * arguments.h
 *		Unpacking the arguments that several of the DBA's functions take.
 */
#ifndef NC_ARGUMENTS_H
#define NC_ARGUMENTS_H

#include "fmgr.h"

#include "shmem/memory.h"

extern void nc_require_arguments(FunctionCallInfo fcinfo, int first, int last,
								 const char *names);
extern NcSizing nc_sizing_arguments(FunctionCallInfo fcinfo, int rate_arg,
									int capacity_arg);

#endif
