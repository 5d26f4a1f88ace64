/*
 * objects.c
 *		Finding the extension's own objects, and its triggers.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "catalog/objects.h"

static List *
copy_rows(Relation catalog, Oid index, int nkeys, ScanKey keys)
{
	SysScanDesc scan =
		systable_beginscan(catalog, index, true, NULL, nkeys, keys);
	List *rows = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		rows = lappend(rows, heap_copytuple(tuple));
	systable_endscan(scan);
	return rows;
}

static void
init_oid_key(ScanKey key, AttrNumber column, Oid value)
{
	ScanKeyInit(key, column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(value));
}

/* Copies of the rows of a catalog whose OID column has a value. */
List *
nc_catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value)
{
	Relation relation = table_open(catalog, AccessShareLock);
	ScanKeyData key;
	List *rows;

	init_oid_key(&key, column, value);
	rows = copy_rows(relation, index, 1, &key);
	table_close(relation, AccessShareLock);
	return rows;
}

/*
 * The trigger function anchors the extension, in whatever schema.  Only a
 * superuser can create a C function, so no user's namesake is taken for it.
 */
static bool
find_anchor(FormData_pg_proc *anchor)
{
	CatCList *namesakes = SearchSysCacheList1(
		PROCNAMEARGSNSP, CStringGetDatum(NC_TRIGGER_FUNCTION));
	bool found = false;

	for (int i = 0; i < namesakes->n_members && !found; i++)
	{
		*anchor = *(Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);
		found = anchor->prolang == ClanguageId;
	}
	ReleaseSysCacheList(namesakes);
	return found;
}

Oid
nc_trigger_function(void)
{
	FormData_pg_proc anchor;

	return find_anchor(&anchor) ? anchor.oid : InvalidOid;
}

/* Its owner can alter it, so check its columns before reading them. */
Oid
nc_extension_table(const char *name)
{
	FormData_pg_proc anchor;

	return find_anchor(&anchor) ? get_relname_relid(name, anchor.pronamespace) :
								  InvalidOid;
}

static NcTrigger *
read_trigger(HeapTuple tuple, TupleDesc desc)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);
	NcTrigger *trigger = palloc0(sizeof(NcTrigger));
	bool isnull;
	Datum args = heap_getattr(tuple, Anum_pg_trigger_tgargs, desc, &isnull);
	char *arg = VARDATA(DatumGetByteaPCopy(args));

	trigger->oid = form->oid;
	trigger->table = form->tgrelid;
	trigger->parent = form->tgparentid;
	trigger->name = form->tgname;
	trigger->type = form->tgtype;
	trigger->enabled = form->tgenabled;
	trigger->unconditional =
		form->tgattr.dim1 == 0 && !OidIsValid(form->tgconstraint) &&
		heap_attisnull(tuple, Anum_pg_trigger_tgqual, desc);
	trigger->xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
	trigger->ctid = tuple->t_self;
	for (int i = 0; i < form->tgnargs; i++, arg += strlen(arg) + 1)
		trigger->args = lappend(trigger->args, arg);
	return trigger;
}

/* InvalidOid stands for any function. */
static List *
read_triggers(Oid index, AttrNumber column, Oid value, Oid function)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *triggers = NIL;
	ScanKeyData key;
	List *rows;
	ListCell *cell;

	init_oid_key(&key, column, value);
	rows = copy_rows(catalog, index, 1, &key);
	foreach(cell, rows)
	{
		HeapTuple tuple = lfirst(cell);

		if (!OidIsValid(function) ||
			((Form_pg_trigger) GETSTRUCT(tuple))->tgfoid == function)
			triggers = lappend(triggers,
							   read_trigger(tuple, RelationGetDescr(catalog)));
	}
	list_free_deep(rows);
	table_close(catalog, AccessShareLock);
	return triggers;
}

NcTrigger *
nc_trigger_fetch(Oid oid)
{
	List *found =
		read_triggers(TriggerOidIndexId, Anum_pg_trigger_oid, oid, InvalidOid);

	return found == NIL ? NULL : linitial(found);
}

List *
nc_triggers_on(Oid table, Oid function)
{
	if (!OidIsValid(function))
		return NIL;
	return read_triggers(TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid,
						 table, function);
}

/* pg_trigger has no index on the function, and can be large.  pg_depend has. */
List *
nc_triggers_calling(Oid function)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *triggers = NIL;
	ScanKeyData keys[2];
	List *rows;
	ListCell *cell;

	init_oid_key(&keys[0], Anum_pg_depend_refclassid, ProcedureRelationId);
	init_oid_key(&keys[1], Anum_pg_depend_refobjid, function);
	rows = copy_rows(catalog, DependReferenceIndexId, lengthof(keys), keys);
	table_close(catalog, AccessShareLock);

	foreach(cell, rows)
	{
		Form_pg_depend form =
			(Form_pg_depend) GETSTRUCT((HeapTuple) lfirst(cell));
		NcTrigger *trigger = form->classid == TriggerRelationId ?
								 nc_trigger_fetch(form->objid) :
								 NULL;

		if (trigger != NULL)
			triggers = lappend(triggers, trigger);
	}
	list_free_deep(rows);
	return triggers;
}

/* Quoted and qualified, so that it can stand in a command for any session. */
char *
nc_relation_name(Oid relation)
{
	char *name = get_rel_name(relation);

	if (name == NULL)
		return psprintf("%u", relation);
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relation)), name);
}

Oid
nc_relation_owner(Oid relation)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}
