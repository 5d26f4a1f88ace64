/*
 * rows.c
 *		Packing a namespace's rows into a request, and storing them on another
 *		node.
 *
 * policy.c decides what to send, and when.  A request has a section for each
 * private table that it changes.  A section starts with its NcTable number.
 *
 * Rows of the policy tables and of namecheck_hold are sent as JSON.  In the
 * statements that read and store them, $1 is the namespace, $2 is an array of
 * keys, and $3 is the JSON.  A key is a value of the table's second column, and
 * a null array selects all of the namespace's rows.
 *
 * The section for NC_NAMESPACES has the namespace's ownership.  Its roles and
 * tables are sent by name, since OIDs differ between nodes.
 */
#include "postgres.h"

#include "catalog/objectaddress.h"

#include "citus/citus.h"

/* True while we store the coordinator's rows, which we must not send again. */
bool nc_is_storing_rows;

/* Returns a condition that excludes the NC_COPIED_OPTION row. */
static const char *
without_mark(NcTable table)
{
	return table == NC_OPTIONS ? " AND option <> '" NC_COPIED_OPTION "'" : "";
}

/* Returns "FROM table WHERE ...", as a format string for nc_table_write(). */
static char *
selected_rows(NcTable table, bool all)
{
	return psprintf(
		"FROM %%1$s WHERE namespace = $1%s",
		all ? "" :
			  psprintf(" AND %s = ANY ($2)", nc_table_column_name(table, 2)));
}

/* Makes $2 from a list of strings.  NIL selects all rows. */
static NcParameter
keys_parameter(List *keys)
{
	return (NcParameter){PointerGetDatum(strlist_to_textarray(keys)),
						 TEXTARRAYOID, keys == NIL};
}

/* Appends a list of strings, followed by a null.  NULL elements are skipped. */
static void
put_strings(StringInfo request, List *strings)
{
	ListCell *cell;

	foreach(cell, strings)
	{
		if (lfirst(cell) != NULL)
			nc_put_string(request, lfirst(cell));
	}
	nc_put_string(request, NULL);
}

static List *
get_strings(StringInfo request)
{
	List *strings = NIL;
	const char *string;

	while ((string = nc_get_string(request)) != NULL)
		strings = lappend(strings, unconstify(char *, string));
	return strings;
}

/*
 * Appends a section that replaces the rows with the given keys, or all of the
 * namespace's rows if "keys" is NIL.  mark_as_copy adds a row for
 * NC_COPIED_OPTION, and is valid only for the table of options.
 */
static void
put_rows(StringInfo request, NcTable table, const NameData *ns, List *keys,
		 bool mark_as_copy)
{
	NcParameter selection[] = {{CStringGetTextDatum(NameStr(*ns)), TEXTOID},
							   keys_parameter(keys)};
	const char *mark = " UNION SELECT $1, '" NC_COPIED_OPTION "', 'on'";
	Datum rows = nc_table_read(
		table,
		psprintf("SELECT coalesce(json_agg(r), '[]') FROM (SELECT %s %s%s%s) r",
				 nc_table_columns(table, false),
				 selected_rows(table, keys == NIL), without_mark(table),
				 mark_as_copy ? mark : ""),
		selection, lengthof(selection));

	pq_sendint64(request, table);
	nc_put_name(request, nc_name_of_text(DatumGetTextPP(rows)));
	put_strings(request, keys);
}

/* Appends the names of a list of roles, skipping dropped roles. */
static void
put_roles(StringInfo request, List *roles)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, roles)
		names = lappend(names, GetUserNameFromId(lfirst_oid(cell), true));
	put_strings(request, names);
}

/* Appends the section with the salt, owner, moderators and admissions. */
static void
put_ownership(StringInfo request, const NcOwnership *ownership)
{
	ListCell *cell;

	pq_sendint64(request, NC_NAMESPACES);
	pq_sendbytes(request, (const char *) ownership->salt.bytes,
				 NC_HOLDER_BYTES);
	put_roles(request, list_make1_oid(ownership->owner));
	put_roles(request, ownership->owners);
	put_roles(request, ownership->moderators);
	foreach(cell, ownership->tables)
	{
		Form_pg_class table = nc_class_row(lfirst_oid(cell));

		if (table == NULL)
			continue;
		nc_put_string(request, get_namespace_name(table->relnamespace));
		nc_put_string(request, NameStr(table->relname));
	}
	nc_put_string(request, NULL);
}

/*
 * Builds a request to store a namespace's rows.  changed[table] lists the keys
 * to send from each table, and if "changed" is NULL we send the whole
 * namespace.  There is at most one row of rules, which we select without a key.
 */
