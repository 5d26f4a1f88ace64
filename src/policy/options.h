/*
 * options.h
 *		A namespace's options, as namecheck_set_option() sets them.
 */
#ifndef NC_OPTIONS_H
#define NC_OPTIONS_H

#include "datatype/timestamp.h"

#include "catalog/problem.h"
#include "policy/rules.h"

/* The columns of namecheck_option, after the namespace. */
#define NC_OPTION_COLUMN 2
#define NC_VALUE_COLUMN 3

#define NC_OWNER_OPTION "owner"
#define NC_OWNERS_OPTION "owners"
#define NC_EXCLUSIVE_OPTION "exclusive"
#define NC_COOLDOWN_OPTION "cooldown"
#define NC_LOOKALIKES_OPTION "lookalikes"

/* All zero where none is set. */
typedef struct NcOptions
{
	List *owners; /* role names; see ownership.h for those in force */
	bool exclusive;
	bool exclusive_is_set; /* if not, see NcNamespace */
	Interval *cooldown;	   /* how long a row keeps a name that it gives up */
	bool lookalikes;	   /* a new name may not resemble one that is in use */
	bool is_copy;		   /* of another node's; see catalog/cluster.h */
	NcPattern *pattern;	   /* the whole of a new name must match it */
	const char
		*why_invalid; /* what is wrong with a value, if its parser says */
} NcOptions;

extern const NcErrorText *
nc_option_parse(NcOptions *options, const char *option, const char *value);
extern const NcErrorText *nc_options_load(NcOptions *options, Oid table,
										  const char *ns);
extern bool nc_interval_is_within(const Interval *interval,
								  const Interval *limit);
extern NcOptions nc_option_require(const char *option, const char *value);
extern List *nc_find_roles(List *names);
extern const char *nc_missing_role(List *names);
extern char *nc_spell_roles(List *roles);

#endif
