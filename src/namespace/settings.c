/*
 * settings.c
 *		Caching a namespace's settings, and invalidating them in all backends.
 *
 * A setting that cannot be read is never treated as unset.  The failure becomes
 * NcSettings.problem, which a check raises, and so does a write of a new name.
 *
 * Changes travel as relcache invalidations, which are sent at commit, undone by
 *a rollback, and replayed on standbys.  An invalidation of our table would make
 * every backend reload every namespace, so each namespace and kind of change is
 * hashed to a fake relation OID.  A collision with a real relation or another
 * namespace only causes a needless reload.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/sinval.h"

#include "namespace/namespace.h"

/* The numbers are in the upper half of the OIDs, which few servers reach. */
static Oid
number_for(NcName ns, NcChange change)
{
	return (Oid) hash_bytes_extended((const unsigned char *) ns.bytes,
									 ns.length, change) |
		   0x80000000;
}

/* Announces a change to this command's successors, and at commit to all. */
void
nc_change_send(NcName ns, NcChange change)
{
	/* The server takes the OID from a pg_class row; any local one will do. */
	HeapTuple row =
		SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationRelationId));

	((Form_pg_class) GETSTRUCT(row))->oid = number_for(ns, change);
	CacheInvalidateRelcacheByTuple(row);
	heap_freetuple(row);
}

/* The same, but all sessions hear of it at once as well. */
void
nc_change_send_now(NcName ns, NcChange change)
{
	SharedInvalidationMessage message = {
		.rc = {SHAREDINVALRELCACHE_ID, MyDatabaseId, number_for(ns, change)}};

	SendSharedInvalidMessages(&message, 1);
	nc_change_send(ns, change);
}

/* Has a cache entry dropped when such a change is announced. */
void
nc_change_depend_on(NcCacheEntry *entry, NcName ns, NcChange change)
{
	nc_cache_depend_on(entry, number_for(ns, change));
}

/* The same, unless "recheck" says that the entry can stay. */
void
nc_change_recheck_on(NcCacheEntry *entry, NcName ns, NcChange change,
					 NcRecheck recheck, void *arg)
{
	nc_cache_recheck_on(entry, number_for(ns, change), recheck, arg);
}

static NcRules *
load_rules(Oid table, const char *ns)
{
	NcTableScan scan =
		nc_table_scan_begin(table, NC_RULES_TABLE "_pkey", NULL, ns, NULL);
	NcRules *rules =
		nc_table_scan_next(&scan) ?
			nc_rules_from_row(scan.row, RelationGetDescr(scan.table)) :
			NULL;

	nc_table_scan_end(&scan);
	return rules;
}

/* Finds our tables, and notes a problem with any. */
static void
find_tables(NcCacheEntry *entry, NcSettings *settings, Oid *oids)
{
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		const NcErrorText *problem = nc_table_find(table, &oids[table]);

		if (problem != NULL)
			settings->problem = problem;
		if (OidIsValid(oids[table]))
			nc_cache_depend_on(entry, oids[table]);
	}

	/* We could not tell when a missing table is back. */
	if (settings->problem != NULL || !OidIsValid(oids[NC_RULES]))
		nc_cache_keep_briefly(entry);
}

static void *
load_settings(NcCacheEntry *entry, const void *key)
{
	NcSettings *settings = palloc0(sizeof(NcSettings));
	const char *ns = NameStr(settings->ns);
	const NcErrorText *problem;
	Oid tables[NC_TABLES];

	settings->ns = *(const NameData *) key;
	nc_change_depend_on(entry, nc_name_of_string(ns), NC_SETTINGS_CHANGED);
	find_tables(entry, settings, tables);

	settings->rules = load_rules(tables[NC_RULES], ns);
	nc_reservations_load(&settings->reservations, entry,
						 tables[NC_RESERVATIONS], &settings->ns,
						 &settings->blocklist);
	nc_blocklist_load(&settings->blocklist, tables[NC_WORDS], &settings->ns);
	nc_ownership_load(&settings->ownership, tables[NC_NAMESPACES],
					  tables[NC_SOURCES], ns);
	nc_holds_load(&settings->holds, tables[NC_HOLDS], ns,
				  &settings->ownership.salt);
	problem = nc_options_load(&settings->options, tables[NC_OPTIONS], ns);
	if (problem != NULL)
		settings->problem = problem;

	/* With no owner, "owners" is still a row, as older catalogs have it. */
	if (nc_ownership_is_recorded(&settings->ownership))
		return settings;
	settings->ownership.owners = nc_find_roles(settings->options.owners);
	if (settings->rules == NULL && !settings->reservations.any &&
		!settings->blocklist.any && !nc_settings_compare_beyond_rows(settings))
		nc_cache_keep_few(entry);
	return settings;
}

static NcCache all_settings = {"namecheck settings", sizeof(NameData),
							   load_settings};

/* Returns the cache's settings for a namespace, which may have a problem. */
NcSettings *
nc_settings_get(const NameData *ns)
{
	static NcSettings *last;
	static uint64 last_at;
	uint64 version = nc_cache_version;

	if (last == NULL || last_at != version ||
		memcmp(&last->ns, ns, sizeof(NameData)) != 0)
	{
		last = nc_cache_get(&all_settings, ns);
		last_at = version;
	}
	return last;
}

/* Has them read again after the next refresh. */
void
nc_settings_forget(const NameData *ns)
{
	nc_cache_forget(&all_settings, ns);
}

/* Like nc_settings_get(), but a problem is raised. */
NcSettings *
nc_settings_require(const NameData *ns)
{
	NcSettings *settings = nc_settings_get(ns);

	if (settings->problem != NULL)
		nc_raise(*settings->problem);
	return settings;
}
