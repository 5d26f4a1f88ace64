/*
 * reserved_key.c
 *		Names that a source's index would not tell from a reserved one.
 *
 * If an index drops dots, "ad.min" would take the key of "admin".  Case folding
 * already covers the common keys.  For the others, a backend runs the key on
 * each reservation, and keeps the hashes.
 *
 * A key is the owner's code, which may fail on a string that no row has.  Such
 * a string has no key, and the check or the write goes on.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "catalog/subtransaction.h"
#include "key/evaluate.h"
#include "key/operators.h"
#include "policy/reserved_key.h"
#include "text/case.h"
#include "text/encoding.h"

/* What decides how a key is applied to reservations. */
typedef struct NcKeyTraits
{
	bool is_common;	   /* some part is the name itself, or its lower() */
	Oid lowered_in;	   /* the collation of that lower(), or InvalidOid */
	bool lowers_ascii; /* as case folding does */
	bool can_fail;	   /* running it may raise an error */
} NcKeyTraits;

/* A question to one key. */
typedef struct Call
{
	NcReservations *reservations;
	const NcColumn *column;
	NcKey *key;
	NcValues inputs;
	uint64 known; /* a bit for each of the inputs that is set */

	/* For compare_parts(). */
	const NcValues *compared[2];
	bool same;

	/* For match_name(). */
	NcName name;
	const char *entry;

	/* For hash_members(). */
	NcSetMember *members;
	int count;
	int next;
} Call;

static bool
reads_name(const NcKeyPart *part)
{
	return (part->reads & nc_input_bit(NC_NAME_INPUT)) != 0;
}

/*
 * Is some part of the key the name itself, or its lower()?  *lowered_in is then
 * the collation of that lower(), or InvalidOid.
 */
static bool
is_common_key(const NcKey *key, Oid *lowered_in)
{
	*lowered_in = InvalidOid;
	for (int i = 0; i < key->nparts; i++)
	{
		const NcKeyPart *part = &key->parts[i];
		const FuncExpr *call = (FuncExpr *) part->expression;

		if (part->input == NC_NAME_INPUT &&
			(part->method == NC_HASH_BYTES ||
			 (nc_part_equality(part) == F_BPCHAREQ &&
			  get_collation_isdeterministic(part->collation))))
		{
			*lowered_in = InvalidOid;
			return true;
		}

		if (part->method == NC_HASH_BYTES && part->lowers_name)
			*lowered_in = call->inputcollid;
		else if (part->input == NC_NAME_INPUT && part->is_citext)
			*lowered_in = DEFAULT_COLLATION_OID;
	}
	return OidIsValid(*lowered_in);
}

/* Finds a cast through text, the only plain code that can refuse a value. */
static bool
has_text_cast(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, CoerceViaIO) ||
			expression_tree_walker(node, has_text_cast, context));
}

static bool
can_fail(const NcKey *key)
{
	bool found = !key->plain;

	for (int i = 0; i < key->nparts && !found; i++)
		found = has_text_cast((Node *) key->parts[i].expression, NULL);
	for (int i = 0; i < key->nconditions && !found; i++)
		found = has_text_cast((Node *) key->conditions[i].expression, NULL);
	return found;
}

static const NcKeyTraits *
traits_of(NcKey *key)
{
	if (unlikely(key->traits == NULL))
	{
		NcKeyTraits traits = {.can_fail = can_fail(key)};

		traits.is_common = is_common_key(key, &traits.lowered_in);
		traits.lowers_ascii = OidIsValid(traits.lowered_in) &&
							  nc_collation_lowers_ascii(traits.lowered_in);
		key->traits = MemoryContextAlloc(key->memory, sizeof(NcKeyTraits));
		*key->traits = traits;
	}
	return key->traits;
}

/* Some value for a scope column, as its type spells it; NULL if unknown. */
static char *
any_value(Oid type)
{
	TYPCATEGORY category = TypeCategory(type);

	if (type == UUIDOID)
		return "00000000-0000-0000-0000-000000000001";
	if (category == TYPCATEGORY_STRING || category == TYPCATEGORY_NUMERIC ||
		category == TYPCATEGORY_BOOLEAN)
		return "1";
	return NULL;
}

/*
 * Sets the scope.  Reservations apply in every one, so any will do: null, but
 * for a column that one expression combines with the name.
 */
static void
set_scope(Call *call)
{
	const NcKey *key = call->key;
	uint64 needed = 0;

	for (int i = 0; i < key->nparts; i++)
		needed |= reads_name(&key->parts[i]) ? key->parts[i].reads : 0;

	call->known = nc_input_bit(NC_NAME_INPUT);
	call->inputs.nulls[NC_NAME_INPUT] = false;
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		Oid type;
		Oid function;
		Oid parameter;

		if ((needed & nc_input_bit(i)) == 0)
			continue;
		call->inputs.nulls[i] = true;
		call->known |= nc_input_bit(i);
		type = getBaseType(key->inputs[i].type);
		if (any_value(type) == NULL)
			continue;
		getTypeInputInfo(type, &function, &parameter);
		call->inputs.values[i] =
			OidInputFunctionCall(function, any_value(type), parameter, -1);
		call->inputs.nulls[i] = false;
	}
}

/* Computes a name's key.  Returns false if it has none. */
static bool
evaluate(Call *call, NcName name, NcValues *parts, uint64 *hash)
{
	if (!nc_column_value(call->column, name,
						 &call->inputs.values[NC_NAME_INPUT]) ||
		!nc_key_evaluate(call->key, &call->inputs, call->known, parts, hash))
		return false;

	for (int i = 0; i < call->key->nparts; i++)
	{
		if (parts->nulls[i] && reads_name(&call->key->parts[i]))
			return false;
	}
	return true;
}

