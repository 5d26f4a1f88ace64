/*
 * audit.c
 *		namecheck_audit(): applying the current policy to the existing names.
 *
 * The tables are locked as by a SELECT, until the transaction ends, and read
 * with one snapshot.  We scan them directly, because a query has no safe role
 * to run as.  As the caller, the planner would run the owner's index
 * expressions and constraints with the caller's rights.  As the owner, forced
 * row-level security would hide rows that the caller is entitled to audit.
 *
 * To find look-alikes, we sort the names by look-alike key and scope.  Within a
 * group, each name is paired with the first that it resembles, so n names give
 * at most n - 1 pairs.  This uses tuplesort, since a window query alone takes
 * longer than the whole audit.
 *
 * Tables may have different scope columns.  Each distinct set of scope columns
 * is a "level", and is grouped separately.  A name is sorted at its own table's
 * level, and also at each level that has a subset of those columns, where it is
 * paired only with names of that level's own tables.  So if users have a tenant
 * and teams have none, each user is compared with every team, but not with the
 * users of other tenants.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/xlog.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "utils/rls.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "check/check.h"

PG_FUNCTION_INFO_V1(namecheck_audit);

/* The columns of a tuple in the sort.  The first two define a group. */
enum
{
	KEY,
	SCOPE_HASH,	 /* of the level and of the row's values at that level */
	IS_NARROWER, /* see Placement; false sorts first */
	NAME,
	SOURCE, /* position in the namespace's list of sources */
	SORT_KEYS,
	LEAF = SORT_KEYS, /* LEAF and ROW are the row's tableoid and ctid */
	ROW,
	SCOPE,
	COLUMNS
};

static const Oid column_types[COLUMNS] = {
	[KEY] = TEXTOID,  [SCOPE_HASH] = INT8OID, [IS_NARROWER] = BOOLOID,
	[NAME] = TEXTOID, [SOURCE] = INT4OID,	  [LEAF] = OIDOID,
	[ROW] = TIDOID,	  [SCOPE] = TEXTOID};

typedef struct Audit
{
	NcNamespace *ns;
	Snapshot snapshot;
	ReturnSetInfo *result;

	/* For finding look-alikes. */
	List *levels; /* of NcKey: one with each set of scope columns */
	Tuplesortstate *sort;
	TupleTableSlot *slot; /* for putting a name into the sort */
} Audit;

/* The names with one key and scope that the sort has returned so far. */
typedef struct KeyGroup
{
	MemoryContext memory;
	TupleTableSlot *first;
	HTAB *readings; /* of Reading; NULL while the group has one name */
	int64 count;
} KeyGroup;

/* A group's first name that has a certain reading. */
typedef struct Reading
{
	uint64 hash; /* see reading_hash() */
	int64 position;
	MinimalTuple tuple;
} Reading;

/* How one source's names are sorted at one level. */
typedef struct Placement
{
	int level;
	uint64 inputs;	  /* bitmap of the level's columns in the source's key */
	bool is_narrower; /* the key has further scope columns */
} Placement;

/* A constraint, and where its columns are in the table being read. */
typedef struct MappedConstraint
{
	NcConstraint *constraint;
	NcInputMap map;
} MappedConstraint;

/* The state for reading one source's names from one table or leaf partition. */
typedef struct Leaf
{
	NcSource *source;
	int place;			 /* the source's position in the namespace's list */
	NcKey *key;			 /* see audited_key() */
	NcInputMap map;		 /* where the key's columns are in this table */
	List *constraints;	 /* of MappedConstraint, from the source's table down */
	List *placements;	 /* of Placement */
	TupleTableSlot *row; /* the current tuple */
} Leaf;

/* Returns the key that gives a source its scope and its index predicate. */
static NcKey *
audited_key(const NcSource *source)
{
	return linitial(source->chosen);
}

/*
 * Rights and locks
 */

