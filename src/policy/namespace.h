/*
 * namespace.h
 *		The sources that share names, as a check or a DBA's function needs them.
 *
 * Call nc_cache_refresh() first.  What these functions return is the cache's.
 */
#ifndef NC_NAMESPACE_H
#define NC_NAMESPACE_H

#include "policy/outcomes.h"
#include "policy/settings.h"

typedef struct NcNamespace
{
	NameData name; /* padded with zeros */
	int name_length;
	uint64 version; /* all this is good while nc_cache_version is the same */
	MemoryContext memory;

	NcSettings *settings;
	const NcErrorText *problem; /* why no check can be answered, or NULL */
	List *sources;				/* the oldest first */
	List *skeletons; /* the sources for "lookalikes" that have their index */
	List *left_out;	 /* strangers' triggers, which have no effect */
	bool
		is_exclusive; /* there are several sources, and a write asks them all */
	int64 layout;	  /* stands for all their keys; see derived_keys.c */
	bool is_shared_by_chance; /* by several owners, with none recorded yet */
	bool is_sharded;		  /* some source is; see cluster.h */
	bool takes_scope;		  /* some source's key has one */

	/* Set by privileges.c. */
	Oid admitted_user;	/* who was last found to be allowed to check */
	List *policies;		/* of NcRowSecurity, for that user */
	Oid mirroring_user; /* who was last found to be allowed to mirror */

	struct NcDescription *description; /* for mirrors; set on first use */

	NcOutcomeCounts outcomes; /* of the checks made in it */
} NcNamespace;

extern NameData nc_namespace_name(const text *ns);
extern NcNamespace *nc_namespace_get(const NameData *name);
extern NcNamespace *nc_namespace_latest(const NameData *name);
extern const NcErrorText *nc_doubt_about_owners(const NcNamespace *ns);
extern NcErrorText nc_explain_empty_namespace(const NcNamespace *ns);
extern void nc_namespace_require_sources(const NcNamespace *ns);
extern const NcRules *nc_namespace_require_rules(const NameData *name);
extern int nc_namespace_max_length(const NcNamespace *ns);

/* Has a write more to settle than its own table's indexes do? */
static inline bool
nc_namespace_has_races(const NcNamespace *ns)
{
	return ns->is_exclusive || nc_settings_compare_beyond_rows(ns->settings);
}

#endif
