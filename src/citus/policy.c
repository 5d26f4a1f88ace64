/*
 * policy.c
 *		Copying a namespace's rows from the coordinator to every node.
 *
 * A shard's trigger cannot query another node, and any node may receive a
 * shard.  So each node has its own copy of a sharded namespace's rows in the
 * extension's tables.  We note which rows change, and send their current values
 * at the end of the statement or before the commit.
 *
 * A worker answers only if its copy has the option NC_COPIED_OPTION.  The
 * coordinator adds that option when it sends the whole namespace, unless the
 * namespace has a table that workers cannot check.
 *
 * Most rows are sent as JSON.  In the statements that read and store them, $1
 * is the namespace, $2 an array of values of the second column or null for all
 * rows, and $3 the JSON.  Roles and tables are sent by name, since OIDs differ
 * between nodes.
 */
#include "postgres.h"

#include "commands/extension.h"

#include "citus/citus.h"

static bool is_storing;

/* Rows of one table and namespace that have changed. */
typedef struct Rows
{
	NcTable table;
	NameData ns;
	List *keys; /* their second column, as strings; NIL for all rows */
} Rows;

/* The role whose connections carry a namespace's rows in this transaction. */
typedef struct Sender
{
	NameData ns;
	Oid user;
} Sender;

/* These lists are in TopTransactionContext. */
static List *senders;
static List *noted_rows;
static List *noted_tables;
static List *noted_namespaces;
static int namespaces_copied; /* noted_namespaces before this are sent */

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

/*
 * Builds a request to store the rows whose second column is in "keys", or all
 * rows if that is NIL.
 */
static StringInfo
request_for_rows(NcTable table, const NameData *ns, List *keys,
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

/*
 * Builds a request to store a namespace's owner, salt, moderators, and admitted
 * roles and tables.
 */
static StringInfo
request_for_ownership(const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	StringInfo request = nc_request_begin(NC_REQUEST_STORE_OWNERSHIP);
	ListCell *cell;

	nc_put_bytes(request, ownership->salt.bytes, NC_HOLDER_BYTES);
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
	return request;
}

/*
 * Hashes a namespace's salt, rules, lists and options, to compare nodes.  Each
 * node deletes its expired reservations in its own time.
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
 * Makes the selected rows equal to those in the JSON.  Unchanged rows are not
 * written, so they block no other transaction.  A hold that another transaction
 * has locked is skipped, since that transaction is deleting it and may be
 * waiting for us.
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

/*
 * Locks a namespace's policy before a copy is stored.  The previous change may
 * have committed on the coordinator and still be only prepared on this node.
 */
static NameData
begin_storing(const text *name)
{
	NameData ns = nc_namespace_name(name);

	nc_lock_namespace(&ns, NC_LOCK_POLICY, ExclusiveLock);
	nc_note_changes_received();
	return ns;
}

/* Serves request_for_rows(). */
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

	/* nc_table_write() validates nothing, so check that the rows parse. */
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
 * If another role has claimed the namespace on this node alone, waits for that
 * role's open transactions, as namecheck_take_over() does.  Otherwise their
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
 * Serves request_for_ownership().  If the owner does not exist on this node, a
 * superuser becomes the owner, so that no role can claim the namespace.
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
	ownership.moderators = get_roles(request);
	ownership.tables = get_tables(request);
	lock_out_local_owner(&ns, ownership.owner);
	nc_ownership_store_copy(&ns, &ownership);
	return true;
}

/*
 * Chooses the role whose connections carry a namespace's rows.  That is the
 * current user if it may read the rows, so that its later statements see them,
 * and otherwise a superuser.  The choice lasts for the transaction, because a
 * second connection would wait for the first one's locks.
 */
static Oid
choose_sender(const NameData *ns, bool user_may_see)
{
	MemoryContext caller;
	Sender *sender;
	ListCell *cell;

	foreach(cell, senders)
	{
		sender = lfirst(cell);
		if (strcmp(NameStr(sender->ns), NameStr(*ns)) == 0)
			return sender->user;
	}

	caller = MemoryContextSwitchTo(TopTransactionContext);
	sender = palloc(sizeof(Sender));
	*sender = (Sender){*ns, user_may_see ? GetUserId() : nc_citus_superuser()};
	senders = lappend(senders, sender);
	MemoryContextSwitchTo(caller);
	return sender->user;
}

