/*
 * namespace.c
 *		The sources that share names, with their rules and reservations.
 */
#include "postgres.h"

#include "utils/rel.h"

#include "policy/privileges.h"
#include "policy/namespace.h"
#include "policy/tables.h"

typedef struct NamespaceEntry
{
	NameData name;
	NcNamespace *ns;
} NamespaceEntry;

/* The one that was last checked in; the pointer is good for that epoch. */
NcNamespace *nc_last_namespace;
uint64 nc_last_namespace_epoch;

static NcRules *
load_rules(const char *ns)
{
	NcTableScan scan =
		nc_table_scan_begin(NC_RULES, NC_RULES_TABLE "_pkey", ns, NULL);
	HeapTuple row = nc_table_scan_next(&scan);
	NcRules *rules = HeapTupleIsValid(row) ?
						 nc_rules_from_row(row, RelationGetDescr(scan.table)) :
						 NULL;

	nc_table_scan_end(&scan);
	return rules;
}

static NcNamespace *
load_namespace(const NameData *name)
{
	MemoryContext caller = MemoryContextSwitchTo(nc_cache_memory);
	NcNamespace *ns = palloc0(sizeof(NcNamespace));

	ns->name = *name;
	ns->name_length = (int) strlen(NameStr(*name));
	ns->epoch = nc_cache_epoch;
	ns->rules = load_rules(NameStr(ns->name));
	ns->reservations = nc_reservations_load(NameStr(ns->name));
	MemoryContextSwitchTo(caller);
	return ns;
}

/* Call nc_cache_refresh() first.  The name must be padded with zeros. */
NcNamespace *
nc_namespace_get(const NameData *name)
{
	static uint64 epoch;
	static HTAB *namespaces;
	static NcNamespace *last;
	NamespaceEntry *entry;

	if (epoch != nc_cache_epoch)
	{
		namespaces = nc_cache_create_table(
			"namecheck namespaces", sizeof(NameData), sizeof(NamespaceEntry));
		last = NULL;
		epoch = nc_cache_epoch;
	}
	if (last != NULL && memcmp(&last->name, name, sizeof(NameData)) == 0)
		return last;

	entry = hash_search(namespaces, name, HASH_FIND, NULL);
	if (entry == NULL)
	{
		NcNamespace *ns = load_namespace(name);

		entry = hash_search(namespaces, name, HASH_ENTER, NULL);
		entry->ns = ns;
	}
	last = entry->ns;
	return last;
}

List *
nc_namespace_sources(NcNamespace *ns)
{
	MemoryContext caller;
	ListCell *cell;

	if (ns->sources_loaded)
		return ns->sources;

	caller = MemoryContextSwitchTo(nc_cache_memory);
	ns->sources = nc_sources_in(NameStr(ns->name));
	MemoryContextSwitchTo(caller);

	foreach(cell, ns->sources)
	{
		NcKey *key = ((NcSource *) lfirst(cell))->key;

		ns->takes_scope |= key != NULL && key->nasked > 1;
	}
	ns->sources_loaded = true;
	return ns->sources;
}

/* The rest of nc_namespace_for_check(). */
NcNamespace *
nc_namespace_admit_user(const text *name)
{
	NameData padded = nc_namespace_name(name);
	NcNamespace *ns = nc_namespace_get(&padded);
	ListCell *cell;

	if (ns->admitted_user != GetUserId())
	{
		foreach(cell, nc_namespace_sources(ns))
			nc_require_may_check(lfirst(cell));
		ns->admitted_user = GetUserId();
	}
	nc_last_namespace = ns;
	nc_last_namespace_epoch = ns->epoch;
	return ns;
}

/* In characters, by the rules and by every column. */
int
nc_namespace_max_length(NcNamespace *ns)
{
	int limit = ns->rules != NULL ? ns->rules->max_length : NC_MAX_NAME_BYTES;
	ListCell *cell;

	foreach(cell, nc_namespace_sources(ns))
	{
		const NcColumn *column = &((NcSource *) lfirst(cell))->column;

		if (AttributeNumberIsValid(column->attnum))
			limit = Min(limit, column->max_characters);
	}
	return limit;
}
