/*
 * document.h
 *		The policy document: its lists' entries, its settings and presets, and
 *		reading it.
 */
#ifndef NC_CORE_DOCUMENT_H
#define NC_CORE_DOCUMENT_H

#include "core/json.h"
#include "core/lists.h"
#include "core/rules.h"

/*
 * entry_sets.c: the names and words that are given for a list.
 */

/* The hint for an entry that seems to be a whole file. */
#define NC_USE_READ_LIST                                                       \
	"Pass each entry as an array element of its own. namecheck_read_list() makes such an array from a file's text."

typedef struct NcEntry
{
	NcName given;  /* as the user or a stored row spells it */
	NcName stored; /* case-folded */
} NcEntry;

/* Lowers a name as the database's lower() does. */
typedef NcName (*NcLocaleLower)(NcName name);

extern NcEntry *nc_entry_of(NcName text);
extern NcEntry *nc_entry_validate(NcName text, const char *what);
extern NcEntry *nc_entry_respelled(const NcEntry *entry, NcName stored);
extern NcVector nc_set_with_spellings(NcVector entries, NcLocaleLower lower);
extern NcVector nc_set_sorted(NcVector entries);
extern const NcEntry *nc_set_find(NcVector set, const NcEntry *entry);
extern NcVector nc_set_except(NcVector entries, NcVector set);

/*
 * settings.c: the rules and the options.
 */

#define NC_OWNER_OPTION "owner"
#define NC_OWNERS_OPTION "owners"
#define NC_MODERATORS_OPTION "moderators"
#define NC_EXCLUSIVE_OPTION "exclusive"
#define NC_COOLDOWN_OPTION "cooldown"
#define NC_LOOKALIKES_OPTION "lookalikes"
#define NC_PATTERN_OPTION "pattern"
#define NC_PRESET_OPTION "preset" /* only namecheck_apply() sets it */

#define NC_MAX_OPTION_BYTES 32768
#define NC_MAX_PATTERN_BYTES 4096
#define NC_MAX_COOLDOWN_YEARS 100
#define NC_DEFAULT_COOLDOWN_LIMIT 5
#define NC_MAX_COOLDOWN_LIMIT 1000

/* A "setting" is a rule or an option.  These are their numbers, rules first. */
enum
{
	NC_MIN_LENGTH,
	NC_MAX_LENGTH,
	NC_ALPHABET,
	NC_SEPARATORS,
	NC_RULE_SETTINGS,

	NC_SET_OWNER = NC_RULE_SETTINGS,
	NC_SET_OWNERS,
	NC_SET_MODERATORS,
	NC_SET_EXCLUSIVE,
	NC_SET_COOLDOWN,
	NC_SET_COOLDOWN_LIMIT,
	NC_SET_LOOKALIKES,
	NC_SET_LANGUAGES,
	NC_SET_MIXED_SCRIPTS,
	NC_SET_PATTERN,
	NC_SET_PATTERNS,
	NC_SETTINGS
};

/* How a policy document writes a setting's value. */
typedef enum NcValueType
{
	NC_TEXT_VALUE,
	NC_BOOLEAN_VALUE,
	NC_INTEGER_VALUE,
	NC_LIST_VALUE,	/* an array; the option's text is comma-separated */
	NC_ROLES_VALUE, /* the same, and each item is an SQL identifier */
	NC_JSON_VALUE,	/* the option's text is itself JSON */
	NC_LOCAL_VALUE	/* never in a document, as it is not policy */
} NcValueType;

typedef struct NcSetting
{
	const char *name;
	NcValueType type;
	const char *hint; /* for the error about an invalid value */
} NcSetting;

/* A regular expression that a whole name must match. */
typedef struct NcPattern
{
	const char *source;
	int position;			/* in "patterns", from 1; 0 for "pattern" */
	NcTranslations message; /* empty if the site gave none */
} NcPattern;

extern const NcSetting *nc_setting(int number);
extern const char *nc_option_too_long(int number, const char *value);
extern const char *nc_option_invalid(int number, const char *value,
									 const char *why);
extern bool nc_parse_boolean(const char *value, bool *result);
extern bool nc_parse_cooldown_limit(const char *value, int *result);
extern bool nc_lacks_unit(const char *interval);
extern const char *nc_read_lone_pattern(const char *value, NcPattern *pattern);
extern const char *nc_read_pattern(NcJson element, int position,
								   NcPattern *pattern);

/*
 * presets.c: the settings and reserved names of each preset.
 */

/*
 * The newest version of the policy document.  A document that states no version
 * has version 1, so that a file means the same to every release.
 */
#define NC_POLICY_VERSION 1

typedef struct NcPreset
{
	const char *name;
	int version; /* the document version that selects this edition */

	/* Groups of names, with spaces between the names.  Ends with a NULL. */
	const char *const *reserved;
	const char *settings[NC_SETTINGS]; /* NULL where it sets nothing */
} NcPreset;

extern const NcPreset nc_presets[];
extern const int nc_preset_count;

extern NcVector nc_set_of_preset(const NcPreset *preset);

/* Returns a preset's value for a setting, or NULL.  "preset" may be NULL. */
static inline const char *
nc_preset_value(const NcPreset *preset, int number)
{
	return preset != NULL ? preset->settings[number] : NULL;
}

/*
 * document.c: reading a document.
 */

#define NC_VERSION_KEY "version"
#define NC_UNRESERVED_KEY "unreserved"

/* There is a list for each NcEntryKind. */
#define NC_LISTS (NC_RESERVED_NAME + 1)

typedef struct NcDocument
{
	/* The caller sets these.  "validate" raises an error for a bad value. */
	NcJson json;
	void (*validate)(int option, const char *value);
	NcLocaleLower lower;

	/* The key and element being read, for nc_document_error(). */
	const char *key; /* NULL for the document as a whole */
	int index;		 /* position in the key's array, or -1 */

	/* The result, including the preset's settings and names. */
	const NcPreset *preset;			   /* or NULL */
	NcVector lists[NC_LISTS];		   /* sets of NcEntry */
	const char *settings[NC_SETTINGS]; /* as their SQL functions take them */
} NcDocument;

extern const char *const nc_list_keys[NC_LISTS];

extern void nc_document_interpret(NcDocument *document);
extern NcRules *nc_rules_of_settings(const char *const *settings);
extern char *nc_document_error(const NcDocument *document, const char *message);

#endif