static void
send_request(const NameData *ns, const StringInfoData *request)
{
	Oid user = choose_sender(ns, nc_owns_namespace(nc_namespace_latest(ns)));

	nc_broadcast(ns, request, user);
	nc_note_changes_sent(user);
}

/* Sends the current values of some rows to all other nodes. */
static void
send_rows(const Rows *rows)
{
	bool is_complete =
		rows->table == NC_OPTIONS && rows->keys == NIL &&
		nc_tables_stay_together(nc_namespace_latest(&rows->ns)->sources);

	send_request(&rows->ns, request_for_rows(rows->table, &rows->ns, rows->keys,
											 is_complete));
}

/* Finds or adds the entry in noted_rows for a table and a namespace. */
static Rows *
rows_for(NcTable table, const NameData *ns)
{
	Rows *rows;
	ListCell *cell;

	foreach(cell, noted_rows)
	{
		rows = lfirst(cell);
		if (rows->table == table &&
			strcmp(NameStr(rows->ns), NameStr(*ns)) == 0)
			return rows;
	}
	rows = palloc(sizeof(Rows));
	*rows = (Rows){table, *ns};
	noted_rows = lappend(noted_rows, rows);
	return rows;
}

/*
 * Locks a namespace's policy before a change.  Changes of a policy that has
 * copies are serialized.  For any other policy a share lock is enough: it
 * blocks the first copy, which would miss our uncommitted change.
 */
void
nc_lock_policy_for_change(const NameData *ns)
{
	if (!nc_citus_is_installed())
		return;
	nc_lock_namespace(ns, NC_LOCK_POLICY,
					  nc_needs_copies(nc_namespace_latest(ns)) ? ExclusiveLock :
																 ShareLock);
	nc_cache_refresh();
}

static void
require_coordinator(const NameData *ns)
{
	if (nc_citus_local_group() != NC_COORDINATOR)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot change the policy of namespace \"%s\" on a worker",
					NameStr(*ns)),
			 errhint("Change it on the coordinator, which tells every node.")));
}

/*
 * True if a change in a namespace must be sent to other nodes.  If a sharded
 * namespace's change stays local, records that for nc_unseen_changes().
 */
bool
nc_change_needs_copying(const NcNamespace *ns)
{
	if (nc_needs_copies(ns))
		return true;
	if (ns->is_sharded)
		nc_note_change_here();
	return false;
}

