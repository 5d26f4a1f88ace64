/*
 * key.c
 *		Reading an index's key from the catalog: expressions, operators, hashes.
 *
 * We read pg_index and not the relcache, for two reasons.  A check must not
 * wait for a lock on the table.  And the relcache simplifies expressions, which
 * would run their functions with the rights of the current user.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/nbtree.h"
#include "catalog/dependency.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/catcache.h"

#include "index/index.h"

#define UNHASHABLE                                                             \
	"it has a column that is an array, a range or a row, or that has no 64-bit hash function"

/* The table whose indexes are being read. */
typedef struct Table
{
	Oid oid;
	const NcColumn *column; /* the watched one; NULL stands for any */
} Table;

/* The state of renumber_vars(). */
typedef struct Renumbering
{
	NcKey *key;
	Oid table;
	uint64 reads; /* the inputs met so far */
} Renumbering;

/* Reads one of the oidvector columns of pg_index. */
static const Oid *
index_oids(HeapTuple index_row, AttrNumber attnum)
{
	bool isnull;
	Datum value = SysCacheGetAttr(INDEXRELID, index_row, attnum, &isnull);

	return ((oidvector *) DatumGetPointer(value))->values;
}

/* True for an array, a row, a range or a multirange, or a domain over one. */
static bool
is_container(Oid type)
{
	type = getBaseType(type);
	return type_is_array(type) || type_is_rowtype(type) ||
		   type_is_range(type) || type_is_multirange(type);
}

/*
 * Returns an exclusion constraint's operator for each column, or NULL if the
 * constraint has been dropped.
 */
static const Oid *
exclusion_operators(Oid index)
{
	HeapTuple row = SearchSysCacheCopy1(
		CONSTROID, ObjectIdGetDatum(get_index_constraint(index)));
	Datum operators = nc_catalog_value(ConstraintRelationId, row,
									   Anum_pg_constraint_conexclop);

	return operators != 0 ?
			   (Oid *) ARR_DATA_PTR(DatumGetArrayTypeP(operators)) :
			   NULL;
}

/* Adds an operator to a part.  Returns false if it is not in the family. */
static bool
add_operator(NcKeyPart *part, Oid family, Oid operator)
{
	int strategy = get_op_opfamily_strategy(operator, family);

	if (strategy == InvalidStrategy)
		return false;
	part->operators[part->noperators].strategy = strategy;
	fmgr_info(get_opcode(operator),
			  &part->operators[part->noperators++].function);
	return true;
}

/* Finds the 64-bit hash function that agrees with an equality operator. */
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

static bool
is_deterministic(Oid collation)
{
	return !OidIsValid(collation) || get_collation_isdeterministic(collation);
}

/*
 * True if a type's "=" and hash function agree with its sort order, which is
 * what a unique B-tree enforces.  Under a nondeterministic collation only text
 * and char(n) are known to agree; the equality of citext and of name ignores
 * the collation.
 */
static bool
equality_follows_order(Oid equality, Oid collation)
{
	return is_deterministic(collation) || get_opcode(equality) == F_TEXTEQ ||
		   get_opcode(equality) == F_BPCHAREQ;
}

/*
 * Chooses how to hash a part.  Returns the reason if it cannot be hashed, or
 * else NULL.
 */
static const char *
choose_hash(NcKeyPart *part, Oid type, Oid equality)
{
	Oid hash = find_hash_function(equality);

	if (!equality_follows_order(equality, part->collation))
		return "the hash function of its type ignores its nondeterministic collation";

	/* A container's hash function fails on some element types. */
	if (!OidIsValid(hash) || type == RECORDOID ||
		(IsPolymorphicType(type) && type != ANYENUMOID))
		return UNHASHABLE;

	if (nc_part_equality(part) == F_TEXTEQ && is_deterministic(part->collation))
		part->method = NC_HASH_BYTES;
	else
	{
		part->method = NC_HASH_FUNCTION;
		part->is_citext =
			strcmp(get_func_name(nc_part_equality(part)), "citext_eq") == 0;
		fmgr_info(hash, &part->hash);
	}
	return NULL;
}

/*
 * Sets a part's operators and hash method from its operator class.  The part
 * gets no operators if the index cannot be searched.  Returns the reason why
 * this part rules out a filter, or NULL.
 */