/* Raises an error unless the user may see all of a source's names. */
static void
require_readable(NcSource *source)
{
	Oid table = source->definition.table;

	nc_require_owner(table);
	if (check_enable_rls(table, InvalidOid, true) == RLS_ENABLED)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "an audit would reveal rows of table %s that row-level security hides",
				 nc_relation_name(table)),
			 errhint(
				 "Use a role with BYPASSRLS, or ALTER TABLE ... NO FORCE ROW LEVEL SECURITY in a transaction that you roll back.")));
	nc_source_require_exact(source);
}

/* Fetches a namespace, and raises an error unless the user may audit it. */
static NcNamespace *
open_namespace(const NameData *name)
{
	NcNamespace *ns;
	ListCell *cell;

	ns = nc_namespace_latest(name);
	nc_namespace_require_sources(ns);
	foreach(cell, ns->sources)
		require_readable(lfirst(cell));
	return ns;
}

/* Lists the tables of a namespace's sources, each once. */
static List *
tables_of(const NcNamespace *ns)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, ns->sources)
		tables = list_append_unique_oid(
			tables, ((NcSource *) lfirst(cell))->definition.table);
	return tables;
}

/* Locks a table and its partitions, and lists the ones that store rows. */
static List *
lock_leaves(Oid table)
{
	List *leaves = NIL;
	ListCell *cell;

	LockRelationOid(table, AccessShareLock);
	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
		return list_make1_oid(table);

	foreach(cell, find_all_inheritors(table, AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_PARTITIONED_TABLE)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	}
	return leaves;
}

/*
 * Locks all of a namespace's tables, and returns the namespace.  Rights are
 * checked before each lock, so that a role without rights cannot block others,
 * and again afterwards, since the tables may have changed while we waited.
 */
static NcNamespace *
lock_namespace(const NameData *name)
{
	List *locked = NIL;

	for (;;)
	{
		NcNamespace *ns = open_namespace(name);
		List *unlocked = list_difference_oid(tables_of(ns), locked);
		ListCell *cell;

		if (unlocked == NIL)
			return ns;
		foreach(cell, unlocked)
			lock_leaves(lfirst_oid(cell));
		locked = list_concat(locked, unlocked);
	}
}

/* Raises an error if this server cannot read a table's rows. */
static void
require_rows_here(Relation table)
{
	if (table->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot audit foreign table \"%s\"",
						RelationGetRelationName(table)),
				 errhint("Run the audit on the server that holds its rows.")));
	if (!RelationIsPermanent(table) && RecoveryInProgress())
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot audit unlogged table \"%s\" during recovery",
						RelationGetRelationName(table)),
				 errhint("Run the audit on the primary.")));
}

/*
 * Result rows
 */

/* Prints one column of a key, or returns NULL.  Runs no domain constraint. */
static char *
input_as_text(const NcKey *key, const NcValues *inputs, int input)
{
	Oid output;
	bool is_varlena;

	if (inputs->nulls[input])
		return NULL;
	getTypeOutputInfo(key->inputs[input].type, &output, &is_varlena);
	return OidOutputFunctionCall(output, inputs->values[input]);
}

/* Returns a row's scope as a JSON object, or NULL if the key has no scope. */
static const char *
scope_as_json(const NcKey *key, const NcValues *inputs)
{
	StringInfo json;

	if (key->nasked == 1)
		return NULL;
	json = nc_json_begin("{}");
	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
		nc_json_add_string(json, NameStr(key->inputs[i].name),
						   input_as_text(key, inputs, i));
	return json->data;
}

static Datum
text_of(NcName name)
{
	return PointerGetDatum(cstring_to_text_with_len(name.bytes, name.length));
}

