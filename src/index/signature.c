/*
 * signature.c
 *		One number for everything that decides a key's hashes.
 *
 * Two processes with the same signature give the same hash to the same row, and
 * leave out the same rows.  It does not depend on which index has the key, so
 * REINDEX CONCURRENTLY keeps it, and it is the same on a standby.
 *
 * It travels in the WAL, so the text that is hashed may change only where the
 * hashes do.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"

#include "index/index.h"

typedef struct Signature
{
	StringInfoData text; /* what will be hashed */
	NcCacheEntry *entry; /* to depend on the functions met; may be NULL */
} Signature;

/*
 * Adds a collation with its library's version, not the catalog's record, and
 * with a fingerprint for the changes that come with no new version.
 */
static void
add_collation(Signature *signature, Oid collation)
{
	LOCAL_FCINFO(call, 1);
	bool is_default = collation == DEFAULT_COLLATION_OID;
	Datum version;

	if (!OidIsValid(collation))
		return;

	/* DirectFunctionCall1() would refuse a null result. */
	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0].value =
		ObjectIdGetDatum(is_default ? MyDatabaseId : collation);
	call->args[0].isnull = false;
	version = is_default ? pg_database_collation_actual_version(call) :
						   pg_collation_actual_version(call);
	appendStringInfo(&signature->text, " collation %u %s " UINT64_FORMAT,
					 collation,
					 call->isnull ? "" : TextDatumGetCString(version),
					 nc_collation_fingerprint(collation));
}

/* Adds a user's function by its row, as CREATE OR REPLACE keeps the OID. */
static bool
add_function(Oid function, void *context)
{
	Signature *signature = context;
	HeapTuple tuple;

	if (signature->entry != NULL)
		nc_cache_depend_on_function(signature->entry, function);
	if (function < FirstNormalObjectId)
		return false;

	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (HeapTupleIsValid(tuple))
	{
		appendStringInfo(&signature->text, " function %u",
						 HeapTupleHeaderGetRawXmin(tuple->t_data));
		ReleaseSysCache(tuple);
	}
	return false;
}

static bool
add_dependencies(Node *node, Signature *signature)
{
	if (node == NULL)
		return false;

	check_functions_in_node(node, add_function, signature);
	add_collation(signature, exprInputCollation(node));
	return expression_tree_walker(node, add_dependencies, signature);
}

static void
add_tree(Signature *signature, Node *tree)
{
	appendStringInfo(&signature->text, " tree %s", nodeToString(tree));
	add_dependencies(tree, signature);
}

/* Sets key->signature.  "entry", if given, comes to depend on its functions. */
void
nc_key_compute_signature(NcKey *key, NcCacheEntry *entry)
{
	Signature signature = {.entry = entry};
	List *predicate = NIL;

	initStringInfo(&signature.text);
	for (int i = 0; i < key->ninputs; i++)
		appendStringInfo(&signature.text, " input %d %u", key->inputs[i].attnum,
						 key->inputs[i].type);

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		appendStringInfo(&signature.text, " part %d", part->input);
		if (part->input == NC_NOT_AN_INPUT)
			add_tree(&signature, (Node *) part->expression);
		if (part->method == NC_HASH_FUNCTION)
		{
			appendStringInfo(&signature.text, " hash %u", part->hash.fn_oid);
			add_collation(&signature, part->collation);
		}
		if (part->is_citext)
		{
			appendStringInfoString(&signature.text, " lowered");
			add_collation(&signature, DEFAULT_COLLATION_OID);
		}
	}
	for (int i = 0; i < key->nconditions; i++)
		predicate = lappend(predicate, key->conditions[i].expression);
	add_tree(&signature, (Node *) predicate);
	appendStringInfo(&signature.text, " nulls %d", key->nulls_distinct);

	key->signature = nc_hash(signature.text.data, signature.text.len);
	if (key->signature == NC_NO_SIGNATURE)
		key->signature++;
	pfree(signature.text.data);
}