static const char *
read_part(NcKeyPart *part, Oid method, Oid opclass, const Oid *exclusion)
{
	Oid family;
	Oid type;
	Oid equality;

	if (!get_opclass_opfamily_and_input_type(opclass, &family, &type))
		return "its operator class is gone";
	if (method != BTREE_AM_OID && method != HASH_AM_OID)
	{
		/* No filter follows such an index, but reservations use the hash. */
		if (exclusion != NULL && add_operator(part, family, *exclusion))
			choose_hash(part, type, *exclusion);
		return "it is neither a B-tree nor a hash index";
	}

	StaticAssertStmt(BTORDER_PROC == HASHSTANDARD_PROC, "one number for both");
	part->search_function = get_opfamily_proc(family, type, type, BTORDER_PROC);
	equality = get_opfamily_member(
		family, type, type,
		method == BTREE_AM_OID ? BTEqualStrategyNumber : HTEqualStrategyNumber);
	if (!OidIsValid(equality))
		return "its operator class has no equality operator";

	if (method == HASH_AM_OID || exclusion != NULL ||
		equality_follows_order(equality, part->collation))
		add_operator(part, family, equality);
	else if (!add_operator(part, family,
						   get_opfamily_member(family, type, type,
											   BTGreaterEqualStrategyNumber)) ||
			 !add_operator(part, family,
						   get_opfamily_member(family, type, type,
											   BTLessEqualStrategyNumber)))
		part->noperators = 0;
	return choose_hash(part, type, equality);
}

/* Fills in the collation, the operators and the hash of each part of a key. */
static void
read_operators(NcKey *key, HeapTuple index_row)
{
	Form_pg_class index = nc_class_row(key->index);
	Oid method = index != NULL ? index->relam : InvalidOid;
	const Oid *opclasses = index_oids(index_row, Anum_pg_index_indclass);
	const Oid *collations = index_oids(index_row, Anum_pg_index_indcollation);
	const Oid *exclusions =
		((Form_pg_index) GETSTRUCT(index_row))->indisexclusion ?
			exclusion_operators(key->index) :
			NULL;

	key->compares_by_equality = method == BTREE_AM_OID || method == HASH_AM_OID;
	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];
		const char *unsupported;

		part->collation = collations[i];
		unsupported = read_part(part, method, opclasses[i],
								exclusions ? &exclusions[i] : NULL);
		if (key->unsupported == NULL)
			key->unsupported = unsupported;
		key->searchable &= part->noperators > 0;
	}
}

/* True if the functions that compare and hash a part are all plain. */
static bool
has_plain_functions(const NcKeyPart *part)
{
	if (!nc_support_function_is_plain(part->search_function))
		return false;
	for (int i = 0; i < part->noperators; i++)
	{
		if (!nc_support_function_is_plain(part->operators[i].function.fn_oid))
			return false;
	}
	return part->method == NC_HASH_BYTES ||
		   (part->method == NC_HASH_FUNCTION &&
			nc_support_function_is_plain(part->hash.fn_oid));
}

/*
 * Returns the number of a key's input for a column, adding an input if need be.
 * If the column cannot be an input, the key is marked unsupported.
 */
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
	if (!HeapTupleIsValid(tuple) || key->ninputs == NC_MAX_INPUTS)
	{
		key->unsupported = HeapTupleIsValid(tuple) ?
							   "it reads too many columns" :
							   "it reads the whole row";
		key->searchable = false;
		return NC_NAME_INPUT;
	}

	attribute = (Form_pg_attribute) GETSTRUCT(tuple);
	key->inputs =
		repalloc(key->inputs, (key->ninputs + 1) * sizeof(NcKeyInput));
	key->inputs[key->ninputs] = (NcKeyInput){
		attribute->attname,		 attnum,
		attribute->atttypid,	 attribute->atttypmod,
		attribute->attlen == -1, .base_typmod = attribute->atttypmod};
	key->inputs[key->ninputs].base_type = getBaseTypeAndTypmod(
		attribute->atttypid, &key->inputs[key->ninputs].base_typmod);
	heap_freetuple(tuple);
	return key->ninputs++;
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
		renumbering->reads |= nc_input_bit(input);
		return false;
	}
	return expression_tree_walker(node, renumber_vars, renumbering);
}

/* Applies renumber_vars(), and returns the inputs that the expression reads. */
static uint64
renumber(NcKey *key, Oid table, Expr *expression)
{
	Renumbering renumbering = {key, table};

	renumber_vars((Node *) expression, &renumbering);
	return renumbering.reads;
}