static void
compare_parts(void *arg)
{
	Call *call = arg;

	call->same = true;
	for (int i = 0; i < call->key->nparts && call->same; i++)
	{
		NcKeyPart *part = &call->key->parts[i];

		call->same =
			!reads_name(part) ||
			DatumGetBool(FunctionCall2Coll(
				&part->operators[0].function, part->collation,
				call->compared[0]->values[i], call->compared[1]->values[i]));
	}
}

/* Has another name the key with these parts?  The operators may be a user's. */
static bool
has_key(Call *call, NcName other, const NcValues *parts)
{
	NcValues others;

	if (!evaluate(call, other, &others, NULL))
		return false;
	call->compared[0] = parts;
	call->compared[1] = &others;
	nc_key_run_code(call->key, compare_parts, call);
	return call->same;
}

/* Calls a function that runs the key.  Returns false if that failed. */
static bool
attempt(NcCallback function, Call *call)
{
	if (call->key->traits->can_fail)
		return nc_try(function, call) == NULL;
	return nc_key_try(call->key, function, call);
}

static void
hash_remaining(void *arg)
{
	Call *call = arg;

	for (; call->next < call->count; call->next++)
	{
		NcSetMember *member = &call->members[call->next];
		NcValues parts;

		member->has_hash =
			evaluate(call, nc_case_fold(member->name), &parts, &member->hash);
	}
}

/* The set's hasher.  It passes over a reservation that the key fails on. */
static void
hash_members(void *arg, NcSetMember *members, int count)
{
	Call *call = arg;

	call->members = members;
	call->count = count;
	call->next = 0;
	while (!attempt(hash_remaining, call))
		call->next++;
}

/* Finds an exact reservation with this key. */
static const char *
match_exact(Call *call, const NcValues *parts, uint64 hash)
{
	const NcReservations *reservations = call->reservations;
	NcSetId id = {*reservations->ns, reservations->table, call->key->index,
				  call->key->signature + call->column->fold};
	ListCell *cell;

	foreach(cell, nc_reserved_set_find(nc_reserved_set_get(&id), hash,
									   hash_members, call))
	{
		NcName stored = nc_name_of_string(lfirst(cell));

		if (has_key(call, nc_case_fold(stored), parts) &&
			nc_is_reserved_as(id.table, NameStr(id.ns), stored))
			return stored.bytes;
	}
	return NULL;
}

/*
 * Finds a wildcard that matches the key's text.  That counts only if the text
 * is itself a name with this key, which a digest is not.
 */
static const char *
match_pattern(Call *call, const NcValues *parts)
{
	for (int i = 0; i < call->key->nparts; i++)
	{
		const NcKeyPart *part = &call->key->parts[i];
		const char *entry;
		NcName keyed;

		if (!reads_name(part) || part->method != NC_HASH_BYTES)
			continue;
		keyed = nc_name_of_text(DatumGetTextPP(parts->values[i]));
		entry = nc_reservations_match_pattern(call->reservations,
											  nc_case_fold(keyed));
		if (entry != NULL && has_key(call, keyed, parts))
			return entry;
	}
	return NULL;
}

static void
match_name(void *arg)
{
	Call *call = arg;
	NcValues parts;
	uint64 hash;

	if (!evaluate(call, call->name, &parts, &hash))
		return;
	if (call->reservations->has_exact)
		call->entry = match_exact(call, &parts, hash);
	if (call->entry == NULL && call->reservations->has_patterns)
		call->entry = match_pattern(call, &parts);
}

/* Matches a name by running a key, on the name as it is and case-folded. */
static pg_noinline const char *
match_by_running(NcReservations *reservations, const NcColumn *column,
				 NcKey *key, NcName name)
{
	Call call = {reservations, column, key, .name = name};

	/* A function of the key is checking a name, which will be refused. */
	if (key->running)
		return NULL;

	/* No error can be caught here.  Only the inexact checks run in parallel. */
	if (IsInParallelMode() && (key->traits->can_fail || !key->parallel_safe))
		return "";

	nc_cache_pin();
	set_scope(&call);
	attempt(match_name, &call);
	call.name = nc_case_fold(name);
	if (call.entry == NULL && !nc_name_equal(call.name, name))
		attempt(match_name, &call);
	nc_cache_unpin();
	return call.entry;
}

/* Matches a name as lower() has it, which in Turkish is not as it is folded. */
static const char *
match_lowered(NcReservations *reservations, NcName name, Oid collation)
{
	NcName lowered =
		nc_name_of_string(str_tolower(name.bytes, name.length, collation));

	if (nc_name_equal(lowered, name) ||
		nc_name_equal(lowered, nc_case_fold(name)))
		return NULL;
	return nc_reservations_match(reservations, lowered);
}

/*
 * Returns a reservation that has the name's key, or NULL.  It may miss one that
 * nc_reservations_match() finds.  In a parallel query it may be unable to tell,
 * and then returns "".
 */
const char *
nc_reservations_match_key(NcReservations *reservations, NcSource *source,
						  NcName name)
{
	const char *entry = NULL;
	ListCell *cell;

	foreach(cell, source->chosen)
	{
		NcKey *key = lfirst(cell);
		const NcKeyTraits *traits;

		if (key->unsupported != NULL)
			continue;
		traits = traits_of(key);
		if (!traits->is_common)
			entry = match_by_running(reservations, &source->column, key, name);
		else if (OidIsValid(traits->lowered_in) &&
				 !(traits->lowers_ascii && nc_is_ascii(name)))
			entry = match_lowered(reservations, name, traits->lowered_in);
		if (entry != NULL)
			break;
	}
	return entry;
}
