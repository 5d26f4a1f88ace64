/*
 * namecheck.c
 *		Module start-up: settings and hooks.
 *
 * Without preloading there is no shared memory and so no filter.  The triggers
 * still enforce the rules, and still log for the standbys.
 */
#include "postgres.h"

#include <limits.h>

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "shmem/remove_at_commit.h"
#include "shmem/wal.h"
#include "build/step.h"
#include "build/reclaim.h"
#include "watch/schedule.h"
#include "username/trigger.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static void
define_settings(void)
{
	DefineCustomBoolVariable(
		"namecheck.auto_rebuild",
		"Builds missing, stale and overfull filters in a background worker.",
		NULL, &nc_auto_rebuild, true, PGC_SUSET, 0, NULL, NULL, NULL);

	DefineCustomBoolVariable(
		"namecheck.enforce",
		"Refuses new names that break the rules or are reserved.", NULL,
		&nc_enforce, true, PGC_SUSET, 0, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"namecheck.debug_range_lock",
		"Makes builds wait for this advisory lock between short block ranges.",
		"This is for tests. Zero turns it off.", &nc_debug_range_lock, 0, 0,
		INT_MAX, PGC_SUSET, GUC_NOT_IN_SAMPLE | GUC_NO_SHOW_ALL, NULL, NULL,
		NULL);
}

void
_PG_init(void)
{
	define_settings();
	nc_wal_install_hooks();
	nc_check_stats_install_hooks();
	if (!process_shared_preload_libraries_in_progress)
		return;

	DefineCustomIntVariable("namecheck.memory",
							"Sets the shared memory for all filters together.",
							NULL, &nc_memory_kb, 64 * 1024, 64, MAX_KILOBYTES,
							PGC_POSTMASTER, GUC_UNIT_KB, NULL, NULL, NULL);
	MarkGUCPrefixReserved("namecheck");

	nc_shmem_install_hooks();
	nc_redo_install_hook();
	nc_remove_install_hooks();
	nc_reclaim_install_hooks();
	nc_schedule_install_hooks();
}
