/*
 * settings.c
 *		Caching a namespace's settings, and invalidating them in all backends.
 *
 * A setting that cannot be read is never treated as unset.  The failure becomes
 * NcSettings.problem, which a check raises, and so does a write of a new name.
 *
 * Changes travel as relcache invalidations, which are sent at commit, undone by
 * a rollback, and replayed on standbys.  An invalidation of our table would
 * make every backend reload every namespace, so each namespace and kind of
 * change is hashed to a fake relation OID.  A collision with a real relation or
 * another namespace only causes a needless reload.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/sinval.h"

#include "namespace/namespace.h"

/*
 * Computes the fake relation OID for a namespace and a kind of change.  It is
 * in the upper half of the OID range, which few servers reach.
 */
static Oid
number_for(NcName ns, NcChange change)
{
	return (Oid) hash_bytes_extended((const unsigned char *) ns.bytes,
									 ns.length, change) |
		   0x80000000;
}

/*
 * Registers an invalidation, which this backend processes at the end of the
 * command, and other backends at commit.
 */
void
nc_change_send(NcName ns, NcChange change)
{
	/*
	 * inval.c reads the OID from a pg_class tuple.  Any unshared one will do.
	 */
	HeapTuple row =
		SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationRelationId));

	((Form_pg_class) GETSTRUCT(row))->oid = number_for(ns, change);
	CacheInvalidateRelcacheByTuple(row);
	heap_freetuple(row);
}

/* Like nc_change_send(), but also notifies other backends immediately. */
void
nc_change_send_now(NcName ns, NcChange change)
{
	SharedInvalidationMessage message = {
		.rc = {SHAREDINVALRELCACHE_ID, MyDatabaseId, number_for(ns, change)}};

	SendSharedInvalidMessages(&message, 1);
	nc_change_send(ns, change);
}

/* Makes a cache entry depend on one kind of change in a namespace. */
void
nc_change_depend_on(NcCacheEntry *entry, NcName ns, NcChange change)
{
	nc_cache_depend_on(entry, number_for(ns, change));
}

/* Like nc_change_depend_on(), but "recheck" may keep the entry valid. */
void
nc_change_recheck_on(NcCacheEntry *entry, NcName ns, NcChange change,
					 NcRecheck recheck, void *arg)
{
	nc_cache_recheck_on(entry, number_for(ns, change), recheck, arg);
}

/* Reads and compiles a namespace's rules.  Returns NULL if it has none. */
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

/* Finds our tables' OIDs, and records in *settings any that is unusable. */
static void
find_tables(NcCacheEntry *entry, NcSettings *settings, Oid *oids)
{
	settings->problem = nc_table_find_all(oids);
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		if (OidIsValid(oids[table]))
			nc_cache_depend_on(entry, oids[table]);
	}

	/* No invalidation would tell us when a missing table is created. */
	if (settings->problem != NULL || !OidIsValid(oids[NC_RULES]))
		nc_cache_keep_briefly(entry);
}

/* Loads a namespace's entry in the settings cache. */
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
	settings->rules =
		nc_rules_with_options(settings->rules, settings->options.languages,
							  settings->options.mixed_scripts);

	settings->holds.rules = settings->rules;

	/* Until an owner is recorded, "owners" is a row of namecheck_option. */
	if (nc_ownership_is_recorded(&settings->ownership))
		return settings;
	settings->ownership.owners = nc_find_roles(settings->options.owners);
	if (settings->rules == NULL && !settings->reservations.any &&
		!settings->blocklist.any && !nc_settings_compare_beyond_rows(settings))
		nc_cache_limit_misses(entry);
	return settings;
}

static NcCache all_settings = {"namecheck settings", sizeof(NameData),
							   load_settings};

/* Returns a namespace's cached settings.  The caller checks "problem". */
NcSettings *
nc_settings_get(const NameData *ns)
{
	return nc_cache_get(&all_settings, ns);
}

/* Makes the next refresh of the cache drop a namespace's settings. */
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
