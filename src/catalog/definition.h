/*
 * definition.h
 *		What namecheck_watch() was told, as its triggers store it.
 */
#ifndef NC_DEFINITION_H
#define NC_DEFINITION_H

#include "catalog/triggers.h"
#include "shmem/memory.h"

#define NC_DEFAULT_NAMESPACE "default"

/* What the application does to a name before it stores it. */
typedef enum NcFold
{
	NC_FOLD_NONE,
	NC_FOLD_LOWER,
	NC_FOLD_UPPER
} NcFold;

typedef struct NcDefinition
{
	Oid trigger; /* InvalidOid until namecheck_watch() has created one */
	NameData trigger_name;
	Oid table;
	uint64 shard; /* its number, if the table is one; see cluster.h */
	bool from_truncate_trigger; /* not from the row trigger */
	NameData ns;				/* padded with zeros, to be a hash key */
	NameData column;
	NameData index; /* empty unless one was named */
	NcFold fold;
	NcSizing sizing;
	bool counting;

	/* Set for the namespace's options. */
	bool sees_deletes; /* for "cooldown", and rows that change partition */
	bool of_skeletons; /* it is the column's second source, for "lookalikes" */

	bool was_refused; /* a stranger created the trigger; see admission.c */

	/* What the column and the index were called before, the latest first. */
	List *former_columns;
	List *former_indexes;

	/* An argument that this library does not understand, or NULL. */
	const char *unknown_argument;
	bool unknown_version; /* so only the namespace and the column are known */
} NcDefinition;

extern NcDefinition *nc_definition_read(const NcTrigger *trigger);
extern List *nc_definitions_on(Oid table);
extern List *nc_definitions_in(const char *ns);
extern List *nc_definition_args(const NcDefinition *definition);
extern int16 nc_definition_events(const NcDefinition *definition);
extern bool nc_definition_same_source(const NcDefinition *a,
									  const NcDefinition *b);
extern bool nc_namespace_is_our_own(const char *ns);
extern bool nc_fold_parse(const char *name, NcFold *fold);
extern const char *nc_fold_name(NcFold fold);

static inline bool
nc_definition_is_our_own(const NcDefinition *definition)
{
	return nc_namespace_is_our_own(NameStr(definition->ns));
}

#endif
