/*
 * store_policy.c
 *		Putting a namespace's rows in a request, and storing such a copy.
 *
 * Most rows go as JSON.  In each statement on those, $1 is a namespace, $2 some
 * values of the second column or null for all, and $3 the rows that there are
 * to be for those.  Roles and tables go by name, as OIDs differ between nodes.
 */
#include "postgres.h"

#include "citus/citus.h"

static bool is_storing;

/* Spells out a condition that leaves out the mark of a copy. */
static const char *
without_mark(NcTable table)
{
	return table == NC_OPTIONS ? " AND option <> '" NC_COPIED_OPTION "'" : "";
}

/* Spells out "FROM table WHERE ...", for nc_table_write() and its kin. */
static char *
selected_rows(NcTable table, bool all)
{
	return psprintf(
		"FROM %%1$s WHERE namespace = $1%s",
		all ? "" :
			  psprintf(" AND %s = ANY ($2)", nc_table_column_name(table, 2)));
}

/* Makes $2 from a list of strings.  NIL stands for all rows. */
static NcParameter
keys_parameter(List *keys)
{
	ArrayBuildState *array =
		initArrayResult(TEXTOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, keys)
		accumArrayResult(array, CStringGetTextDatum(lfirst(cell)), false,
						 TEXTOID, CurrentMemoryContext);
	return (NcParameter){makeArrayResult(array, CurrentMemoryContext),
						 TEXTARRAYOID, keys == NIL};
}

/* Asks to store the rows whose second column is one of "keys", or all. */
StringInfo
nc_request_for_rows(NcTable table, const NameData *ns, List *keys,
					bool mark_as_copy)
{
	StringInfo request = nc_request_begin(NC_REQUEST_STORE_ROWS);
	NcParameter selection[] = {{CStringGetTextDatum(NameStr(*ns)), TEXTOID},
							   keys_parameter(keys)};
	Datum rows = nc_table_read(
		table,
		psprintf("SELECT coalesce(json_agg(r), '[]') FROM (SELECT %s %s%s%s) r",
				 nc_table_columns(table, false),
				 selected_rows(table, keys == NIL), without_mark(table),
				 mark_as_copy ? " UNION SELECT $1, '" NC_COPIED_OPTION
								"', 'on'" :
								""),
		selection, lengthof(selection));
	ListCell *cell;

	nc_put_int(request, table);
	nc_put_name(request, nc_name_of_text(DatumGetTextPP(rows)));
	foreach(cell, keys)
		nc_put_string(request, lfirst(cell));
	return request;
}

/* Appends the roles that still exist, and then a null. */
static void
put_roles(StringInfo request, List *roles)
{
	ListCell *cell;

	foreach(cell, roles)
	{
		const char *name = GetUserNameFromId(lfirst_oid(cell), true);

		if (name != NULL)
			nc_put_string(request, name);
	}
	nc_put_string(request, NULL);
}

/* Asks to store a namespace's owner, its salt, and what it admits. */
StringInfo
nc_request_for_ownership(const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	StringInfo request = nc_request_begin(NC_REQUEST_STORE_OWNERSHIP);
	ListCell *cell;

	nc_put_bytes(request, ownership->salt.bytes, NC_HOLDER_BYTES);
	put_roles(request, list_make1_oid(ownership->owner));
	put_roles(request, ownership->owners);
	foreach(cell, ownership->tables)
	{
		Form_pg_class table = nc_class_row(lfirst_oid(cell));

		if (table == NULL)
			continue;
		nc_put_string(request, get_namespace_name(table->relnamespace));
		nc_put_string(request, NameStr(table->relname));
	}
	return request;
}

/* Hashes a namespace's salt, rules, lists and options alike on every node. */
int64
nc_policy_checksum(const NameData *ns)
{
	NcParameter name = {CStringGetTextDatum(NameStr(*ns)), TEXTOID};
	int level = nc_set_for_now("timezone", "UTC");
	int64 checksum = (int64) hash_bytes_extended(
		nc_settings_get(ns)->holds.salt.bytes, NC_HOLDER_BYTES, 0);

	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
	{
		if (table == NC_HOLDS)
			continue;
		checksum ^= DatumGetInt64(nc_table_read(
			table,
			psprintf("SELECT coalesce(bit_xor(hashtextextended("
					 "to_json(ROW(%s))::text COLLATE \"C\", 0)), 0) %s%s",
					 nc_table_columns(table, false), selected_rows(table, true),
					 without_mark(table)),
			&name, 1));
	}
	AtEOXact_GUC(true, level);
	return checksum;
}

/*
 * Writes only what differs, so that a row which stays disturbs nobody.  A hold
 * that another is deleting is left to that one, who may be waiting for us.
 */
