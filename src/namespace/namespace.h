/*
 * namespace.h
 *		A namespace: its owner, its storage and its policy.
 */
#ifndef NC_NAMESPACE_H
#define NC_NAMESPACE_H

#include "access/tupdesc.h"
#include "nodes/parsenodes.h"
#include "storage/itemptr.h"

#include "core/document.h"
#include "core/rules.h"
#include "watch/watch.h"

/*
 * holder_hash.c: hashing and salting the holders of holds.
 */

#define NC_HOLDER_BYTES 16

/* A namespace's secret, which is mixed into its holders' hashes. */
typedef struct NcSalt
{
	bool is_set; /* false under an older catalog */
	uint8 bytes[NC_HOLDER_BYTES];
} NcSalt;

/* The secret or the row that a name is kept for. */
typedef struct NcHolder
{
	bool is_somebody; /* false for "nobody", which equals no holder */
	uint8 hash[NC_HOLDER_BYTES];
	NcSalt salt; /* the salt that was mixed into "hash", if any */
} NcHolder;

extern NcSalt nc_salt_generate(void);
extern NcSalt nc_salt_of_bytes(NcName bytes);
extern Datum nc_salt_datum(const NcSalt *salt);
extern NcHolder nc_holder_add_salt(NcHolder holder, const NcSalt *salt);
extern NcHolder nc_holder_of_bytes(NcName bytes, const NcSalt *salt);
extern bool nc_same_holder(const NcHolder *a, const NcHolder *b);

/*
 * hold_table.c: reading and writing the tuples of namecheck_hold.
 */

#define NC_HOLD_KEY_COLUMN 2
#define NC_HELD_UNTIL_COLUMN 6

/* Special values of NcHold.layout.  Every real layout is higher. */
#define NC_LAYOUT_UNKNOWN 0 /* a tuple of release 1.1, which stores no name */
#define NC_NO_LAYOUT 1		/* no key could be computed when it was written */

/* The values of the column "kind". */
typedef enum NcHoldKind
{
	NC_HOLD = 'h',
	NC_COOLDOWN = 'c',
	NC_GRANT = 'g',
	NC_IN_USE = 'n' /* not a hold: marks a namespace that has had holds */
} NcHoldKind;

/* One tuple of namecheck_hold.  A hold has a tuple for each key of its name. */
typedef struct NcHold
{
	NcHoldKind kind;
	uint64 key;	  /* see nc_hold_key() */
	uint64 scope; /* see NcLastingHash */
	NcHolder holder;
	TimestampTz expires_at; /* DT_NOEND for never */
	const char *pattern;	/* set for a granted wildcard */

	/* What the hashes were computed from.  All zero in a tuple from 1.1. */
	NcName name;
	Jsonb *scope_values;
	const char *row_trigger; /* our trigger on the table of a cool-down's row */
	Jsonb *row_key;			 /* that row's primary key */
	Jsonb *row_values;		 /* that row's present name and scope */
	int64 layout;			 /* the layout for which "key" was computed */
	TimestampTz created_at;
	TimestampTz written_at; /* when created, or last rewritten for its row */

	/*
	 * When holds/derived_keys.c computes a new key for a stale tuple, it makes
	 * an NcHold that exists only in memory.  Only such an NcHold has these
	 * fields.
	 */
	const struct NcHold *stored; /* the stale tuple */
	bool in_any_scope;			 /* "key" was computed without the scope */

	/* Set when the tuple is read or written. */
	ItemPointerData place;
	bool is_live;		   /* it is visible to SnapshotSelf */
	TransactionId pending; /* another transaction inserting or deleting it */
	CommandId command; /* our command that inserted it, or InvalidCommandId */
} NcHold;

