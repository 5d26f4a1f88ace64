/*
 * table_stamp.c
 *		Could a row have reached a source's table unannounced?
 *
 * Every way around the trigger leaves a mark in the catalog.  Disabling it
 * writes a new version of its pg_trigger row, a rewrite gives the table a new
 * file, and ATTACH PARTITION adds a trigger.  The stamp is a hash of all
 * such marks.  A generation records the one from before its scan, and is
 * trusted only by a backend that computes the same.  The catalog being
 * transactional and replicated, that holds for rollbacks and on standbys too.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "filter/hash.h"
#include "catalog/cache.h"
#include "watch/table_stamp.h"

typedef struct Surveyor
{
	const NcDefinition *definition;
	Oid function;
	NcSurvey survey;
} Surveyor;

static Form_pg_class
class_row(Oid relation)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relation));

	return HeapTupleIsValid(tuple) ? (Form_pg_class) GETSTRUCT(tuple) : NULL;
}

/* A sum, so that the order in which partitions are met does not matter. */
static void
add_marks(NcSurvey *survey, Form_pg_class relation, const NcTrigger *trigger)
{
	uint32 marks[6] = {relation->oid, relation->reltablespace,
					   relation->relfilenode};

	if (trigger != NULL)
	{
		marks[3] = trigger->xmin;
		marks[4] = ItemPointerGetBlockNumber(&trigger->ctid);
		marks[5] = ItemPointerGetOffsetNumber(&trigger->ctid);
	}
	survey->stamp += nc_hash(marks, sizeof(marks));
}

static const char *
table_fault(Form_pg_class table)
{
	if (table->relpersistence == RELPERSISTENCE_TEMP)
		return "it is temporary";
	if (table->relkind == RELKIND_FOREIGN_TABLE)
		return "it is a foreign table";
	if (table->relkind == RELKIND_PARTITIONED_TABLE)
		return NULL;
	if (table->relkind != RELKIND_RELATION)
		return "it is not a table";
	if (table->relam != HEAP_TABLE_AM_OID)
		return "it does not use the heap access method";
	return NULL;
}

static const char *
trigger_fault(const NcTrigger *trigger, const NcDefinition *definition)
{
	if (trigger->enabled == TRIGGER_DISABLED)
		return "is disabled";
	if (trigger->type != (TRIGGER_TYPE_ROW | TRIGGER_TYPE_AFTER |
						  nc_definition_events(definition)) ||
		!trigger->unconditional)
		return "is not as namecheck_watch() creates it";
	if (trigger->enabled != TRIGGER_FIRES_ALWAYS)
		return "is not set to ENABLE ALWAYS";
	return NULL;
}

static NcProblem
find_problem(Form_pg_class table, const NcTrigger *trigger,
			 const NcDefinition *definition)
{
	const char *fault = table_fault(table);

	if (fault != NULL)
		return (NcProblem){NC_UNSUPPORTED_TABLE, table->oid, fault};

	/* namecheck_watch() surveys a table before it creates the trigger. */
	if (!OidIsValid(definition->trigger))
		return (NcProblem){NC_NO_PROBLEM};
	if (trigger == NULL || definition->from_truncate_trigger)
		return (NcProblem){NC_NO_TRIGGER, table->oid};

	fault = trigger_fault(trigger, definition);
	return (NcProblem){fault != NULL ? NC_ALTERED_TRIGGER : NC_NO_PROBLEM,
					   table->oid, fault};
}

static NcTrigger *
find_clone(Surveyor *surveyor, Oid partition, const NcTrigger *parent)
{
	ListCell *cell;

	foreach(cell, nc_triggers_on(partition, surveyor->function))
	{
		NcTrigger *trigger = lfirst(cell);

		if (parent != NULL && trigger->parent == parent->oid)
			return trigger;
	}
	return NULL;
}

static void
add_leaf(NcSurvey *survey, Form_pg_class table)
{
	survey->leaves = lappend_oid(survey->leaves, table->oid);
	if (table->relpersistence == RELPERSISTENCE_UNLOGGED)
		survey->unlogged = table->oid;
	if (table->reltuples >= 0)
		survey->row_estimate = Max(survey->row_estimate, 0) + table->reltuples;
}

/* find_inheritance_children() would fail on a relation that has just gone. */
static List *
partitions_of(Oid relation)
{
	List *rows = nc_catalog_rows(InheritsRelationId, InheritsParentIndexId,
								 Anum_pg_inherits_inhparent, relation);
	List *partitions = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		HeapTuple row = lfirst(cell);

		partitions = lappend_oid(partitions,
								 ((Form_pg_inherits) GETSTRUCT(row))->inhrelid);
	}
	return partitions;
}

static void
visit(Surveyor *surveyor, Oid relation, const NcTrigger *trigger)
{
	NcSurvey *survey = &surveyor->survey;
	Form_pg_class table = class_row(relation);
	ListCell *cell;

	check_stack_depth();
	if (table == NULL)
		return;

	add_marks(survey, table, trigger);
	if (survey->problem.kind == NC_NO_PROBLEM)
		survey->problem = find_problem(table, trigger, surveyor->definition);
	if (table->relkind != RELKIND_PARTITIONED_TABLE)
	{
		add_leaf(survey, table);
		return;
	}

	foreach(cell, partitions_of(relation))
		visit(surveyor, lfirst_oid(cell),
			  find_clone(surveyor, lfirst_oid(cell), trigger));
}

/*
 * A user's function can change through the functions that it calls, which the
 * signature does not see.  The REINDEX that must follow is our cue.
 */
static void
add_index_marks(NcSurvey *survey, Oid index)
{
	Form_pg_class row = class_row(index);
	ListCell *cell;

	check_stack_depth();
	if (row == NULL)
		return;

	add_marks(survey, row, NULL);
	foreach(cell, partitions_of(index))
		add_index_marks(survey, lfirst_oid(cell));
}

/* "key" may be NULL.  It leaves nothing in memory but the list of leaves. */
NcSurvey
nc_survey(const NcDefinition *definition, const NcKey *key)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "namecheck survey", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Surveyor surveyor = {
		definition, nc_trigger_function(), {.row_estimate = -1}};

	/* Rewriting pg_trigger can move a row to where an older version was. */
	nc_cache_depend_on(TriggerRelationId);
	add_marks(&surveyor.survey, class_row(TriggerRelationId), NULL);
	visit(&surveyor, definition->table, nc_trigger_fetch(definition->trigger));
	if (key != NULL && key->runs_user_code)
		add_index_marks(&surveyor.survey, key->index);

	MemoryContextSwitchTo(caller);
	surveyor.survey.leaves = list_copy(surveyor.survey.leaves);
	MemoryContextDelete(scratch);
	return surveyor.survey;
}
