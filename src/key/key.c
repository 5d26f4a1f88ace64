/*
 * key.c
 *		Reading an index's key from the catalog.
 *
 * We read pg_index and not the relcache, for two reasons.  A check must not
 * wait for a lock on the table.  And the relcache simplifies expressions, which
 * runs their functions with the rights of whoever happens to be asking.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_class.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "key/key.h"

#define UNHASHABLE                                                             \
	"it has a column that is an array, a range or a row, or that has no 64-bit hash function"

typedef struct Renumbering
{
	NcKey *key;
	Oid table;
	int highest_input; /* among those met */
	bool met_name;
} Renumbering;

/* Returns the input for a column, adding one if need be. */
static int
input_for(NcKey *key, Oid table, AttrNumber attnum)
{
	HeapTuple tuple;
	Form_pg_attribute attribute;

	for (int i = 0; i < key->ninputs; i++)
	{
		if (key->inputs[i].attnum == attnum)
			return i;
	}

	tuple = attnum > 0 ? SearchSysCacheCopyAttNum(table, attnum) : NULL;
	if (!HeapTupleIsValid(tuple))
		key->unsupported = "it reads the whole row";
	else if (key->ninputs == NC_MAX_INPUTS)
		key->unsupported = "it reads too many columns";
	else
	{
		attribute = (Form_pg_attribute) GETSTRUCT(tuple);
		key->inputs[key->ninputs] =
			(NcKeyInput){attribute->attname, attnum, attribute->atttypid,
						 attribute->atttypmod};
		return key->ninputs++;
	}
	return NC_NAME_INPUT;
}

/* Makes the Vars of an expression refer to inputs, in place. */
static bool
renumber_vars(Node *node, Renumbering *renumbering)
{
	if (node != NULL && IsA(node, Var))
	{
		Var *var = (Var *) node;
		int input =
			input_for(renumbering->key, renumbering->table, var->varattno);

		var->varattno = var->varattnosyn = (AttrNumber) (input + 1);
		renumbering->highest_input = Max(renumbering->highest_input, input);
		renumbering->met_name |= input == NC_NAME_INPUT;
		return false;
	}
	return expression_tree_walker(node, renumber_vars, renumbering);
}

/* The input that an expression is, give or take a relabelling. */
static int
bare_input(Expr *expression)
{
	for (;;)
	{
		if (IsA(expression, RelabelType))
			expression = ((RelabelType *) expression)->arg;
		else if (IsA(expression, CollateExpr))
			expression = ((CollateExpr *) expression)->arg;
		else if (IsA(expression, Var))
			return ((Var *) expression)->varattno - 1;
		else
			return NC_NOT_AN_INPUT;
	}
}

/* The 64-bit hash function that agrees with an equality operator. */
static Oid
find_hash_function(Oid equality)
{
	CatCList *members =
		SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(equality));
	Oid function = InvalidOid;

	for (int i = 0; i < members->n_members && !OidIsValid(function); i++)
	{
		Form_pg_amop member =
			(Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		if (member->amopmethod == HASH_AM_OID)
			function =
				get_opfamily_proc(member->amopfamily, member->amoplefttype,
								  member->amoplefttype, HASHEXTENDED_PROC);
	}
	ReleaseSysCacheList(members);
	return function;
}

static void
describe_equality(NcKey *key, NcKeyPart *part, Oid opclass)
{
	Oid family;
	Oid type;
	Oid equality = InvalidOid;
	Oid hash;

	if (get_opclass_opfamily_and_input_type(opclass, &family, &type))
		equality =
			get_opfamily_member(family, type, type, (int16) key->equality);
	if (!OidIsValid(equality))
	{
		key->unsupported = "its operator class has no equality operator";
		return;
	}

	fmgr_info(get_opcode(equality), &part->equals);
	hash = find_hash_function(equality);
	if (part->equals.fn_oid == F_TEXTEQ &&
		get_collation_isdeterministic(part->collation))
		part->method = NC_HASH_BYTES;
	else if (hash == F_HASHNAMEEXTENDED &&
			 !get_collation_isdeterministic(part->collation))
		key->unsupported =
			"the hash function of type name ignores its nondeterministic collation";
	else if (OidIsValid(hash) &&
			 (!IsPolymorphicType(type) || type == ANYENUMOID) &&
			 type != RECORDOID)
	{
		part->method = NC_HASH_FUNCTION;
		fmgr_info(hash, &part->hash);
	}
	else
	{
		/* A container's hash function fails on some element types. */
		key->unsupported = UNHASHABLE;
	}
}

/* For a column that is never null. */
static const Oid *
index_oids(HeapTuple index_row, AttrNumber attnum)
{
	bool isnull;
	Datum value = SysCacheGetAttr(INDEXRELID, index_row, attnum, &isnull);

	return ((oidvector *) DatumGetPointer(value))->values;
}