/* What a backend caches about one namespace's holds. */
typedef struct NcHolds
{
	const char *ns;
	uint64 ns_hash;
	Oid table;			/* invalid under the 1.0 catalog */
	bool any;			/* there is an NC_IN_USE tuple, perhaps pending */
	bool announced;		/* that tuple is live, so we need not insert one */
	bool has_values;	/* the table has the columns of the 1.2 catalog */
	bool has_skeletons; /* tuples from release 1.1 may be on skeletons */
	NcSalt salt;
	const NcRules *rules; /* namespace's rules, for look-alikes, or NULL */
	MemoryContext memory; /* the cache entry's context */

	/* Set by holds/derived_keys.c. */
	uint64 followed_at; /* the NcNamespace.version that these fields are for */
	int64 layout;		/* the namespace's present layout */
	struct NcDerivedKeys *derived; /* NULL if no tuple is stale */
	bool some_in_any_scope;		   /* some stale tuple applies in every scope */
	Oid derived_by; /* if valid, the only role that "derived" is right for */

	/* The NcNamespace.version at which a parallel query found stale tuples. */
	uint64 stale_at;

	/* The source on namecheck_hold itself.  All namespaces share its filter. */
	Oid trigger;
	NcSource *source;
	uint64 source_at; /* nc_cache_version when "source" was fetched */
} NcHolds;

extern void nc_holds_load(NcHolds *holds, Oid table, const char *ns,
						  const NcSalt *new_salt);
extern uint64 nc_hold_key(const NcHolds *holds, uint64 lasting_hash,
						  bool of_skeleton);
extern NcSource *nc_holds_source(NcHolds *holds);
extern bool nc_holds_maybe_have(NcHolds *holds, uint64 key);
extern List *nc_holds_with_key(const NcHolds *holds, uint64 key);
extern bool nc_any_hold_has_key(const NcHolds *holds, uint64 key);
extern List *nc_holds_with_holder(const NcHolds *holds, const NcHolder *holder);
extern List *nc_holds_with_kind(const NcHolds *holds, const NcHolder *holder,
								NcHoldKind kind, uint64 scope);
extern List *nc_hold_siblings(const NcHolds *holds, const NcHold *hold);
extern List *nc_holds_with_names(const NcHolds *holds, bool only_stale);
extern bool nc_holds_are_in_force(const NcHolds *holds);
extern bool nc_holds_have_nameless(const NcHolds *holds);
extern void nc_hold_insert(NcHolds *holds, NcHold *hold);
extern bool nc_hold_delete(const NcHolds *holds, const NcHold *hold);
extern bool nc_hold_revoke(const NcHolds *holds, const NcHold *hold);
extern void nc_holds_lock(const NcHolds *holds);
extern bool nc_hold_row_marks_use(Relation table, HeapTuple row);
extern HeapTuple nc_hold_row_salted(HeapTuple row, TupleDesc desc,
									const NcSalt *salt);
extern void nc_holds_add_salt(Oid table, const char *ns);
extern bool nc_same_hold(const NcHold *a, const NcHold *b);

/*
 * arguments.c: validating arguments that several SQL functions share.
 */

extern NameData nc_namespace_name(const text *ns);
extern void nc_require_arguments(FunctionCallInfo fcinfo, int first, int last,
								 const char *names);
extern NcSizing nc_sizing_arguments(FunctionCallInfo fcinfo, int rate_arg,
									int capacity_arg);
extern bool nc_interval_is_within(const Interval *interval,
								  const Interval *limit);

/*
 * rules.c: a namespace's row of namecheck_rule.
 */

#define NC_FIRST_RULE_COLUMN 2

extern NcRules *nc_rules_from_row(Relation table, HeapTuple row);
extern NcRules *nc_rules_load(Oid table, const char *ns);
extern void nc_rules_set(const NameData *ns, int min_length, int max_length,
						 const text *alphabet, const text *separators);
extern void nc_rules_drop(const NameData *ns);

/*
 * options.c: a namespace's options, as namecheck_set_option() sets them.
 */

/* The columns of namecheck_option, after the namespace. */
#define NC_OPTION_COLUMN 2
#define NC_VALUE_COLUMN 3

/*
 * Parsed options.  An unset option is zero, except that nc_options_load() gives
 * cooldown_limit its default.
 */
typedef struct NcOptions
{
	List *owners;	  /* role names as given; see NcOwnership for the OIDs */
	List *moderators; /* likewise */
	bool exclusive;
	bool exclusive_is_set; /* false if the default applies */
	Interval *cooldown;	   /* how long a row keeps a name that it gives up */
	int cooldown_limit;	   /* how many names a row may keep that way */
	bool lookalikes;	   /* a new name may not resemble a name in use */
	NcLanguages languages; /* already applied to NcSettings.rules */
	bool mixed_scripts;	   /* likewise */
	bool is_copy;		   /* the policy was copied from a Citus coordinator */
	List *patterns;		   /* of NcPattern; a new name must match them all */
} NcOptions;