/*
 * If an expression is just a Var, apart from relabelling and COLLATE, returns
 * its input's number.  Otherwise returns NC_NOT_AN_INPUT.
 */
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

/* Walker: true if an expression reads the watched column or the whole row. */
static bool
reads_name(Node *node, Table *table)
{
	if (node != NULL && IsA(node, Var))
		return ((Var *) node)->varattno == table->column->attnum ||
			   ((Var *) node)->varattno == InvalidAttrNumber;
	return expression_tree_walker(node, reads_name, table);
}

/* Returns a generated column's expression, or NULL for any other column. */
static Node *
generation_expression(Oid table, AttrNumber attnum)
{
	HeapTuple attribute = SearchSysCacheCopyAttNum(table, attnum);
	ListCell *cell;

	if (!HeapTupleIsValid(attribute) ||
		!((Form_pg_attribute) GETSTRUCT(attribute))->attgenerated)
		return NULL;

	foreach(cell, nc_catalog_rows(AttrDefaultRelationId, AttrDefaultIndexId,
								  Anum_pg_attrdef_adrelid, table))
	{
		HeapTuple row = lfirst(cell);

		if (((Form_pg_attrdef) GETSTRUCT(row))->adnum == attnum)
			return nc_catalog_tree(AttrDefaultRelationId, row,
								   Anum_pg_attrdef_adbin);
	}
	return NULL;
}

/* Callback of replace_rte_variables(), for expand_generated(). */
static Node *
generated_or_column(NC_REPLACED_VAR *var,
					replace_rte_variables_context *context)
{
	Table *table = context->callback_arg;
	Node *expression = generation_expression(table->oid, var->varattno);

	if (expression == NULL ||
		(table->column != NULL && !reads_name(expression, table)))
		return (Node *) copyObject(var);
	IncrementVarSublevelsUp(expression, (int) var->varlevelsup, 0);
	return expression;
}

/*
 * Copies an expression, which may have subqueries, with each column that is
 * generated from the watched column replaced by its generation expression.
 */
static Node *
expand_generated(Node *expression, Table *table)
{
	return replace_rte_variables(expression, 1, 0, generated_or_column, table,
								 NULL);
}

/* Like expand_generated(), for all of a table's generated columns. */
Node *
nc_expand_generated(Node *expression, Oid table)
{
	return expand_generated(expression, &(Table){table});
}

/*
 * Returns an expression for each key column of an index.  A bare column gets a
 * Var with no type yet; see set_var_types().
 */
static List *
key_expressions(HeapTuple index_row)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	List *stored = (List *) nc_catalog_tree(IndexRelationId, index_row,
											Anum_pg_index_indexprs);
	List *expressions = NIL;
	int next = 0;

	for (int i = 0; i < index->indnkeyatts; i++)
	{
		AttrNumber attnum = index->indkey.values[i];

		expressions = lappend(
			expressions,
			attnum == InvalidAttrNumber ?
				list_nth(stored, next++) :
				makeVar(1, attnum, InvalidOid, -1,
						index_oids(index_row, Anum_pg_index_indcollation)[i],
						0));
	}
	return expressions;
}

/* Walker: fills in the type of each Var that was made without one. */
static bool
set_var_types(Node *node, NcKey *key)
{
	if (node != NULL && IsA(node, Var) && !OidIsValid(((Var *) node)->vartype))
		((Var *) node)->vartype =
			key->inputs[((Var *) node)->varattno - 1].type;
	return expression_tree_walker(node, set_var_types, key);
}

/* True if an expression calls this function with the name as first argument. */
static bool
is_call_on_name(Expr *expression, Oid function)
{
	FuncExpr *call = (FuncExpr *) expression;

	return IsA(call, FuncExpr) && call->funcid == function &&
		   bare_input(linitial(call->args)) == NC_NAME_INPUT;
}

static bool
is_call_of_ours(Expr *expression, const char *function)
{
	return IsA(expression, FuncExpr) &&
		   ((FuncExpr *) expression)->funcid == nc_own_function(function);
}