/* Emits a result row.  The column and any scope are added to "detail". */
static void
report(Audit *audit, const NcSource *source, NcName name, const char *scope,
	   NcReason reason, StringInfo detail)
{
	Datum values[4];
	bool nulls[4] = {0};

	nc_json_add_string(detail, "column", NameStr(source->definition.column));
	if (scope != NULL)
		nc_json_add(detail, "scope", scope);

	values[0] = ObjectIdGetDatum(source->definition.table);
	values[1] = text_of(name);
	values[2] = CStringGetTextDatum(nc_reason_name(reason));
	values[3] = nc_jsonb_datum(detail->data);
	tuplestore_putvalues(audit->result->setResult, audit->result->setDesc,
						 values, nulls);
}

/*
 * Look-alikes
 */

/*
 * Sets *inputs to a bitmap of the inputs of "key" that are scope columns of
 * "wanted".  Returns false if "key" lacks one of those columns.
 */
static bool
find_columns(const NcKey *wanted, const NcKey *key, uint64 *inputs)
{
	int found = 1;

	*inputs = 0;
	for (int i = NC_NAME_INPUT + 1; i < wanted->nasked; i++)
	{
		for (int j = NC_NAME_INPUT + 1; j < key->nasked; j++)
		{
			if (strcmp(NameStr(wanted->inputs[i].name),
					   NameStr(key->inputs[j].name)) != 0)
				continue;
			*inputs |= nc_input_bit(j);
			found++;
		}
	}
	return found == wanted->nasked;
}

/* Returns one key for each distinct set of scope columns. */
static List *
find_levels(List *sources)
{
	List *levels = NIL;
	ListCell *cell;

	foreach(cell, sources)
	{
		NcKey *key = audited_key(lfirst(cell));
		bool known = false;
		uint64 inputs;

		for (int i = 0; i < list_length(levels) && !known; i++)
		{
			const NcKey *level = list_nth(levels, i);

			known = level->nasked == key->nasked &&
					find_columns(level, key, &inputs);
		}
		if (!known)
			levels = lappend(levels, key);
	}
	return levels;
}

/* Returns a Placement for each level whose scope columns a key has. */
static List *
find_placements(const NcKey *key, List *levels)
{
	List *placements = NIL;

	for (int i = 0; i < list_length(levels); i++)
	{
		const NcKey *level = list_nth(levels, i);
		Placement *placement;
		uint64 inputs;

		if (!find_columns(level, key, &inputs))
			continue;
		placement = palloc(sizeof(Placement));
		*placement = (Placement){i, inputs, key->nasked > level->nasked};
		placements = lappend(placements, placement);
	}
	return placements;
}

/* Sets up the search for look-alikes. */
static void
begin_sort(Audit *audit)
{
	TupleDesc desc = CreateTemplateTupleDesc(COLUMNS);
	AttrNumber columns[SORT_KEYS];
	Oid operators[SORT_KEYS];
	Oid collations[SORT_KEYS];
	bool nulls_first[SORT_KEYS] = {0};

	audit->levels = find_levels(audit->ns->sources);

	for (int i = 0; i < COLUMNS; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), NULL, column_types[i],
						   -1, 0);
	TupleDescFinalize(desc);

	for (int i = 0; i < SORT_KEYS; i++)
	{
		columns[i] = (AttrNumber) (i + 1);
		operators[i] =
			lookup_type_cache(column_types[i], TYPECACHE_LT_OPR)->lt_opr;
		collations[i] =
			column_types[i] == TEXTOID ? C_COLLATION_OID : InvalidOid;
	}
	audit->slot = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	audit->sort = tuplesort_begin_heap(
		desc, SORT_KEYS, columns, operators, collations, nulls_first,
		maintenance_work_mem, NULL, TUPLESORT_NONE);
}

/*
 * Hashes the value of one scope column.  We hash the index columns computed
 * from it, so that equality is the index's: a citext tenant ignores case.  If
 * each of those also reads the name, or has no hash function, we hash the
 * value's text.
 */