extern int nc_option_number(const char *name);
extern NcOptions nc_option_parse(const char *name, const char *value);
extern NcOptions nc_option_validate(const char *name, const char *value);
extern const NcErrorText *nc_options_load(NcOptions *options, Oid table,
										  const char *ns);
extern void nc_option_store(const NameData *ns, const char *name,
							const char *value);
extern void nc_option_set(const text *given, const char *name,
						  const char *value);

/*
 * patterns.c: regular expressions that the whole of a name must match.
 */

extern bool nc_parse_pattern(const char *value, List **patterns,
							 const char **why);
extern bool nc_parse_patterns(Jsonb *json, List **patterns, const char **why);
extern void nc_patterns_warn_of_slashes(List *patterns);
extern NcVerdict nc_patterns_judge(List *patterns, NcName name);
extern const NcTranslations *nc_patterns_message(List *patterns, int position);
extern uint64 nc_patterns_hash(List *patterns);

/*
 * ownership.c: a namespace's owner, and the roles and tables that it admits.
 */

/* A namespace's rows in namecheck_namespace and namecheck_source. */
typedef struct NcOwnership
{
	Oid owner;	  /* invalid while none is recorded */
	List *owners; /* OIDs of the roles in the option "owners" */
	List *tables; /* OIDs of the admitted tables; some may have been dropped */
	List *moderators;	 /* OIDs of the roles in the option "moderators" */
	bool is_provisional; /* a restore guessed the owner, and may correct it */
	Oid restorer;		 /* the role that runs that restore */
	NcSalt salt;		 /* the salt to use until the first hold stores one */
} NcOwnership;

extern void nc_ownership_load(NcOwnership *ownership, Oid namespaces,
							  Oid sources, const char *ns);
extern bool nc_role_stands_for(Oid role, Oid other);
extern bool nc_role_trusts(Oid role, Oid other);
extern bool nc_ownership_admits_role(const NcOwnership *ownership, Oid role);
extern bool nc_ownership_has_consent(const NcOwnership *ownership, Oid table);
extern bool nc_ownership_is_callers_guess(const NcOwnership *ownership);
extern bool nc_ownership_awaits_tables(const NcOwnership *ownership);
extern bool nc_ownership_is_vacant(const NcOwnership *ownership);
extern bool nc_ownership_admits(const NcOwnership *ownership,
								const NcDefinition *definition);

/*
 * Each of these writes the private tables, and invalidates the cached settings.
 */
extern void nc_ownership_create(const NameData *ns, Oid owner, List *owners,
								bool is_provisional);
extern void nc_ownership_set_owner(const NameData *ns, Oid owner,
								   bool is_provisional);
extern void nc_ownership_set_owners(const NameData *ns, List *owners);
extern void nc_ownership_set_moderators(const NameData *ns, List *moderators);
extern void nc_ownership_store_copy(const NameData *ns,
									const NcOwnership *copy);
extern void nc_ownership_admit_table(const NameData *ns, Oid table);
extern void nc_ownership_expel_table(const NameData *ns, Oid table);

/* Converting between role names and OIDs. */
extern List *nc_find_roles(List *names);
extern const char *nc_missing_role(List *names);
extern char *nc_spell_roles(List *roles);

static inline bool
nc_ownership_is_recorded(const NcOwnership *ownership)
{
	return OidIsValid(ownership->owner);
}

/*
 * version.c and tables.c: finding, reading and writing the private tables.
 */

/* The name of the row trigger that gives a private table a filter. */
#define NC_FILTER_TRIGGER "filter"

#define NC_MAX_PARAMETERS 8
#define NC_MAX_COLUMNS 15

/* The private tables.  The first column of each is the namespace. */
typedef enum NcTable
{
	NC_RULES,
	NC_RESERVATIONS,
	NC_WORDS,
	NC_OPTIONS,
	NC_HOLDS,
	NC_NAMESPACES,
	NC_SOURCES,
	NC_TABLES
} NcTable;

/*
 * The number of "policy tables", which come first and have doorways.  The other
 * tables store OIDs, which mean nothing on another server.
 */
