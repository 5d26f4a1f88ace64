/*
 * hooks.c
 *		Joining a Citus cluster, on a server that has loaded Citus.
 *
 * Citus must be the first library to be preloaded, so our hooks run before its
 * own.  Without it none is installed.  src/README.md has the design.
 */
#include "postgres.h"

#include "citus/citus.h"

static const NcCluster citus = {
	.is_sharded = nc_is_citus_table,
	.recognize_shard = nc_recognize_shard,
	.table_of_shard = nc_table_of_shard,
	.share_of_names = nc_shard_share,
	.find_problem = nc_layout_problem,
	.why_no_policy = nc_why_no_policy,
	.judge = nc_citus_judge,
	.maybe_taken = nc_citus_maybe_taken,
	.hold = nc_citus_hold,
	.maintain = nc_citus_maintain,
	.describe_filters = nc_citus_describe_filters,
	.is_being_filled = nc_shard_is_being_filled,
	.sender_enforces = nc_sender_enforces,
	.problem_of_shard = nc_problem_of_shard,
	.why_not_enforceable = nc_why_shard_is_not_enforceable,
	.beside_shard = nc_namespace_beside_shard,
	.require_fit = nc_require_fit_for_cluster,
	.create_trigger = nc_citus_create_trigger,
	.drop_trigger = nc_citus_drop_trigger,
	.after_watch = nc_copy_after_watch,
	.lock_policy = nc_lock_policy_for_change,
	.follows_coordinator = nc_follows_coordinator,
	.note_ownership = nc_note_ownership,
	.note_row = nc_note_row,
	.copy_rows = nc_copy_noted_rows,
	.lock_for_holds = nc_citus_lock_for_holds,
	.note_hold = nc_citus_note_hold,
	.copy_holds = nc_citus_copy_holds,
	.mirrored_shards = nc_citus_mirrored_shards,
	.step_on_shards = nc_citus_step_on_shards,
};

static const char *
why_shards_are_lost(Oid table)
{
	return nc_is_citus_table(table) ?
			   "Citus keeps its rows in shards, and is not preloaded" :
			   NULL;
}

void
nc_citus_install_hooks(void)
{
	const char *setting = "citus.enable_unsafe_triggers";

	nc_why_shards_are_lost = why_shards_are_lost;
	if (GetConfigOption(setting, true, false) == NULL ||
		(GetConfigOptionFlags(setting, false) & GUC_CUSTOM_PLACEHOLDER) != 0)
		return;

	nc_cluster = &citus;
	nc_citus_define_settings();
	nc_broadcast_install_hooks();
	nc_citus_install_hold_hook();
	nc_copy_policy_install_hooks();
	nc_citus_install_planner_hook();
	nc_citus_install_event_hooks();
	nc_citus_install_trigger_hook();
	nc_citus_install_write_hooks();
}
