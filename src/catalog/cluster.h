/*
 * cluster.h
 *		Where the rest of the code hands over to a cluster of several servers.
 *
 * A cluster keeps a table's rows in shards, which are ordinary tables on some
 * of its nodes.  The triggers are on the table and on each shard.  The table's
 * source gives the namespace its keys and privileges, but has no filter and no
 * exact answer.  A shard's source has both, and belongs to no namespace.
 *
 * So code that does not come here answers "maybe" or raises an error.
 * citus/hooks.c fills the functions in.
 */
#ifndef NC_CLUSTER_H
#define NC_CLUSTER_H

#include "datatype/timestamp.h"
#include "fmgr.h"
#include "utils/jsonb.h"
#include "utils/relcache.h"

#include "catalog/triggers.h"
#include "core_host.h"

/* A namespace's row in namecheck_option that marks it as copied to a node. */
#define NC_COPIED_OPTION "copied"

struct NcDefinition;
struct NcErrorText;
struct NcFilterStep;
struct NcHold;
struct NcHolds;
struct NcNamespace;
struct NcQuestion;
struct NcSizing;
struct NcSource;
struct NcVerdict;

typedef struct NcCluster
{
	/* Tables and shards. */
	bool (*is_sharded)(Oid table);
	void (*recognize_shard)(struct NcDefinition *definition);
	Oid (*table_of_shard)(const struct NcDefinition *definition);
	double (*share_of_names)(uint64 shard);
	const struct NcErrorText *(*find_problem)(const struct NcNamespace *ns);
	const struct NcErrorText *(*why_no_policy)(const struct NcNamespace *ns);

	/* In place of the functions for one server. */
	bool (*judge)(struct NcNamespace *ns, const struct NcQuestion *question,
				  struct NcVerdict *verdict);
	void (*maybe_taken)(struct NcNamespace *ns, Jsonb *scope,
						const NcName *names, int count, bool *maybes);
	void (*hold)(const struct NcQuestion *question, const Interval *duration,
				 struct NcVerdict *verdict);
	bool (*maintain)(struct NcNamespace *ns, const struct NcSizing *requested,
					 int64 *names);
	void (*describe_filters)(struct NcSource *source, Datum *gathered,
							 Datum *values, bool *nulls);

	/* For a row that is written to a shard. */
	bool (*is_being_filled)(Relation shard);
	bool (*sender_enforces)(void);
	const struct NcErrorText *(*problem_of_shard)(const struct NcNamespace *ns,
												  const struct NcSource *shard);
	const struct NcErrorText *(*why_not_enforceable)(
		const struct NcNamespace *ns);
	struct NcNamespace *(*beside_shard)(const struct NcNamespace *ns,
										struct NcSource *shard);

	/* Keeping all nodes alike. */
	void (*require_fit)(const struct NcNamespace *ns, struct NcSource *source);
	void (*create_trigger)(const struct NcDefinition *definition,
						   const char *name, bool row);
	void (*drop_trigger)(const NcTrigger *trigger);
	void (*after_watch)(const struct NcDefinition *definition);
	void (*lock_policy)(const NameData *ns);
	bool (*follows_coordinator)(void);
	bool (*note_ownership)(const NameData *ns);
	void (*note_row)(Relation own_table, HeapTuple row);
	void (*copy_rows)(void);

	/* The holds that change between the first and the last are copied. */
	void (*lock_for_holds)(const text *ns);
	void (*note_hold)(const struct NcHolds *holds, const struct NcHold *hold,
					  bool inserted);
	void (*copy_holds)(const text *ns);

	/* For mirrors; see mirror/description.h and mirror/filter_step.h. */
	List *(*mirrored_shards)(struct NcSource *source);
	void (*step_on_shards)(struct NcNamespace *ns, List *filters,
						   struct NcFilterStep *steps);
} NcCluster;

/* NULL on a server that can be part of none. */
extern const NcCluster *nc_cluster;

/* Only then: says so if a table was sharded all the same, or returns NULL. */
extern const char *(*nc_why_shards_are_lost)(Oid table);

static inline bool
nc_table_is_sharded(Oid table)
{
	return nc_cluster != NULL && nc_cluster->is_sharded(table);
}

#endif
