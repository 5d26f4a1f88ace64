/*
 * settings.c
 *		Caching a namespace's settings, and invalidating them in all backends.
 *
 * A setting that cannot be read is never treated as unset.  The failure becomes
 * NcSettings.problem, which checks and writes of new names then raise.
 *
 * Changes travel as relcache invalidations, which are sent at commit, discarded
 * by a rollback, and replayed on standbys.  Invalidating our table itself would
 * make every backend reload every namespace.  So we hash the namespace and the
 * kind of change to a fake relation OID, and invalidate that.  A collision with
 * a real relation or another namespace only causes a needless reload.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "storage/sinval.h"

#include "namespace/namespace.h"

/*
 * Computes the fake relation OID for a namespace and a kind of change.  We use
 * the upper half of the OID range, which few servers reach.
 */
static Oid
fake_relation(NcName ns, NcChange change)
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
	 * inval.c takes the OID from a pg_class tuple, so we alter a copy of one.
	 * The tuple of any relation that is not shared will do.
	 */
	HeapTuple row =
		SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationRelationId));

	((Form_pg_class) GETSTRUCT(row))->oid = fake_relation(ns, change);
	CacheInvalidateRelcacheByTuple(row);
	heap_freetuple(row);
}

/* Like nc_change_send(), but also tells other backends now, before commit. */
void
nc_change_send_now(NcName ns, NcChange change)
{
	SharedInvalidationMessage message = {.rc = {SHAREDINVALRELCACHE_ID,
												MyDatabaseId,
												fake_relation(ns, change)}};

	SendSharedInvalidMessages(&message, 1);
	nc_change_send(ns, change);
}

/*
 * Arranges for a cache entry to be dropped when this change is sent for the
 * namespace.
 */
void
nc_change_depend_on(NcCacheEntry *entry, NcName ns, NcChange change)
{
	nc_cache_depend_on(entry, fake_relation(ns, change));
}

/* Like nc_change_depend_on(), but the entry stays if "recheck" returns true. */
void
nc_change_recheck_on(NcCacheEntry *entry, NcName ns, NcChange change,
					 NcRecheck recheck, void *arg)
{
	nc_cache_recheck_on(entry, fake_relation(ns, change), recheck, arg);
}

/* The load function of all_settings.  "key" is the namespace's NameData. */
static void *
load_settings(NcCacheEntry *entry, const void *key)
{
	NcSettings *settings = palloc0(sizeof(NcSettings));
	const char *ns = NameStr(settings->ns);
	const NcErrorText *problem;
	Oid tables[NC_TABLES];

	settings->ns = *(const NameData *) key;
	nc_change_depend_on(entry, nc_name_of_string(ns), NC_SETTINGS_CHANGED);
	settings->problem = nc_table_find_all(tables);
	for (NcTable table = 0; table < NC_TABLES; table++)
	{
		if (OidIsValid(tables[table]))
			nc_cache_depend_on(entry, tables[table]);
	}

	/* No invalidation would tell us when a missing table is created. */
	if (settings->problem != NULL || !OidIsValid(tables[NC_RULES]))
		nc_cache_keep_briefly(entry);

	nc_lists_load(settings, entry, tables);
	nc_ownership_load(&settings->ownership, tables[NC_NAMESPACES],
					  tables[NC_SOURCES], ns);
	nc_holds_load(&settings->holds, tables[NC_HOLDS], ns,
				  &settings->ownership.salt);
	problem = nc_options_load(&settings->options, tables[NC_OPTIONS], ns);
	if (problem != NULL)
		settings->problem = problem;
	settings->rules = nc_rules_with_options(nc_rules_load(tables[NC_RULES], ns),
											settings->options.languages,
											settings->options.mixed_scripts);
	settings->holds.rules = settings->rules;
	settings->holds.has_skeletons = settings->options.lookalikes &&
									nc_holds_have_nameless(&settings->holds);
	if (nc_ownership_is_recorded(&settings->ownership))
		return settings;

	/* Until an owner is recorded, "owners" is a row of namecheck_option. */
	settings->ownership.owners = nc_find_roles(settings->options.owners);

	/*
	 * A user can pass any number of unknown namespaces, so limit how many of
	 * them stay cached.
	 */
	if (settings->rules == NULL && !nc_has_lists(settings) &&
		!nc_settings_compare_beyond_rows(settings))
		nc_cache_limit_misses(entry);
	return settings;
}

static NcCache all_settings = {"namecheck settings", sizeof(NameData),
							   load_settings};

/* Returns a namespace's cached settings.  The caller must test "problem". */
NcSettings *
nc_settings_get(const NameData *ns)
{
	return nc_cache_get(&all_settings, ns);
}

/* Like nc_settings_get(), but processes pending invalidations first. */
NcSettings *
nc_settings_latest(const NameData *ns)
{
	nc_cache_refresh();
	return nc_settings_get(ns);
}

/* Drops this backend's cached settings for a namespace. */
void
nc_settings_forget(const NameData *ns)
{
	nc_cache_forget(&all_settings, ns);
}

/* Like nc_settings_get(), but raises an error if a setting is unreadable. */
NcSettings *
nc_settings_require(const NameData *ns)
{
	NcSettings *settings = nc_settings_get(ns);

	if (settings->problem != NULL)
		nc_raise(*settings->problem);
	return settings;
}

/*
 * Runs a statement that changes a namespace's settings, and invalidates them.
 * $1 is the namespace, and "given" supplies the parameters from $2 on.
 */
void
nc_settings_write(NcTable table, const NameData *ns, const char *statement,
				  const NcParameter *given, int count)
{
	NcParameter parameters[NC_MAX_PARAMETERS] = {
		{CStringGetTextDatum(NameStr(*ns)), TEXTOID}};

	for (int i = 0; i < count; i++)
		parameters[i + 1] = given[i];
	nc_table_write(table, statement, parameters, count + 1);
	nc_change_send(nc_name_of_string(NameStr(*ns)), NC_SETTINGS_CHANGED);
	CommandCounterIncrement();
}