static Node *
index_tree(HeapTuple index_row, AttrNumber attnum)
{
	bool isnull;
	Datum value = SysCacheGetAttr(INDEXRELID, index_row, attnum, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(value));
}

/* Returns whether any part reads the name. */
static bool
describe_parts(NcKey *key, HeapTuple index_row)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	List *expressions = (List *) index_tree(index_row, Anum_pg_index_indexprs);
	const Oid *collations = index_oids(index_row, Anum_pg_index_indcollation);
	int next_expression = 0;
	bool reads_name = false;

	key->nparts = index->indnkeyatts;
	key->parts = palloc0(key->nparts * sizeof(NcKeyPart));
	for (int i = 0; i < key->nparts; i++)
	{
		Renumbering renumbering = {key, index->indrelid};
		NcKeyPart *part = &key->parts[i];
		AttrNumber attnum = index->indkey.values[i];

		part->collation = collations[i];
		if (attnum == InvalidAttrNumber)
			part->expression = list_nth(expressions, next_expression++);
		else
			part->expression = (Expr *) makeVar(
				1, attnum,
				key->inputs[input_for(key, index->indrelid, attnum)].type, -1,
				part->collation, 0);

		renumber_vars((Node *) part->expression, &renumbering);
		part->input = bare_input(part->expression);
		part->reads_name = renumbering.met_name;
		reads_name |= part->reads_name;
	}
	key->nasked = key->ninputs;
	return reads_name;
}

static void
describe_predicate(NcKey *key, HeapTuple index_row)
{
	Oid table = ((Form_pg_index) GETSTRUCT(index_row))->indrelid;
	ListCell *cell;

	key->stored_predicate = index_tree(index_row, Anum_pg_index_indpred);
	key->predicate =
		make_ands_implicit(copyObject((Expr *) key->stored_predicate));
	foreach(cell, key->predicate)
	{
		Renumbering renumbering = {key, table};

		renumber_vars(lfirst(cell), &renumbering);
		if (renumbering.highest_input < key->nasked)
			key->asked_predicate = lappend(key->asked_predicate, lfirst(cell));
	}
}

/* Reading one from JSON could run a domain's constraints as the caller. */
static bool
has_container_in_scope(const NcKey *key)
{
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		Oid type = getBaseType(key->inputs[i].type);

		if (type_is_array(type) || type_is_rowtype(type) ||
			type_is_range(type) || type_is_multirange(type))
			return true;
	}
	return false;
}

static void
recognize_form(NcKey *key, const NcColumn *column)
{
	NcKeyPart *part = &key->parts[0];
	FuncExpr *call = (FuncExpr *) part->expression;

	if (key->nparts > 1 || part->method != NC_HASH_BYTES ||
		column->storage != NC_STORED_AS_TEXT)
		return;

	if (part->input == NC_NAME_INPUT)
		key->form = NC_KEY_BARE;
	else if (IsA(call, FuncExpr) && call->funcid == F_LOWER_TEXT &&
			 bare_input(linitial(call->args)) == NC_NAME_INPUT)
	{
		key->form = NC_KEY_LOWER;
		key->lowers_ascii = nc_collation_lowers_ascii(call->inputcollid);
	}
}

/* Returns NULL if the index is gone, or its key does not involve the column. */
NcKey *
nc_key_describe(HeapTuple index_row, const NcColumn *column)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	HeapTuple class_row =
		SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(index->indexrelid));
	const Oid *opclasses = index_oids(index_row, Anum_pg_index_indclass);
	NcKey *key;
	Oid method;

	if (!HeapTupleIsValid(class_row))
		return NULL;

	key = palloc0(sizeof(NcKey));
	key->index = index->indexrelid;
	key->unique = index->indisunique || index->indisexclusion;
	key->nulls_distinct = !index->indnullsnotdistinct;
	key->owner = nc_relation_owner(index->indrelid);
	key->memory = CurrentMemoryContext;

	input_for(key, index->indrelid, column->attnum);
	if (!describe_parts(key, index_row))
	{
		pfree(key);
		return NULL;
	}
	describe_predicate(key, index_row);

	method = ((Form_pg_class) GETSTRUCT(class_row))->relam;
	if (method == BTREE_AM_OID)
		key->equality = BTEqualStrategyNumber;
	else if (method == HASH_AM_OID)
		key->equality = HTEqualStrategyNumber;
	else
		key->unsupported = "it is neither a B-tree nor a hash index";

	if (has_container_in_scope(key))
		key->unsupported = UNHASHABLE;
	for (int i = 0; i < key->nparts && key->unsupported == NULL; i++)
		describe_equality(key, &key->parts[i], opclasses[i]);

	if (key->unsupported == NULL)
	{
		recognize_form(key, column);
		nc_key_compute_signature(key);
	}
	return key;
}