/* Notes a namespace that is to be copied whole. */
static void
note_namespace(const NameData *ns)
{
	MemoryContext caller;
	ListCell *cell;

	for_each_from(cell, noted_namespaces, namespaces_copied)
	{
		if (strcmp(lfirst(cell), NameStr(*ns)) == 0)
			return;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	noted_namespaces = lappend(noted_namespaces, pstrdup(NameStr(*ns)));
	MemoryContextSwitchTo(caller);
}

/*
 * Notes that a namespace's owner, or what it admits, is about to change.
 * Returns false on a worker that is to wait for the coordinator's copy instead.
 */
bool
nc_note_ownership(const NameData *ns)
{
	if (!nc_needs_copies(nc_namespace_latest(ns)))
		return true;
	if (nc_follows_coordinator())
		return false;
	require_coordinator(ns);
	note_namespace(ns);
	return true;
}

/* Notes a changed tuple of one of our tables, to be sent.  NULL is ignored. */
void
nc_note_row(Relation own_table, HeapTuple row)
{
	NcTable table = nc_which_table(own_table);
	MemoryContext caller;
	const char *option;
	NameData ns;
	Rows *rows;

	/* After an update script, nc_copy_after_update() sends everything. */
	if (row == NULL || table >= NC_POLICY_TABLES || is_storing ||
		creating_extension)
		return;
	namestrcpy(&ns, nc_row_text(own_table, row, 1));
	if (!nc_change_needs_copying(nc_namespace_latest(&ns)))
		return;

	require_coordinator(&ns);
	nc_lock_namespace(&ns, NC_LOCK_POLICY, ExclusiveLock);
	option = table == NC_OPTIONS ?
				 nc_row_text(own_table, row, NC_OPTION_COLUMN) :
				 "";
	if (strcmp(option, NC_COPIED_OPTION) == 0)
		return;
	if (strcmp(option, NC_OWNERS_OPTION) == 0)
		note_namespace(&ns);

	caller = MemoryContextSwitchTo(TopTransactionContext);
	rows = rows_for(table, &ns);
	if (table != NC_RULES)
		rows->keys = lappend(rows->keys, nc_row_text(own_table, row, 2));
	MemoryContextSwitchTo(caller);
}

/* Sends the rows that nc_note_row() has noted. */
void
nc_copy_noted_rows(void)
{
	List *all = noted_rows;
	ListCell *cell;

	noted_rows = NIL;
	foreach(cell, all)
	{
		const Rows *rows = lfirst(cell);

		if (nc_needs_copies(nc_namespace_latest(&rows->ns)))
			send_rows(rows);
	}
}

/*
 * Sends a whole namespace, if other nodes need it.  The caller must have locked
 * out changes of the policy and the holds.
 */
static void
send_namespace(const NameData *name)
{
	const NcNamespace *ns = nc_namespace_latest(name);

	if (ns->settings->problem != NULL || !nc_needs_copies(ns))
		return;
	if (nc_ownership_is_recorded(&ns->settings->ownership))
		send_request(name, request_for_ownership(ns));
	for (NcTable table = 0; table < NC_POLICY_TABLES; table++)
		send_rows(&(Rows){table, *name});
}

/*
 * Locks out changes of a namespace's policy and holds.  It locks no table,
 * since a writer that has a table lock may be waiting for our caller.
 */
static void
lock_namespace(const NameData *name)
{
	nc_lock_namespace(name, NC_LOCK_POLICY, ExclusiveLock);
	nc_lock_namespace(name, NC_LOCK_COPYING, ExclusiveLock);
}

/*
 * Notes the namespace of a watch that is being created or dropped, unless the
 * namespace does not admit the table.
 */
void
nc_note_watch(const NcDefinition *definition)
{
	if (definition->shard == 0 && !nc_definition_is_our_own(definition) &&
		nc_ownership_admits(&nc_settings_get(&definition->ns)->ownership,
							definition))
		note_namespace(&definition->ns);
}

/* Notes a table, whose namespaces are looked up when it is time to send. */
void
nc_note_table(Oid table)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	noted_tables = lappend_oid(noted_tables, table);
	MemoryContextSwitchTo(caller);
}

static void
note_namespaces_of_tables(void)
{
	ListCell *table;
	ListCell *cell;

	nc_cache_refresh();
	foreach(table, noted_tables)
	{
		foreach(cell, nc_definitions_on(lfirst_oid(table)))
			nc_note_watch(lfirst(cell));
	}
	noted_tables = NIL;
}

/* Sends the noted namespaces, and warns of any whose layout is unsupported. */
void
nc_copy_noted_namespaces(void)
{
	if (nc_citus_local_group() != NC_COORDINATOR)
		return;

	note_namespaces_of_tables();
	while (namespaces_copied < list_length(noted_namespaces))
	{
		const NcNamespace *ns;
		NameData name;

		namestrcpy(&name, list_nth(noted_namespaces, namespaces_copied++));
		ns = nc_namespace_latest(&name);
		if (ns->is_sharded && ns->problem != NULL)
			nc_warn(
				*ns->problem,
				nc_has_policy(ns) ?
					"Until that changes, the namespace gives no answer but \"maybe\", and new names are refused." :
					"Until that changes, the namespace gives no answer but \"maybe\".");
		if (nc_needs_copies(ns))
			lock_namespace(&name);
		send_namespace(&name);
	}
}

/*
 * Sends a namespace after namecheck_watch(), even if the call changed nothing.
 * We first lock the table on every node, as DDL does.  Otherwise a hold on a
 * worker could lock the table and wait for our copy, and deadlock with the
 * migration's next statement.
 */
