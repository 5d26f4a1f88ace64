/*
 * operators.c
 *		How an index tells that two values conflict, and a hash that agrees.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/nbtree.h"
#include "catalog/dependency.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "utils/catcache.h"

#include "index/index.h"

/* Reads one of the oidvector columns of pg_index. */
const Oid *
nc_index_oids(HeapTuple index_row, AttrNumber attnum)
{
	bool isnull;
	Datum value = SysCacheGetAttr(INDEXRELID, index_row, attnum, &isnull);

	return ((oidvector *) DatumGetPointer(value))->values;
}

bool
nc_type_is_container(Oid type)
{
	type = getBaseType(type);
	return type_is_array(type) || type_is_rowtype(type) ||
		   type_is_range(type) || type_is_multirange(type);
}

/* An exclusion constraint's operator for each column; NULL if it is gone. */
static const Oid *
exclusion_operators(Oid index)
{
	HeapTuple row = SearchSysCacheCopy1(
		CONSTROID, ObjectIdGetDatum(get_index_constraint(index)));
	bool isnull = true;
	Datum operators = 0;

	if (HeapTupleIsValid(row))
		operators = SysCacheGetAttr(CONSTROID, row,
									Anum_pg_constraint_conexclop, &isnull);
	return isnull ? NULL : (Oid *) ARR_DATA_PTR(DatumGetArrayTypeP(operators));
}

/* Adds one of an operator family's members to a part; false if it is none. */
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
 * Do a type's "=" and hash function agree with its sort order, which is what a
 * unique B-tree goes by?  Under a nondeterministic collation only those of text
 * and char(n) are known to.  citext's and name's ignore the collation.
 */
static bool
equality_follows_order(Oid equality, Oid collation)
{
	return is_deterministic(collation) || get_opcode(equality) == F_TEXTEQ ||
		   get_opcode(equality) == F_BPCHAREQ;
}

/* Chooses how to hash a part.  Returns why it cannot be, or NULL. */
static const char *
choose_hash(NcKeyPart *part, Oid type, Oid equality)
{
	Oid hash = find_hash_function(equality);

	if (!equality_follows_order(equality, part->collation))
		return "the hash function of its type ignores its nondeterministic collation";

	/* A container's hash function fails on some element types. */
	if (!OidIsValid(hash) || type == RECORDOID ||
		(IsPolymorphicType(type) && type != ANYENUMOID))
		return NC_UNHASHABLE;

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
 * Sets a part's operators, or leaves it none if the index cannot be searched.
 * Returns why the part cannot be hashed, or NULL.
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
		if (exclusion != NULL)
			add_operator(part, family, *exclusion);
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
void
nc_key_read_operators(NcKey *key, HeapTuple index_row)
{
	Form_pg_class index = nc_class_row(key->index);
	Oid method = index != NULL ? index->relam : InvalidOid;
	const Oid *opclasses = nc_index_oids(index_row, Anum_pg_index_indclass);
	const Oid *collations =
		nc_index_oids(index_row, Anum_pg_index_indcollation);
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

/* Are the functions that compare and hash a part all plain? */
bool
nc_part_functions_are_plain(const NcKeyPart *part)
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