#define NC_POLICY_TABLES (NC_HOLDS + 1)

/* A scan of a private table. */
typedef struct NcTableScan
{
	Relation table; /* NULL if there is nothing to scan */
	SysScanDesc scan;
	HeapTuple row; /* the current tuple */
} NcTableScan;

/* A value for a statement's $1, $2 and so on. */
typedef struct NcParameter
{
	Datum value;
	Oid type;
	bool isnull;
} NcParameter;

/* Parameters in the form that SPI takes. */
typedef struct NcBound
{
	Oid types[NC_MAX_PARAMETERS];
	Datum values[NC_MAX_PARAMETERS];
	char nulls[NC_MAX_PARAMETERS];
	int count;
} NcBound;

extern bool nc_catalog_is_current(void);
extern bool nc_catalog_has(NcTable table);
extern const NcErrorText *nc_table_find(NcTable table, Oid *oid);
extern const NcErrorText *nc_table_find_all(Oid *oids);
extern Oid nc_table_require(NcTable table);
extern Oid nc_table_require_before_update(NcTable table);
extern Oid nc_table_doorway(NcTable table);
extern NcTable nc_which_table(Relation relation);
extern const char *nc_table_name(NcTable table);
extern const char *nc_table_column_name(NcTable table, AttrNumber column);
extern char *nc_table_columns(NcTable table, bool with_types);

extern Oid nc_table_index(Relation table, const char *name);
extern NcTableScan nc_table_scan_begin(Oid table, const char *index,
									   Snapshot snapshot, const char *ns,
									   ScanKey second_key);
extern NcTableScan nc_table_scan_all(Oid table, Snapshot snapshot);
extern NameData *nc_table_scan_namespace(const NcTableScan *scan);
extern bool nc_table_scan_next(NcTableScan *scan);
extern bool nc_table_scan_previous(NcTableScan *scan);
extern Datum nc_table_scan_value(const NcTableScan *scan, AttrNumber column,
								 bool *isnull);
extern void nc_table_scan_end(NcTableScan *scan);
extern bool nc_table_scan_has_row(NcTableScan scan);
extern char *nc_row_text(Relation table, HeapTuple row, AttrNumber column);

extern void nc_bind(NcBound *bound, const NcParameter *parameters, int count);
extern Datum nc_table_read(NcTable which, const char *query,
						   const NcParameter *parameters, int count);
extern void nc_table_write(NcTable table, const char *statement,
						   const NcParameter *parameters, int count);
extern bool nc_table_delete(Relation table, ItemPointerData place, bool wait);
extern void nc_table_insert(Oid oid, HeapTuple row, TupleDesc desc);

/*
 * list_cache.c: a backend's copy of a namespace's reservations or words.
 */

/* The parts of a namespace's lists that are cached separately. */
typedef enum NcListPart
{
	NC_EXACT_NAMES, /* reservations with no star, in a hash table */
	NC_PATTERNS,	/* wildcards and unfolded reservations, in a matcher */
	NC_ALL_WORDS,	/* blocked and allowed words, in a matcher */
	NC_LIST_PARTS
} NcListPart;

/*
 * Identifies a list cache.  It is compared as bytes, so it must have no
 * padding.
 */
typedef struct NcListCacheKey
{
	NameData ns;
	Oid table;		  /* of the reservations or the words */
	Oid index;		  /* whose key we hash; InvalidOid for the coarse key */
	uint64 signature; /* changes whenever the index's hashes could */
	uint64 part;	  /* an NcListPart */
} NcListCacheKey;

/* An exact reservation that is being added to a list cache. */
typedef struct NcHashedName
{
	NcName name; /* as it is stored */
	uint64 hash;
	bool has_hash; /* if false, the name is not cached */
} NcHashedName;

/* Sets the names' hashes.  It runs in a short-lived memory context. */
typedef void (*NcHasher)(void *arg, NcHashedName *names, int count);

typedef struct NcListCache NcListCache;

extern NcListCache *nc_list_cache_get(const NcListCacheKey *key);
extern List *nc_list_cache_find(NcListCache *cache, uint64 hash,
								NcHasher hasher, void *arg);
extern NcMatcher *nc_list_cache_matcher(NcListCache *cache);
extern void nc_list_cache_invalidate(NcName ns, Relation table, HeapTuple tuple,
									 bool is_new);

