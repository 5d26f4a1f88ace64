/*
 * namecheck.c
 *		Module start-up: settings and hooks.
 *
 * Without preloading there is no shared memory and so no filter.  The triggers
 * still enforce the rules, and still write hashes to the WAL for standbys.
 */
#include "postgres.h"

#include <limits.h>

#include "storage/ipc.h"

#include "citus/citus.h"
#include "ddl.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static shmem_request_hook_type previous_request_hook;
static shmem_startup_hook_type previous_startup_hook;

static void
define_settings(void)
{
	DefineCustomBoolVariable(
		"namecheck.auto_rebuild",
		"Builds missing, stale and overfull filters in a background worker.",
		NULL, &nc_auto_rebuild, true, PGC_SUSET, 0, NULL, NULL, NULL);

	DefineCustomBoolVariable(
		"namecheck.enforce", "Refuses new names that a check would refuse.",
		NULL, &nc_enforce, true, PGC_SUSET, 0, NULL, NULL, NULL);

	DefineCustomStringVariable("namecheck.holder",
							   "Sets the holder whom checks and writes act as.",
							   NULL, &nc_holder_setting, "", PGC_USERSET,
							   GUC_NOT_IN_SAMPLE, NULL, NULL, NULL);

	DefineCustomStringVariable(
		"namecheck.language", "Sets the language of messages for a person.",
		"Give a language code, or the value of an Accept-Language header.",
		&nc_language_setting, "", PGC_USERSET, 0, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"namecheck.debug_range_lock",
		"Makes builds wait for this advisory lock between short block ranges.",
		"This is for tests. Zero turns it off.", &nc_debug_range_lock, 0, 0,
		INT_MAX, PGC_SUSET, GUC_NOT_IN_SAMPLE | GUC_NO_SHOW_ALL, NULL, NULL,
		NULL);
}

/* Defines the settings for shared memory, which exist only if preloaded. */
static void
define_memory_settings(void)
{
	DefineCustomIntVariable("namecheck.memory",
							"Sets the shared memory for all filters together.",
							NULL, &nc_memory_kb, 64 * 1024, 64, MAX_KILOBYTES,
							PGC_POSTMASTER, GUC_UNIT_KB, NULL, NULL, NULL);

	DefineCustomIntVariable(
		"namecheck.max_sources",
		"Sets how many watched columns can have a filter, in all databases together.",
		NULL, &nc_max_sources, 16384, 4, 1024 * 1024, PGC_POSTMASTER, 0, NULL,
		NULL, NULL);

	DefineCustomBoolVariable(
		"namecheck.save", "Keeps the filters across a clean restart.", NULL,
		&nc_save_filters, true, PGC_SIGHUP, 0, NULL, NULL, NULL);
}

static void
request_memory(void)
{
	if (previous_request_hook)
		previous_request_hook();

	nc_shmem_request();
	nc_trigger_list_request();
	nc_namespace_counts_request();
	nc_recent_rows_request();
}

static void
attach_memory(void)
{
	if (previous_startup_hook)
		previous_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	nc_shmem_attach();
	nc_trigger_list_attach();
	nc_namespace_counts_attach();
	nc_recent_rows_attach();
	LWLockRelease(AddinShmemInitLock);
	nc_saved_load();
}

void
_PG_init(void)
{
	define_settings();
	nc_wal_install_hooks();
	nc_schedule_install_hooks();
	nc_keys_changed_hook = nc_rekey_holds;
	nc_ddl_install_hooks();
	nc_citus_install_hooks();
	if (!process_shared_preload_libraries_in_progress)
		return;

	define_memory_settings();
	MarkGUCPrefixReserved("namecheck");

	previous_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;

	nc_redo_install_hooks();
	nc_remove_install_hooks();
	nc_reclaim_install_hooks();
	nc_expiry_install_hooks();
}