static uint64
hash_column(NcKey *key, int input, const NcValues *inputs,
			const NcValues *parts)
{
	uint64 hash = 0;
	bool hashed = false;
	const char *text;

	for (int i = 0; i < key->nparts; i++)
	{
		NcKeyPart *part = &key->parts[i];

		if ((part->reads & nc_input_bit(input)) == 0 ||
			(part->reads & nc_input_bit(NC_NAME_INPUT)) != 0 ||
			part->method == NC_HASH_NONE)
			continue;
		hash += parts->nulls[i] ? 0 : nc_hash_part(part, parts->values[i]);
		hashed = true;
	}
	text = hashed ? NULL : input_as_text(key, inputs, input);
	return text != NULL ? nc_hash(text, strlen(text)) : hash;
}

/*
 * Hashes a row's values of a level's scope columns.  The columns' hashes are
 * summed, because tables may have the columns in any order.
 */
static uint64
hash_scope(NcKey *key, const Placement *placement, const NcValues *inputs,
		   const NcValues *parts)
{
	NcIdentity caller = nc_enter_key_code(key);
	uint64 sum = placement->level;

	for (int i = NC_NAME_INPUT + 1; i < key->nasked; i++)
	{
		const char *column = NameStr(key->inputs[i].name);
		uint64 both[2];

		if ((placement->inputs & nc_input_bit(i)) == 0)
			continue;
		both[0] = nc_hash(column, strlen(column));
		both[1] = hash_column(key, i, inputs, parts);
		sum += nc_hash(both, sizeof(both));
	}
	nc_leave(caller);
	return sum;
}

/*
 * Puts the current row's name into the sort, once for each level, unless a
 * partial index excludes the row.  "inputs" are the columns of the leaf's key.
 */
static void
sort_name(Audit *audit, const Leaf *leaf, NcName name, const NcValues *inputs)
{
	NcKey *key = leaf->key;
	Datum *values = audit->slot->tts_values;
	NcKeyBuffer buffer;
	const char *scope;
	NcValues parts;
	ListCell *cell;

	if (name.length > NC_MAX_NAME_BYTES ||
		((key->nconditions > 0 || key->nasked > 1) &&
		 !nc_key_evaluate(key, inputs, NC_ALL_INPUTS, &parts, NULL)))
		return;

	scope = scope_as_json(key, inputs);
	values[KEY] = text_of(nc_lookalike_key(name, &buffer));
	values[NAME] = text_of(name);
	values[SOURCE] = Int32GetDatum(leaf->place);
	values[LEAF] = ObjectIdGetDatum(leaf->row->tts_tableOid);
	values[ROW] = PointerGetDatum(&leaf->row->tts_tid);
	values[SCOPE] = scope != NULL ? CStringGetTextDatum(scope) : 0;
	memset(audit->slot->tts_isnull, false, COLUMNS * sizeof(bool));
	audit->slot->tts_isnull[SCOPE] = scope == NULL;

	foreach(cell, leaf->placements)
	{
		const Placement *placement = lfirst(cell);

		values[SCOPE_HASH] =
			UInt64GetDatum(hash_scope(key, placement, inputs, &parts));
		values[IS_NARROWER] = BoolGetDatum(placement->is_narrower);
		tuplesort_puttupleslot(audit->sort, ExecStoreVirtualTuple(audit->slot));
		ExecClearTuple(audit->slot);
	}
}

static NcName
name_in(const TupleTableSlot *sorted, int column)
{
	return nc_name_of_text(DatumGetTextPP(sorted->tts_values[column]));
}

static bool
same_group(const TupleTableSlot *a, const TupleTableSlot *b)
{
	return DatumGetInt64(a->tts_values[SCOPE_HASH]) ==
			   DatumGetInt64(b->tts_values[SCOPE_HASH]) &&
		   nc_name_equal(name_in(a, KEY), name_in(b, KEY));
}