/*
 * list_rows.c: reading the tables of reservations and words.
 */

#define NC_RESERVED_UNTIL_COLUMN 3

/* A copy of a row of either table. */
typedef struct NcListRow
{
	NcName text; /* as it is stored; null-terminated */
	NcEntryKind kind;
	TimestampTz expires_at; /* DT_NOEND for never */
} NcListRow;

/* What a namespace's settings know of its lists.  lists.c sets the fields. */
typedef struct NcLists
{
	const NameData *ns;
	const NcOptions *options;
	Oid reservations; /* the table */
	Oid words;		  /* the table; invalid under the 1.0 catalog */
	bool has_words;
	bool has_reservations; /* has_exact or has_patterns */
	bool has_exact;		   /* there may be reservations with no star */
	bool has_patterns;	   /* there may be wildcards or unfolded reservations */
	Oid trigger; /* the trigger that gives the reservations a filter */

	/*
	 * Pointers to other cache entries, each NULL until it is needed.  They are
	 * valid while nc_cache_version equals fetched_at.
	 */
	uint64 fetched_at;
	NcSource *source;
	NcListCache *caches[NC_LIST_PARTS];
} NcLists;

/* The values of namecheck_word.kind, by NcEntryKind. */
extern const char *const nc_word_kinds[NC_WORD_KINDS];

extern NcName nc_fold_by_locale(NcName name);
extern NcListRow nc_list_row(Relation table, HeapTuple tuple);
extern List *nc_list_rows(NcTableScan scan);
extern NcTableScan nc_unfolded_scan_begin(Oid table, Snapshot snapshot,
										  const char *ns);
extern List *nc_read_wildcards(const NcLists *lists);
extern TimestampTz nc_listed_until(const NcLists *lists, NcName text,
								   NcEntryKind kind);
extern void nc_delete_expired_reservations(const NameData *ns);

static inline bool
nc_is_case_folded(NcName name)
{
	return nc_name_equal(name, nc_case_fold(name));
}

/*
 * settings.c: the cache of each namespace's settings, and its invalidation.
 */

/*
 * The kinds of invalidation for a namespace.  A standby replays invalidations
 * from its primary, which may run release 1.1, so the numbers must not change.
 */
typedef enum NcChange
{
	NC_SETTINGS_CHANGED,   /* anything but an exact reservation */
	NC_WORDS_CHANGED,	   /* reread all words; 1.1 sends it for any word */
	NC_NAME_RESERVED,	   /* an exact reservation was added or updated */
	NC_ANY_BLOCK_CHANGED,  /* reread all lists */
	NC_BLOCK_GROUP_CHANGED /* and higher: see group_change(), list_cache.c */
} NcChange;

/* All that the private tables say about one namespace. */
typedef struct NcSettings
{
	NameData ns;
	const NcErrorText *problem; /* why some setting is unreadable, or NULL */
	NcOwnership ownership;
	NcRules *rules; /* NULL if none are set */
	NcLists lists;
	NcOptions options;
	NcHolds holds;
} NcSettings;

/*
 * "ns" must be zero-padded.  Call nc_cache_refresh() before nc_settings_get().
 */
extern NcSettings *nc_settings_get(const NameData *ns);
extern NcSettings *nc_settings_latest(const NameData *ns);
extern void nc_settings_forget(const NameData *ns);
extern NcSettings *nc_settings_require(const NameData *ns);
extern void nc_settings_write(NcTable table, const NameData *ns,
							  const char *statement, const NcParameter *given,
							  int count);

extern void nc_change_send(NcName ns, NcChange change);
extern void nc_change_send_now(NcName ns, NcChange change);
extern void nc_change_depend_on(NcCacheEntry *entry, NcName ns,
								NcChange change);
extern void nc_change_recheck_on(NcCacheEntry *entry, NcName ns,
								 NcChange change, NcRecheck recheck, void *arg);

/* True if a namespace may have reservations or words. */
static inline bool
nc_has_lists(const NcSettings *settings)
{
	return settings->lists.has_reservations || settings->lists.has_words;
}

/*
 * True if a namespace has rules, patterns or lists, which judge a name without
 * looking at rows or holds.
 */