StringInfo
nc_request_for_rows(const NameData *name, List *const *changed)
{
	StringInfo request = nc_request_begin(NC_REQUEST_STORE_ROWS);
	const NcNamespace *ns = nc_namespace_latest(name);
	bool is_whole = changed == NULL;
	bool is_complete = is_whole && nc_tables_stay_together(ns->sources);

	if (is_whole && nc_ownership_is_recorded(&ns->settings->ownership))
		put_ownership(request, &ns->settings->ownership);
	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
	{
		if (is_whole || changed[table] != NIL)
			put_rows(request, table, name,
					 is_whole || table == NC_RULES ? NIL : changed[table],
					 is_complete && table == NC_OPTIONS);
	}
	return request;
}

/*
 * Hashes a namespace's salt, rules, lists and options, so that the nodes'
 * copies can be compared.  We omit expired reservations, which each node
 * deletes in its own time.
 */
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
					 "to_json(ROW(%s))::text COLLATE \"C\", 0)), 0) %s%s%s",
					 nc_table_columns(table, false), selected_rows(table, true),
					 without_mark(table),
					 table == NC_RESERVATIONS ?
						 " AND (expires_at > now()) IS NOT FALSE" :
						 ""),
			&name, 1));
	}
	AtEOXact_GUC(true, level);
	return checksum;
}

/*
 * Reads what put_rows() wrote, and replaces this node's rows for the same keys.
 * Unchanged rows are not written, so they block no other transaction.  We do
 * not wait to delete a hold that another transaction has locked, since that
 * transaction is already deleting the hold and may be waiting for us.
 */
static void
store_rows(StringInfo request, NcTable table, const text *ns)
{
	const char *json = nc_get_string(request);
	NcParameter parameters[3] = {{PointerGetDatum(ns), TEXTOID},
								 keys_parameter(get_strings(request))};
	const char *columns = nc_table_columns(table, false);
	const char *present = selected_rows(table, parameters[1].isnull);
	const char *wanted =
		psprintf("FROM json_to_recordset($3) AS r (%s) WHERE namespace = $1",
				 nc_table_columns(table, true));
	const char *unwanted =
		psprintf("%s AND ROW(%s)::text NOT IN (SELECT r::text %s)", present,
				 columns, wanted);

	nc_require_well_formed(json != NULL);
	parameters[2] = (NcParameter){
		DirectFunctionCall1(json_in, CStringGetDatum(json)), JSONOID};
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

/*
 * The coordinator's copy replaces any namespace of the same name that is local
 * to this node.  If another role owns that namespace, we first wait for its
 * open transactions, as namecheck_take_over() does.  Otherwise their
 * uncommitted rows would survive the copy.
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
 * Reads and stores what put_ownership() wrote, omitting the roles and tables
 * that this node lacks.  If the owner's role is missing, a superuser becomes
 * the owner, so that no other role can take the namespace for itself.
 */
static void
store_ownership(StringInfo request, const NameData *ns)
{
	NcOwnership ownership = {InvalidOid};
	const char *schema;
	List *owner;

	ownership.salt = nc_salt_of_bytes(
		(NcName){pq_getmsgbytes(request, NC_HOLDER_BYTES), NC_HOLDER_BYTES});
	owner = nc_find_roles(get_strings(request));
	ownership.owner = owner != NIL ? linitial_oid(owner) : nc_citus_superuser();
	ownership.owners = nc_find_roles(get_strings(request));
	ownership.moderators = nc_find_roles(get_strings(request));
	while ((schema = nc_get_string(request)) != NULL)
	{
		const char *name = nc_get_string(request);
		Oid table;

		nc_require_well_formed(name != NULL);
		table = get_relname_relid(name, get_namespace_oid(schema, true));
		if (OidIsValid(table))
			ownership.tables = lappend_oid(ownership.tables, table);
	}
	lock_out_local_owner(ns, ownership.owner);
	nc_ownership_store_copy(ns, &ownership);
}

/*
 * Serves the request from nc_request_for_rows().  We lock the policy in order
 * to wait for the previous change, which may have committed on the coordinator
 * and still be only prepared here.
 */
bool
nc_serve_store_rows(const text *name, StringInfo request, StringInfo reply)
{
	NameData ns = nc_namespace_name(name);

	nc_lock_namespace(&ns, NC_LOCK_POLICY, ExclusiveLock);
	nc_note_changes_received();

	nc_is_storing_rows = true;
	PG_TRY();
	{
		while (nc_message_has_more(request))
		{
			uint64 table = pq_getmsgint64(request);

			nc_require_well_formed(table < NC_POLICY_TABLES ||
								   table == NC_NAMESPACES);
			if (table == NC_NAMESPACES)
				store_ownership(request, &ns);
			else
				store_rows(request, (NcTable) table, name);
		}
	}
	PG_FINALLY();
	{
		nc_is_storing_rows = false;
	}
	PG_END_TRY();

	/* Nothing has validated the rows, so check that the settings load. */
	CommandCounterIncrement();
	nc_cache_refresh();
	nc_settings_require(&ns);
	return true;
}