/* True if two names are from one row, whose columns may look alike. */
static bool
same_row(const TupleTableSlot *a, const TupleTableSlot *b)
{
	return DatumGetObjectId(a->tts_values[LEAF]) ==
			   DatumGetObjectId(b->tts_values[LEAF]) &&
		   ItemPointerEquals((ItemPointer) DatumGetPointer(a->tts_values[ROW]),
							 (ItemPointer) DatumGetPointer(b->tts_values[ROW]));
}

static const NcSource *
source_in(const Audit *audit, const TupleTableSlot *sorted)
{
	return list_nth(audit->ns->sources,
					DatumGetInt32(sorted->tts_values[SOURCE]));
}

/* Reports that the name in "next" looks like the earlier one in "first". */
static void
report_pair(Audit *audit, const TupleTableSlot *next,
			const TupleTableSlot *first)
{
	const NcDefinition *other = &source_in(audit, first)->definition;
	Datum table =
		DirectFunctionCall1(regclassout, ObjectIdGetDatum(other->table));
	StringInfo detail = nc_json_begin("{}");

	nc_json_add_string(detail, "other_name",
					   TextDatumGetCString(first->tts_values[NAME]));
	nc_json_add_string(detail, "other_table", DatumGetCString(table));
	nc_json_add_string(detail, "other_column", NameStr(other->column));
	report(audit, source_in(audit, next), name_in(next, NAME),
		   next->tts_isnull[SCOPE] ?
			   NULL :
			   TextDatumGetCString(next->tts_values[SCOPE]),
		   NC_TOO_SIMILAR, detail);
}

/* Makes the hash table's key for one of an appearance's hashes. */
static uint64
reading_hash(uint64 hash, NcReading reading, int variant)
{
	return hash + (uint64) reading * NC_LOOK_VARIANTS + variant;
}

/*
 * Returns a group's first name that looks like the one in "next", or NULL. This
 * is nc_appear_alike() against all the earlier names at once.  "spare" is a
 * slot to work in.
 */
static const Reading *
find_lookalike(KeyGroup *group, const NcAppearance *appearance,
			   const TupleTableSlot *next, TupleTableSlot *spare)
{
	const Reading *first = NULL;

	for (NcReading reading = 0; reading < NC_READINGS; reading++)
	{
		for (int i = 0; i < NC_LOOK_VARIANTS; i++)
		{
			uint64 hash = reading_hash(appearance->hashes[reading][i],
									   nc_opposite_reading(reading), i);
			const Reading *found =
				hash_search(group->readings, &hash, HASH_FIND, NULL);

			if (found == NULL ||
				(first != NULL && first->position <= found->position))
				continue;
			slot_getallattrs(ExecStoreMinimalTuple(found->tuple, spare, false));
			if (!same_row(spare, next))
				first = found;
		}
	}
	return first;
}

/* Enters a name in its group, under each reading that no earlier name has. */
static void
add_readings(KeyGroup *group, const NcAppearance *appearance,
			 TupleTableSlot *name)
{
	MemoryContext caller = MemoryContextSwitchTo(group->memory);
	MinimalTuple tuple = NULL;

	for (NcReading reading = 0; reading < NC_READINGS; reading++)
	{
		for (int i = 0; i < NC_LOOK_VARIANTS; i++)
		{
			uint64 hash =
				reading_hash(appearance->hashes[reading][i], reading, i);
			bool found;
			Reading *entry =
				hash_search(group->readings, &hash, HASH_ENTER, &found);

			if (found)
				continue;
			tuple = tuple != NULL ? tuple : ExecCopySlotMinimalTuple(name);
			*entry = (Reading){hash, group->count, tuple};
		}
	}
	group->count++;
	MemoryContextSwitchTo(caller);
}

