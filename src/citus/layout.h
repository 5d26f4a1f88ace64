/*
 * layout.h
 *		Which tables and options can work in a cluster.
 */
#ifndef NC_CITUS_LAYOUT_H
#define NC_CITUS_LAYOUT_H

#include "policy/namespace.h"

extern const NcErrorText *nc_why_no_policy(const NcNamespace *ns);
extern const NcErrorText *nc_layout_problem(const NcNamespace *ns);
extern void nc_require_fit_for_cluster(const NcNamespace *ns, NcSource *source);
extern const NcErrorText *nc_problem_of_shard(const NcNamespace *ns,
											  const NcSource *shard);
extern const NcErrorText *
nc_why_shard_is_not_enforceable(const NcNamespace *ns);
extern bool nc_has_policy(const NcNamespace *ns);
extern const NcErrorText *nc_why_cannot_answer(const NcNamespace *ns);
extern void nc_require_can_answer(const NcNamespace *ns);
extern bool nc_tables_stay_together(List *sources);
extern bool nc_needs_copies(const NcNamespace *ns);

#endif