static inline bool
nc_settings_judge_names(const NcSettings *settings)
{
	return settings->rules != NULL || settings->options.patterns != NIL ||
		   nc_has_lists(settings);
}

/*
 * True if a namespace may have holds.  That includes any namespace with the
 * option "cooldown", where any write can create a hold.
 */
static inline bool
nc_settings_use_holds(const NcSettings *settings)
{
	return settings->holds.any || settings->options.cooldown != NULL;
}

/* True if holds or look-alikes can make a name unavailable. */
static inline bool
nc_settings_compare_beyond_rows(const NcSettings *settings)
{
	return nc_settings_use_holds(settings) || settings->options.lookalikes;
}

/*
 * namespace.c: a namespace's sources and settings, put together.
 *
 * Call nc_cache_refresh() before nc_namespace_get().  The result belongs to the
 * cache, and is valid until the next nc_cache_refresh().
 */

/* What a mirror's role may do with a namespace's lists. */
typedef enum NcListRights
{
	NC_LISTS_ARE_HIDDEN,
	NC_READS_LISTS,
	NC_MODERATES_LISTS,
	NC_LIST_RIGHTS
} NcListRights;

typedef struct NcNamespace
{
	NameData name; /* padded with zeros */
	int name_length;
	uint64 version; /* this struct is valid while nc_cache_version equals it */
	MemoryContext memory; /* holds this struct and its lists */

	NcSettings *settings;
	const NcErrorText *problem; /* why no check can be answered, or NULL */
	List *sources;				/* the admitted NcSources, oldest first */
	List *skeletons;   /* their look-alike sources, if "lookalikes" is on */
	List *left_out;	   /* sources that are not admitted, and have no effect */
	bool is_exclusive; /* a write must look for its name in all sources */
	int64 layout;	   /* a hash of all the sources' keys */
	bool is_shared_by_chance; /* has several roles' tables, and no owner */
	bool is_sharded;		  /* some source is a Citus table; see NcCluster */
	bool takes_scope;		  /* some source's key has scope columns */

	/* Cached results of privileges.c. */
	Oid checking_user; /* the last user who was allowed to check names */
	List *policies; /* that user's row-security policies; NIL if none apply */
	Oid mirroring_user; /* the last user who was allowed to mirror it */

	/*
	 * The description for mirrors, by NcListRights.  Each is made on first use.
	 */
	struct NcDescription *descriptions[NC_LIST_RIGHTS];

	NcCheckStats outcomes; /* counts of checks, for the view namecheck_checks */
} NcNamespace;

/* Called after a watch or an option may have changed a namespace's keys. */
extern void (*nc_keys_changed_hook)(const NameData *name);

extern NcNamespace *nc_namespace_get(const NameData *name);
extern NcNamespace *nc_namespace_latest(const NameData *name);
extern bool nc_has_policy(const NcNamespace *ns);
extern const NcErrorText *nc_doubt_about_owners(const NcNamespace *ns);
extern NcErrorText nc_explain_empty_namespace(const NcNamespace *ns);
extern void nc_namespace_require_sources(const NcNamespace *ns);
extern const NcRules *nc_namespace_require_rules(const NameData *name);
extern int nc_namespace_max_length(const NcNamespace *ns);

/* True if two writes can conflict in a way that no unique index detects. */
static inline bool
nc_namespace_has_races(const NcNamespace *ns)
{
	return ns->is_exclusive || nc_settings_compare_beyond_rows(ns->settings);
}

/*
 * admission.c: recording who owns a namespace, and admitting tables to it.
 */

extern NcNamespace *nc_namespace_for_update(const NameData *name,
											LOCKMODE mode);
extern NcNamespace *nc_begin_configuring(const text *given);
extern NcNamespace *nc_begin_changing_lists(const text *given);
extern void nc_begin_granting(const text *given);
extern NcNamespace *nc_begin_restoring(const text *given);
extern void nc_warn_if_unwatched(const NcNamespace *ns);
extern NcNamespace *nc_record_owner(const NameData *name, Oid default_owner,
									Oid newcomer, bool is_provisional);
extern bool nc_is_consented_to(const NcOwnership *ownership, Oid table);
extern void nc_admit_watched_table(const NcDefinition *definition);
extern void nc_admit_created_trigger(Oid oid);
extern void nc_admit_granted_table(Oid table);
extern void nc_restore_owners(const NameData *name, List *roles);
extern bool nc_expel_table(const NcDefinition *definition);
extern bool nc_end_admission(const NcDefinition *definition);

