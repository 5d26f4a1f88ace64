/*
 * definition.c
 *		What namecheck_watch() was told, as its triggers store it.
 *
 * The arguments of a trigger are a stored format, which lives on in dumps:
 *
 *		'1', namespace, column [, 'option=value' ...]
 *
 * The first is the format's version.  Every version keeps the first three, so
 * that an older library can at least tell which namespace not to vouch for.
 * The options are index, fold, rate, capacity and counting; defaults are left
 * out.  They hold no OID or column number, which a restore would change.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_trigger.h"
#include "common/shortest_dec.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/definition.h"
#include "type/bloom.h"

#define FORMAT_VERSION "1"
#define FIXED_ARGS 3

static const char *const fold_names[] = {
	[NC_FOLD_LOWER] = "lower", [NC_FOLD_UPPER] = "upper"};

bool
nc_fold_parse(const char *name, NcFold *fold)
{
	for (*fold = NC_FOLD_LOWER; *fold <= NC_FOLD_UPPER; (*fold)++)
	{
		if (pg_strcasecmp(name, fold_names[*fold]) == 0)
			return true;
	}
	*fold = NC_FOLD_NONE;
	return false;
}

static bool
read_name(const char *value, Name name)
{
	if (strlen(value) >= NAMEDATALEN)
		return false;
	namestrcpy(name, value);
	return true;
}

static const char *
value_of(const char *option, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(option, prefix, length) == 0 ? option + length : NULL;
}

static bool
read_option(const char *option, NcDefinition *definition)
{
	const char *index = value_of(option, "index=");
	const char *fold = value_of(option, "fold=");
	const char *rate = value_of(option, "rate=");
	const char *capacity = value_of(option, "capacity=");
	NcSizing *sizing = &definition->sizing;
	char *end;

	if (index != NULL)
		return read_name(index, &definition->index);
	if (fold != NULL)
		return nc_fold_parse(fold, &definition->fold);
	if (rate != NULL)
	{
		sizing->rate = strtod(rate, &end);
		return *end == '\0' && sizing->rate >= NC_MIN_RATE &&
			   sizing->rate <= NC_MAX_RATE;
	}
	if (capacity != NULL)
	{
		sizing->capacity = strtou64(capacity, &end, 10);
		return *end == '\0' && sizing->capacity >= 1 &&
			   sizing->capacity <= NC_MAX_CAPACITY;
	}
	definition->counting = strcmp(option, "counting=on") == 0;
	return definition->counting;
}

/* Any role can put a trigger on a temporary table, and so into a namespace. */
static bool
may_be_source(Oid table)
{
	char kind = get_rel_relkind(table);

	return (kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
		   !isAnyTempNamespace(get_rel_namespace(table));
}

/* Returns NULL if the trigger names no source.  Never raises an error. */
NcDefinition *
nc_definition_read(const NcTrigger *trigger)
{
	NcDefinition *definition = palloc0(sizeof(NcDefinition));
	NcDefinition bare;

	if (!may_be_source(trigger->table) ||
		list_length(trigger->args) < FIXED_ARGS ||
		!read_name(lsecond(trigger->args), &definition->ns) ||
		!read_name(lthird(trigger->args), &definition->column))
		return NULL;
	if (nc_definition_is_internal(definition) &&
		trigger->table != nc_extension_table(NC_RESERVATIONS_TABLE))
		return NULL;

	definition->trigger = trigger->oid;
	definition->table = trigger->table;
	definition->from_truncate_trigger = !TRIGGER_FOR_ROW(trigger->type);
	definition->sizing.rate = NC_DEFAULT_RATE;

	bare = *definition;
	bare.unreadable = true;
	if (strcmp(linitial(trigger->args), FORMAT_VERSION) != 0)
		*definition = bare;
	for (int i = FIXED_ARGS;
		 i < list_length(trigger->args) && !definition->unreadable; i++)
	{
		if (!read_option(list_nth(trigger->args, i), definition))
			*definition = bare;
	}
	return definition;
}

/* A list of C strings. */
List *
nc_definition_args(const NcDefinition *definition)
{
	List *args =
		list_make3(pstrdup(FORMAT_VERSION), pstrdup(NameStr(definition->ns)),
				   pstrdup(NameStr(definition->column)));

	if (NameStr(definition->index)[0] != '\0')
		args = lappend(args, psprintf("index=%s", NameStr(definition->index)));
	if (definition->fold != NC_FOLD_NONE)
		args = lappend(args, psprintf("fold=%s", fold_names[definition->fold]));
	if (definition->sizing.rate != NC_DEFAULT_RATE)
		args = lappend(args, psprintf("rate=%s", double_to_shortest_decimal(
													 definition->sizing.rate)));
	if (definition->sizing.capacity != 0)
		args = lappend(args, psprintf("capacity=" UINT64_FORMAT,
									  definition->sizing.capacity));
	if (definition->counting)
		args = lappend(args, pstrdup("counting=on"));
	return args;
}

/* The events that the row trigger must fire for. */
int16
nc_definition_events(const NcDefinition *definition)
{
	return TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE |
		   (definition->counting ? TRIGGER_TYPE_DELETE : 0);
}

bool
nc_definition_same_source(const NcDefinition *a, const NcDefinition *b)
{
	return a->table == b->table &&
		   strcmp(NameStr(a->ns), NameStr(b->ns)) == 0 &&
		   strcmp(NameStr(a->column), NameStr(b->column)) == 0;
}

static bool
in_default_namespace(const NcDefinition *definition)
{
	return strcmp(NameStr(definition->ns), NC_DEFAULT_NAMESPACE) == 0;
}

/* Qualified only where the session would not find the function otherwise. */
static void
start_call(StringInfo call, const char *function)
{
	Oid anchor = nc_trigger_function();

	initStringInfo(call);
	if (OidIsValid(anchor) && !FunctionIsVisible(anchor))
		appendStringInfo(
			call, "%s.",
			quote_identifier(get_namespace_name(get_func_namespace(anchor))));
	appendStringInfo(call, "%s(", function);
}

static void
start_source_call(StringInfo call, const char *function,
				  const NcDefinition *definition)
{
	start_call(call, function);
	appendStringInfo(call, "%s, %s",
					 quote_literal_cstr(nc_relation_name(definition->table)),
					 quote_literal_cstr(NameStr(definition->column)));
	if (!in_default_namespace(definition))
		appendStringInfo(call, ", %s",
						 quote_literal_cstr(NameStr(definition->ns)));
}

/* The SQL call that would create this definition, for a message. */
char *
nc_definition_watch_call(const NcDefinition *definition)
{
	StringInfoData call;

	start_source_call(&call, "namecheck_watch", definition);
	if (NameStr(definition->index)[0] != '\0')
		appendStringInfo(
			&call, ", index_name => %s",
			quote_literal_cstr(quote_qualified_identifier(
				get_namespace_name(get_rel_namespace(definition->table)),
				NameStr(definition->index))));
	if (definition->fold != NC_FOLD_NONE)
		appendStringInfo(&call, ", fold => '%s'", fold_names[definition->fold]);
	if (definition->sizing.rate != NC_DEFAULT_RATE)
		appendStringInfo(&call, ", false_positive_rate => %s",
						 double_to_shortest_decimal(definition->sizing.rate));
	if (definition->sizing.capacity != 0)
		appendStringInfo(&call, ", capacity => " UINT64_FORMAT,
						 definition->sizing.capacity);
	if (definition->counting)
		appendStringInfoString(&call, ", counting => true");
	return psprintf("%s)", call.data);
}

char *
nc_definition_unwatch_call(const NcDefinition *definition)
{
	StringInfoData call;

	start_source_call(&call, "namecheck_unwatch", definition);
	return psprintf("%s)", call.data);
}

char *
nc_rebuild_call(const NcDefinition *definition)
{
	StringInfoData call;

	start_call(&call, "namecheck_rebuild");
	if (!in_default_namespace(definition))
		appendStringInfoString(&call,
							   quote_literal_cstr(NameStr(definition->ns)));
	return psprintf("%s)", call.data);
}