void
nc_copy_after_watch(const NcDefinition *definition)
{
	if (nc_citus_local_group() == NC_COORDINATOR &&
		nc_needs_copies(nc_namespace_latest(&definition->ns)))
	{
		nc_lock_namespace(&definition->ns, NC_LOCK_POLICY, ExclusiveLock);
		nc_run_utility(
			psprintf("LOCK TABLE ONLY %s IN SHARE ROW EXCLUSIVE MODE",
					 nc_relation_name(definition->table)));
	}
	note_namespace(&definition->ns);
	nc_copy_noted_namespaces();
}

/* Lists the NameData of the namespaces that have a sharded table. */
static List *
sharded_namespaces(void)
{
	List *seen = NIL;
	List *names = NIL;
	ListCell *table;
	ListCell *cell;

	if (!nc_citus_is_installed())
		return NIL;
	foreach(table, nc_tables_with_trigger(NC_BY_NAMESPACE, NULL))
	{
		if (!nc_is_citus_table(lfirst_oid(table)))
			continue;
		foreach(cell, nc_definitions_on(lfirst_oid(table)))
		{
			NcDefinition *definition = lfirst(cell);
			String *name = makeString(NameStr(definition->ns));

			if (!list_member(seen, name))
				names = lappend(names, &definition->ns);
			seen = list_append_unique(seen, name);
		}
	}
	return names;
}

/*
 * Notes every namespace that has copies.  This is for a TRUNCATE of one of our
 * tables, which fires no row trigger.
 */
void
nc_note_all_namespaces(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
	{
		if (!nc_change_needs_copying(nc_namespace_latest(lfirst(cell))))
			continue;
		require_coordinator(lfirst(cell));
		note_namespace(lfirst(cell));
	}
}

/*
 * True if a change of roles could change which tables a worker admits.  A
 * worker decides by the table's owner when it has no record of the table:
 * either the coordinator has none, or the table is another role's and was not
 * yet visible on the worker when the namespace was sent.
 */
static bool
admission_depends_on_roles(const NcNamespace *ns)
{
	const NcOwnership *ownership = &ns->settings->ownership;
	ListCell *cell;

	foreach(cell, ns->sources)
	{
		Oid table = ((NcSource *) lfirst(cell))->definition.table;

		if (!list_member_oid(ownership->tables, table) ||
			nc_relation_owner(table) != ownership->owner)
			return true;
	}
	return false;
}

/* Notes the namespaces to send again after roles or table owners change. */
void
nc_note_mixed_namespaces(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
	{
		if (admission_depends_on_roles(nc_namespace_latest(lfirst(cell))))
			note_namespace(lfirst(cell));
	}
}

/*
 * Sends every sharded namespace, after a node is added or activated.  Citus has
 * locked pg_dist_node, which keeps out concurrent changes.
 */
void
nc_copy_all_namespaces(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
		send_namespace(lfirst(cell));
}

/*
 * Sends every sharded namespace after ALTER EXTENSION UPDATE, because each
 * node's script has generated different salts.  We must use the user's own
 * connections, which hold the script's table locks.
 */
void
nc_copy_after_update(void)
{
	ListCell *cell;

	foreach(cell, sharded_namespaces())
	{
		choose_sender(lfirst(cell), true);
		note_namespace(lfirst(cell));
	}
	nc_copy_noted_namespaces();
}

/* Sends what is still noted before a commit, and resets the lists after it. */
void
nc_policy_at_xact(XactEvent event)
{
	if (event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE)
	{
		senders = noted_rows = noted_tables = noted_namespaces = NIL;
		namespaces_copied = 0;
	}
	else if (noted_rows != NIL || noted_tables != NIL ||
			 namespaces_copied < list_length(noted_namespaces))
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		nc_copy_noted_rows();
		nc_copy_noted_namespaces();
		PopActiveSnapshot();
	}
}

/*
 * Arranges to send all noted namespaces again.  A rollback to a savepoint may
 * have undone a copy without undoing the change that called for it.
 */
void
nc_policy_at_subabort(void)
{
	namespaces_copied = 0;
}