/*
 * change_owner.c: giving a namespace to another owner.
 */

extern void nc_hand_over(const NcNamespace *ns, Oid role);
extern void nc_follow_reassign_owned(const ReassignOwnedStmt *statement);

/*
 * constraints.c: applying a table's constraints to a name that is checked.
 */

extern List *nc_source_constraints(NcSource *source, Oid table);
extern List *nc_source_all_constraints(NcSource *source);
extern uint64 nc_source_partition_gaps(NcSource *source);
extern bool nc_source_constraints_have_user_code(NcSource *source);
extern void nc_constraints_apply(NcSource *source, NcName name, Jsonb *scope,
								 NcVerdict *verdict);

/*
 * Changes a verdict to NC_BAD_FORMAT if one of the table's constraints refuses
 * the name.  A refusal by the rules or a pattern takes precedence, and is left
 * alone.  Pass the name as it was typed.  The caller must have called
 * nc_cache_pin().
 */
static inline void
nc_judge_constraints(NcSource *source, NcName name, Jsonb *scope,
					 NcVerdict *verdict)
{
	if (unlikely(source->constraints_at != nc_cache_version ||
				 source->table_has_constraints ||
				 source->partitions_have_constraints) &&
		(verdict->reason == NC_AVAILABLE || verdict->layer != NC_BY_RULES))
		nc_constraints_apply(source, name, scope, verdict);
}

/*
 * lists.c and reserved_key.c: judging a name by reservations and words.
 */

extern void nc_lists_load(NcSettings *settings, NcCacheEntry *entry,
						  const Oid *tables);
extern bool nc_reservations_exist(const NcLists *lists);
extern NcSource *nc_reservations_source(NcLists *lists);
extern NcMatching nc_lists_matching(NcLists *lists, bool lookalikes);
extern NcVerdict nc_judge_by_lists(NcSettings *settings, NcSource *source,
								   NcName name, const NcName *current_name);
extern bool nc_is_listed(const NcNamespace *ns, NcName name);

/* Each of these returns the matching reservation as it is stored, or NULL. */
extern const char *nc_if_reserved(const NcLists *lists, NcName text);
extern const char *nc_match_reserved(NcLists *lists, const NcLoose *name,
									 const NcMatching *matching);
extern const char *nc_match_reserved_plainly(NcLists *lists, NcName name,
											 bool patterns_only);
extern const char *nc_match_reserved_by_keys(NcLists *lists, NcSource *source,
											 const NcLoose *name);

/*
 * edit_lists.c and list_warnings.c: changing a namespace's lists.
 *
 * The vectors are of NcEntry.  The caller must have checked the user's rights,
 * as by nc_begin_configuring().
 */

extern void nc_list_add(const NameData *ns, NcEntryKind kind, NcVector entries);
extern void nc_list_delete(const NameData *ns, NcEntryKind kind,
						   NcVector entries);
extern void nc_warn_of_doubtful_entries(const NameData *ns, NcEntryKind kind,
										NcVector entries);
extern void nc_warn_of_entries(NcVector entries, const char *message,
							   const char *hint);
extern char *nc_abbreviate_entry(NcName text);

/*
 * document.c: converting between a policy and its JSON document.
 */

extern const char *nc_setting_json(int number, const char *value);
extern NcVector nc_entries_distinct(NcVector set);
extern NcDocument *nc_document_read(Jsonb *json);
extern Datum nc_document_write(const NcDocument *policy);

/*
 * doorway.c: dumping and restoring the private tables.
 */

/* Adds result rows for a scan's current tuple, which belongs to "ns". */
typedef void (*NcDumpRow)(ReturnSetInfo *result, const NcTableScan *scan,
						  const NcNamespace *ns);

extern void nc_dump_rows(ReturnSetInfo *result, NcTable table,
						 bool (*allows)(const NcNamespace *ns),
						 NcDumpRow dump_row);
extern NcTable nc_table_of_event(const TriggerData *event);
extern void nc_validate_row(NcTable which, Relation table, HeapTuple row);

/*
 * own_triggers.c: the triggers on the extension's own tables.
 */

