/*
 * options.h
 *		A namespace's options, as namecheck_set_option() sets them.
 */
#ifndef NC_OPTIONS_H
#define NC_OPTIONS_H

#include "catalog/problem.h"

/* The columns of namecheck_option, after the namespace. */
#define NC_OPTION_COLUMN 2
#define NC_VALUE_COLUMN 3

#define NC_OWNERS_OPTION "owners"

/* All zero where none is set. */
typedef struct NcOptions
{
	List *owners;	 /* role names; only their tables can be sources */
	bool lookalikes; /* a new name may not resemble another */
} NcOptions;

extern const NcErrorText *
nc_option_parse(NcOptions *options, const char *option, const char *value);
extern const NcErrorText *nc_options_load(NcOptions *options, Oid table,
										  const char *ns);
extern bool nc_options_admit_owner(const NcOptions *options, Oid role);
extern const char *nc_options_missing_owner(const NcOptions *options);

#endif