/* Reports a name if it resembles an earlier one of its group, and enters it. */
static void
join_group(Audit *audit, KeyGroup *group, TupleTableSlot *next,
		   TupleTableSlot *spare)
{
	const NcRules *rules = audit->ns->settings->rules;
	NcAppearance appearance;
	const Reading *other;

	if (group->readings == NULL)
	{
		group->readings = hash_create("namecheck readings", 16,
									  &(HASHCTL){.keysize = sizeof(uint64),
												 .entrysize = sizeof(Reading),
												 .hcxt = group->memory},
									  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		appearance = nc_appearance(name_in(group->first, NAME), rules);
		add_readings(group, &appearance, group->first);
	}

	appearance = nc_appearance(name_in(next, NAME), rules);
	other = find_lookalike(group, &appearance, next, spare);
	if (other != NULL)
	{
		slot_getallattrs(ExecStoreMinimalTuple(other->tuple, spare, false));
		report_pair(audit, next, spare);
	}
	if (!DatumGetBool(next->tts_values[IS_NARROWER]))
		add_readings(group, &appearance, next);
}

/* Sorts the names, reports the pairs, and ends the sort. */
static void
report_lookalikes(Audit *audit)
{
	TupleDesc desc = audit->slot->tts_tupleDescriptor;
	TupleTableSlot *next = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	TupleTableSlot *spare = MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple);
	KeyGroup group = {AllocSetContextCreate(CurrentMemoryContext,
											"namecheck group",
											ALLOCSET_DEFAULT_SIZES),
					  MakeSingleTupleTableSlot(desc, &TTSOpsMinimalTuple)};
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck pair", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	tuplesort_performsort(audit->sort);
	while (tuplesort_gettupleslot(audit->sort, true, false, next, NULL))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(next);
		if (TTS_EMPTY(group.first) || !same_group(group.first, next))
		{
			slot_getallattrs(ExecCopySlot(group.first, next));
			MemoryContextReset(group.memory);
			group.readings = NULL;
		}
		else if (!DatumGetBool(group.first->tts_values[IS_NARROWER]))
			join_group(audit, &group, next, spare);
		MemoryContextReset(scratch);
	}

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	MemoryContextDelete(group.memory);
	ExecDropSingleTupleTableSlot(group.first);
	ExecDropSingleTupleTableSlot(spare);
	ExecDropSingleTupleTableSlot(next);
	ExecDropSingleTupleTableSlot(audit->slot);
	tuplesort_end(audit->sort);
}

/*
 * Scanning the tables
 */

static void
map_inputs(const NcKey *key, Relation table, NcInputMap *map)
{
	if (!nc_key_map_inputs(key, table, map))
		elog(ERROR, "table \"%s\" lacks a column of its parent",
			 RelationGetRelationName(table));
}

/* Prepares to read one source's names from a table or leaf partition. */
static Leaf *
make_leaf(const Audit *audit, int place, Relation table)
{
	NcSource *source = list_nth(audit->ns->sources, place);
	Leaf *leaf = palloc0(sizeof(Leaf));
	Oid oid = RelationGetRelid(table);
	List *constraints = NIL;
	ListCell *cell;

	leaf->source = source;
	leaf->place = place;
	leaf->key = audited_key(source);
	leaf->placements = find_placements(leaf->key, audit->levels);
	map_inputs(leaf->key, table, &leaf->map);

	foreach(cell, lcons_oid(oid, get_partition_ancestors(oid)))
	{
		constraints = list_concat(
			nc_source_constraints(source, lfirst_oid(cell)), constraints);
		if (lfirst_oid(cell) == source->definition.table)
			break;
	}
	foreach(cell, constraints)
	{
		MappedConstraint *mapped = palloc(sizeof(MappedConstraint));

		mapped->constraint = lfirst(cell);
		map_inputs(mapped->constraint->key, table, &mapped->map);
		leaf->constraints = lappend(leaf->constraints, mapped);
	}
	return leaf;
}

/*
 * Returns the name of a constraint that a Leaf's current row violates, or NULL.
 * Even a validated constraint is evaluated, because a function that it calls
 * may have been replaced since.
 */
