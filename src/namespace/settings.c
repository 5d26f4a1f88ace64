/*
 * settings.c
 *		All that is set for a namespace: rules, reservations and options.
 *
 * What cannot be read is never taken for "not set".  It becomes the settings'
 * problem, which a check raises, and so does a write of a new name.
 */
#include "postgres.h"

#include "namespace/namespace.h"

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