static void
store(NcTable table, const NcParameter *parameters)
{
	const char *columns = nc_table_columns(table, false);
	const char *present = selected_rows(table, parameters[1].isnull);
	const char *wanted =
		psprintf("FROM json_to_recordset($3) AS r (%s) WHERE namespace = $1",
				 nc_table_columns(table, true));
	const char *unwanted =
		psprintf("%s AND ROW(%s)::text NOT IN (SELECT r::text %s)", present,
				 columns, wanted);

	if (table == NC_HOLDS)
		unwanted = psprintf(
			"FROM %%1$s WHERE ctid = ANY (ARRAY(SELECT ctid %s FOR UPDATE SKIP LOCKED))",
			unwanted);
	nc_table_write(table, psprintf("DELETE %s", unwanted), parameters, 3);
	nc_table_write(table,
				   psprintf("INSERT INTO %%1$s SELECT * %s EXCEPT SELECT %s %s",
							wanted, columns, present),
				   parameters, 3);
}

/* Is the write that has fired a trigger a copy of the coordinator's? */
bool
nc_is_storing_rows(void)
{
	return is_storing;
}

/* The last change may have committed elsewhere, and not yet here. */
static NameData
begin_storing(const text *name)
{
	NameData ns = nc_namespace_name(name);

	nc_lock_namespace(&ns, NC_LOCK_POLICY, ExclusiveLock);
	nc_note_changes_received();
	return ns;
}

/* Serves nc_request_for_rows(). */
bool
nc_serve_store_rows(const text *name, StringInfo request, StringInfo reply)
{
	NameData ns = begin_storing(name);
	int64 table = nc_get_int(request);
	const char *rows = nc_get_string(request);
	List *keys = NIL;

	nc_require_well_formed(table >= 0 && table < NC_POLICY_TABLES &&
						   rows != NULL);
	while (nc_message_has_more(request))
	{
		keys = lappend(keys, unconstify(char *, nc_get_string(request)));
		nc_require_well_formed(llast(keys) != NULL);
	}

	is_storing = true;
	PG_TRY();
	{
		store((NcTable) table,
			  (NcParameter[]){
				  {PointerGetDatum(name), TEXTOID},
				  keys_parameter(keys),
				  {DirectFunctionCall1(json_in, CStringGetDatum(rows)),
				   JSONOID}});
	}
	PG_FINALLY();
	{
		is_storing = false;
	}
	PG_END_TRY();

	/* As nc_table_write() fires no guard, see that the rows can be read. */
	CommandCounterIncrement();
	nc_cache_refresh();
	nc_settings_require(&ns);
	return true;
}

/* Reads what put_roles() wrote, and lists the roles that this node has. */
static List *
get_roles(StringInfo request)
{
	List *names = NIL;
	const char *name;

	while ((name = nc_get_string(request)) != NULL)
		names = lappend(names, unconstify(char *, name));
	return nc_find_roles(names);
}

/* Reads the rest of a request, and lists the tables that this node has. */
static List *
get_tables(StringInfo request)
{
	List *tables = NIL;

	while (nc_message_has_more(request))
	{
		const char *schema = nc_get_string(request);
		const char *name = nc_get_string(request);
		Oid table;

		nc_require_well_formed(schema != NULL && name != NULL);
		table = get_relname_relid(name, get_namespace_oid(schema, true));
		if (OidIsValid(table))
			tables = lappend_oid(tables, table);
	}
	return tables;
}

/*
 * If a role has claimed the namespace on this node alone, waits for that role's
 * changes as a takeover does, so that none outlasts the copy.
 */
static void
lock_out_local_owner(const NameData *ns, Oid new_owner)
{
	const NcSettings *settings = nc_namespace_latest(ns)->settings;

	if (!nc_ownership_is_recorded(&settings->ownership) ||
		settings->ownership.owner == new_owner || settings->options.is_copy)
		return;
	LockRelationOid(nc_table_require(NC_NAMESPACES), ExclusiveLock);
	nc_lock_namespace(ns, NC_LOCK_COPYING, ExclusiveLock);
}

/*
 * Serves nc_request_for_ownership().  A superuser stands in for an owner that
 * the node does not have, so that no role can claim the copy.
 */
bool
nc_serve_store_ownership(const text *name, StringInfo request, StringInfo reply)
{
	NameData ns = begin_storing(name);
	NcOwnership ownership = {InvalidOid};
	List *owner;

	ownership.salt = nc_salt_of_bytes(
		(NcName){nc_get_bytes(request, NC_HOLDER_BYTES), NC_HOLDER_BYTES});
	owner = get_roles(request);
	ownership.owner = owner != NIL ? linitial_oid(owner) : nc_citus_superuser();
	ownership.owners = get_roles(request);
	ownership.tables = get_tables(request);
	lock_out_local_owner(&ns, ownership.owner);
	nc_ownership_store_copy(&ns, &ownership);
	return true;
}