static const char *
violated_constraint(void *arg)
{
	Leaf *leaf = arg;
	ListCell *cell;

	foreach(cell, leaf->constraints)
	{
		MappedConstraint *mapped = lfirst(cell);
		const char *violated;
		NcValues inputs;

		nc_key_read_slot(mapped->constraint->key, &mapped->map, leaf->row,
						 &inputs);
		violated = nc_constraint_violated(mapped->constraint, &inputs);
		if (violated != NULL)
			return violated;
	}
	return NULL;
}

/* Reports a row's name if it would be refused as a new one, and sorts it. */
static void
audit_row(Audit *audit, Leaf *leaf, TupleTableSlot *row)
{
	NcVerdict verdict;
	NcValues inputs;
	NcName name;

	leaf->row = row;
	nc_key_read_slot(leaf->key, &leaf->map, row, &inputs);
	if (inputs.nulls[NC_NAME_INPUT])
		return;

	name = nc_column_name(&leaf->source->column, inputs.values[NC_NAME_INPUT]);
	verdict = nc_judge_existing_name(audit->ns, leaf->source, name,
									 violated_constraint, leaf);
	if (verdict.reason != NC_AVAILABLE)
	{
		StringInfo detail = nc_json_begin("{}");

		nc_json_add_string(detail, "message",
						   nc_verdict_message(&verdict, nc_language_setting));
		if (verdict.constraint != NULL)
			nc_json_add_string(detail, "constraint", verdict.constraint);
		report(audit, leaf->source, name, scope_as_json(leaf->key, &inputs),
			   verdict.reason, detail);
	}
	sort_name(audit, leaf, name, &inputs);
}

/* Scans a table once, and audits each tuple for every Leaf in the list. */
static void
scan_table(Audit *audit, Relation table, List *leaves)
{
	SysScanDesc scan =
		systable_beginscan(table, InvalidOid, false, audit->snapshot, 0, NULL);
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck audited row", ALLOCSET_DEFAULT_SIZES);

	while (HeapTupleIsValid(systable_getnext(scan)))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		ListCell *cell;

		CHECK_FOR_INTERRUPTS();
		foreach(cell, leaves)
			audit_row(audit, lfirst(cell), scan->slot);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	systable_endscan(scan);
}

/* Audits one leaf of a watched table, for each of that table's sources. */
static void
audit_leaf(Audit *audit, Oid watched, Oid oid)
{
	Relation table = table_open(oid, NoLock);
	List *leaves = NIL;

	require_rows_here(table);
	for (int i = 0; i < list_length(audit->ns->sources); i++)
	{
		NcSource *source = list_nth(audit->ns->sources, i);

		if (source->definition.table == watched)
			leaves = lappend(leaves, make_leaf(audit, i, table));
	}
	scan_table(audit, table, leaves);
	table_close(table, NoLock);
}

/* Adds a namespace's refused names, then its look-alikes, to the result. */
static void
audit_namespace(const NameData *name, ReturnSetInfo *result)
{
	Audit audit = {lock_namespace(name), .result = result};
	ListCell *table;
	ListCell *leaf;

	nc_cache_pin();

	/* Snapshot after locking: a table rewrite hides rows from older ones. */
	audit.snapshot = RegisterSnapshot(GetLatestSnapshot());
	begin_sort(&audit);
	foreach(table, tables_of(audit.ns))
	{
		foreach(leaf, lock_leaves(lfirst_oid(table)))
			audit_leaf(&audit, lfirst_oid(table), lfirst_oid(leaf));
	}
	UnregisterSnapshot(audit.snapshot);
	report_lookalikes(&audit);
	nc_cache_unpin();
}

Datum
namecheck_audit(PG_FUNCTION_ARGS)
{
	NameData name;

	nc_require_arguments(fcinfo, 0, 0, "namespace");
	name = nc_namespace_name(PG_GETARG_TEXT_PP(0));
	InitMaterializedSRF(fcinfo, 0);
	audit_namespace(&name, (ReturnSetInfo *) fcinfo->resultinfo);
	return (Datum) 0;
}