/* Makes a key's parts from expressions on a table. */
static void
read_parts(NcKey *key, Oid table, List *expressions)
{
	key->nparts = list_length(expressions);
	key->parts = palloc0(key->nparts * sizeof(NcKeyPart));
	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		part->expression = copyObject((Expr *) list_nth(expressions, i));
		key->expressions = lappend(key->expressions, part->expression);
		part->reads = renumber(key, table, part->expression);
		part->input = bare_input(part->expression);
		set_var_types((Node *) part->expression, key);
		part->lowers_name = is_call_on_name(part->expression, F_LOWER_TEXT);
		key->of_lookalike_key |=
			is_call_of_ours(part->expression, NC_LOOKALIKE_FUNCTION);
		key->of_skeleton |=
			key->of_lookalike_key ||
			is_call_of_ours(part->expression, NC_SKELETON_FUNCTION);
	}
	key->nasked = key->ninputs;
}

/* Makes a key's conditions by splitting a predicate at its ANDs. */
static void
read_conditions(NcKey *key, Oid table, Node *predicate)
{
	List *conjuncts = make_ands_implicit(copyObject((Expr *) predicate));

	key->stored_predicate = copyObject(predicate);
	key->expressions = list_concat(key->expressions, conjuncts);
	key->nconditions = list_length(conjuncts);
	key->conditions = palloc0(key->nconditions * sizeof(NcKeyCondition));
	for (int i = 0; i < key->nconditions; i++)
	{
		NcKeyCondition *condition = &key->conditions[i];

		condition->expression = list_nth(conjuncts, i);
		condition->reads = renumber(key, table, condition->expression);
	}
}

/*
 * True if a scope column is an array, a row or a range.  We accept no such
 * value from a caller, since its input function could run a domain's
 * constraints.
 */
static bool
has_container_in_scope(const NcKey *key)
{
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		if (is_container(key->inputs[i].type))
			return true;
	}
	return false;
}

/* Walker: finds an I/O cast, the only node in a plain key that can fail. */
static bool
has_text_cast(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, CoerceViaIO) ||
			expression_tree_walker(node, has_text_cast, context));
}

/* Sets a key's flags "plain", "can_fail" and "parallel_safe". */
static void
classify_code(NcKey *key)
{
	Node *expressions = (Node *) key->expressions;

	key->plain = true;
	for (int i = 0; i < key->nparts; i++)
		key->plain &= has_plain_functions(&key->parts[i]);
	key->parallel_safe =
		key->plain && nc_expression_is_parallel_safe(expressions);
	key->plain &= nc_expression_is_quick(expressions);
	key->can_fail = !key->plain || has_text_cast(expressions, NULL);
}

/* True if a part is a bare scope column, of a type that shortcuts accept. */
static bool
is_simple_scope(const NcKey *key, const NcKeyPart *part)
{
	Oid type = part->input > NC_NAME_INPUT ?
				   key->inputs[part->input].base_type :
				   InvalidOid;

	if (type == TEXTOID || type == VARCHAROID)
		return part->method == NC_HASH_BYTES;
	return (type == INT2OID || type == INT4OID || type == INT8OID ||
			type == UUIDOID) &&
		   part->method == NC_HASH_FUNCTION && has_plain_functions(part);
}

/*
 * Sets a key's shortcut from the part that reads the name, and returns the form
 * that the key has if that is its only part.
 */
static NcKeyForm
recognize_part(NcKey *key, const NcKeyPart *part)
{
	FuncExpr *call = (FuncExpr *) part->expression;
	bool is_citext = part->is_citext && part->input == NC_NAME_INPUT;

	if (is_citext || (part->method == NC_HASH_BYTES && part->lowers_name))
	{
		key->lowering = nc_lowering_of(is_citext ? DEFAULT_COLLATION_OID :
												   call->inputcollid);
		key->shortcut =
			key->lowering != NULL ? NC_SHORTCUT_LOWER : NC_NO_SHORTCUT;
		return is_citext ? NC_KEY_CITEXT : NC_KEY_LOWER;
	}
	if (part->method != NC_HASH_BYTES)
		return NC_KEY_GENERAL;

	if (part->input == NC_NAME_INPUT)
	{
		key->shortcut = NC_SHORTCUT_BYTES;
		return NC_KEY_BARE;
	}
	if (key->of_lookalike_key &&
		bare_input(linitial(call->args)) == NC_NAME_INPUT)
		key->shortcut = NC_SHORTCUT_LOOKALIKE;
	return NC_KEY_GENERAL;
}

/*
 * Sets a key's form and shortcut, if it is one of the common keys.  A key with
 * a scope can have a shortcut, but its form is general.
 */