extern bool nc_table_sends_invalidations(Oid table);
extern void nc_mend_doorway(Oid oid);
extern void nc_protect_own_tables(Oid trigger);
extern void nc_mend_own_triggers(void);

/*
 * privileges.c: who may check names in a namespace, and who may configure it.
 */

/*
 * The last result of nc_namespace_for_check(), and the nc_cache_version at
 * which it is valid.
 */
extern NcNamespace *nc_last_namespace;
extern uint64 nc_last_namespace_at;

extern NcNamespace *nc_namespace_authorize(const text *name);
extern bool nc_may_use_key(const NcSource *source, AclMode command);
extern bool nc_may_use_column(Oid table, AttrNumber column, AclMode mode);
extern bool nc_may_extend_scope(const NcSource *source, const char *column);
extern bool nc_may_select_key(const NcSource *source);
extern bool nc_may_mirror(NcNamespace *ns);
extern void nc_require_may_mirror(NcNamespace *ns);
extern void nc_require_may_write(const NcNamespace *ns);
extern void nc_require_may_maintain(const NcNamespace *ns);
extern bool nc_owns_all_tables(List *sources);
extern bool nc_owns_namespace(const NcNamespace *ns);
extern void nc_require_owns_namespace(const NcNamespace *ns);
extern bool nc_moderates(const NcNamespace *ns);
extern bool nc_may_read_namespace(const NcNamespace *ns);
extern bool nc_may_read_lists(const NcNamespace *ns);

/*
 * Begins a check: refreshes the cache, finds the namespace, and raises an error
 * if the user may not check names in it.
 */
static inline NcNamespace *
nc_namespace_for_check(const text *name)
{
	NcNamespace *last;

	nc_cache_refresh();
	last = nc_last_namespace;
	if (likely(nc_last_namespace_at == nc_cache_version &&
			   last->checking_user == GetUserId() &&
			   nc_name_equal(nc_name_of_text(name),
							 (NcName){NameStr(last->name), last->name_length})))
		return last;
	return nc_namespace_authorize(name);
}

/*
 * row_security.c: keeping a check from revealing what row security hides.
 */

extern List *nc_row_security_load(const NcNamespace *ns);
extern bool nc_policies_are_plain(Oid table);
extern bool nc_tuple_is_visible(const NcSource *source,
								const TupleTableSlot *tuple);
extern bool nc_row_security_apply(List *policies, const NcName *name,
								  Jsonb *scope);

/*
 * scope.c: converting the argument "scope" to values for a key's other columns.
 */

extern Jsonb *nc_scope_validate(NcNamespace *ns, Datum scope);
extern void nc_scope_fill(const NcKey *key, Jsonb *scope, NcValues *inputs);
extern List *nc_scope_row(NcSource *source, Jsonb *scope);
extern List *nc_row_with_name(List *row, const NcSource *source, NcName name);

/*
 * Validates a scope argument.  Returns NULL if the scope is empty and the
 * namespace has no scope columns.
 */
static inline Jsonb *
nc_scope_argument(NcNamespace *ns, Datum scope)
{
	const Jsonb *given = (const Jsonb *) DatumGetPointer(scope);

	if (likely(!ns->takes_scope && !VARATT_IS_EXTENDED(given) &&
			   given->root.header == JB_FOBJECT))
		return NULL;
	return nc_scope_validate(ns, scope);
}

/* Like nc_scope_fill(), but does nothing if "key" is NULL or has no scope. */
static inline void
nc_scope_inputs(const NcKey *key, Jsonb *scope, NcValues *inputs)
{
	if (unlikely(key != NULL && key->nasked > 1))
		nc_scope_fill(key, scope, inputs);
}

/*
 * user_code.c: refusing to run users' code in a namespace that has no owner.
 */

extern void nc_distrust_user_code(NcNamespace *ns);

/*
 * watch.c: watching a column, and the triggers that the options need.
 */

extern void nc_watch_install(const NcDefinition *definition,
							 const NcNamespace *ns);
extern void nc_lock_watched_tables(const NameData *name);
extern void nc_watches_follow_options(const NameData *name, bool turning_on);
extern void nc_upgrade_partitioned_triggers(const NameData *name);
extern bool nc_watch_uninstall(const NcDefinition *definition);

#endif