static void
recognize_form(NcKey *key, const NcColumn *column)
{
	int others = 0;
	NcKeyForm form;

	for (int i = 0; i < key->nparts; i++)
	{
		if (is_simple_scope(key, &key->parts[i]))
			continue;
		key->name_part = i;
		others++;
	}
	if (others != 1 || column->storage != NC_STORED_AS_TEXT)
		return;

	form = recognize_part(key, &key->parts[key->name_part]);
	if (key->nparts == 1)
		key->form = form;
}

/* Builds a key in the current memory context. */
static NcKey *
make_key(HeapTuple index_row, Table *table, List *expressions, Node *predicate)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	NcKey *key = palloc0(sizeof(NcKey));

	key->index = index->indexrelid;
	key->table = table->oid;
	key->owner = nc_relation_owner(table->oid);
	key->unique = index->indisunique || index->indisexclusion;
	key->deferrable = !index->indimmediate;
	key->valid = index->indisvalid;
	key->nulls_distinct = !index->indnullsnotdistinct;
	key->searchable = OidIsValid(key->owner);
	key->memory = CurrentMemoryContext;
	key->inputs = palloc(sizeof(NcKeyInput));

	input_for(key, table->oid, table->column->attnum);
	read_parts(key, table->oid, expressions);
	read_conditions(key, table->oid, predicate);
	read_operators(key, index_row);
	if (has_container_in_scope(key))
	{
		key->unsupported = UNHASHABLE;
		key->searchable = false;
	}
	classify_code(key);
	return key;
}

/*
 * Reads one index's key into "memory".  Returns NULL unless the index depends
 * on the watched column, directly or through a generated column.  An index that
 * enforces no constraint is only of use for searching, so it is also skipped
 * unless it is valid and reads the column directly.
 */
static NcKey *
read_key(HeapTuple index_row, Table *table, MemoryContext memory)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	bool refuses_rows = (index->indisunique || index->indisexclusion) &&
						index->indisready && index->indislive;
	Node *expressions = (Node *) key_expressions(index_row);
	Node *predicate =
		nc_catalog_tree(IndexRelationId, index_row, Anum_pg_index_indpred);
	bool direct = reads_name(expressions, table);
	MemoryContext caller;
	NcKey *key;

	if (!refuses_rows && !(direct && index->indisvalid))
		return NULL;
	if (!direct)
	{
		expressions = expand_generated(expressions, table);
		predicate = expand_generated(predicate, table);
		if (!reads_name(expressions, table) && !reads_name(predicate, table))
			return NULL;
	}

	caller = MemoryContextSwitchTo(memory);
	key = make_key(index_row, table, (List *) expressions, predicate);
	MemoryContextSwitchTo(caller);
	key->direct = direct;
	return key;
}

/*
 * Reads the keys of a table's indexes that depend on the watched column.  If
 * "entry" is given, it is made to depend on those indexes and their functions.
 */
List *
nc_keys_on(NcCacheEntry *entry, Oid table_oid, const NcColumn *column)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Table table = {table_oid, column};
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, nc_index_rows(table_oid))
	{
		NcKey *key = read_key(lfirst(cell), &table, caller);

		if (key == NULL)
			continue;
		keys = lappend(keys, key);
		nc_key_compute_signature(key, entry);
		if (key->unsupported == NULL && key->direct)
			recognize_form(key, column);
		if (entry != NULL)
			nc_cache_depend_on(entry, key->index);
	}

	MemoryContextSwitchTo(caller);
	keys = list_copy(keys);
	MemoryContextDelete(scratch);
	return keys;
}

/*
 * Makes a key that belongs to no index, so that evaluate.c can run a constraint
 * or a partition key.  The key cannot be hashed or searched, and the caller
 * must set its flag "plain".  Returns NULL if the expressions read a system
 * column or the whole row, or if the table has been dropped.
 */
NcKey *
nc_key_of_expressions(Oid table_oid, const NcColumn *column, List *parts,
					  Expr *condition)
{
	Table table = {table_oid, column};
	NcKey *key = palloc0(sizeof(NcKey));

	key->table = table_oid;
	key->owner = nc_relation_owner(table_oid);
	key->memory = CurrentMemoryContext;
	key->inputs = palloc(sizeof(NcKeyInput));

	input_for(key, table_oid, column->attnum);
	if (key->unsupported != NULL || !OidIsValid(key->owner))
		return NULL;
	read_parts(key, table_oid,
			   (List *) expand_generated((Node *) parts, &table));
	read_conditions(key, table_oid,
					expand_generated((Node *) condition, &table));
	return key->unsupported == NULL ? key : NULL;
}
