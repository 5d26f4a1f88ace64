/*
 * lists.c
 *		The stages of the verdict that go by lists: reserved, then blocked.
 */
#include "postgres.h"

#include "core/unicode.h"
#include "namespace/namespace.h"

/* What a name matched.  It is small, so that it is returned in registers. */
typedef struct Match
{
	const char *entry; /* NULL if nothing */
	NcReason reason;
} Match;

/* Tries the stages that go by a name's loose form. */
static Match
match_loosely(NcSettings *settings, NcName name)
{
	NcLooseBuffer buffer;
	NcLoose loose = nc_loose_in(name, &buffer);
	const char *entry = NULL;

	if (settings->options.lookalikes)
		entry = nc_reservations_match_loosely(&settings->reservations, loose);
	if (entry != NULL || !settings->blocklist.any)
		return (Match){entry, NC_RESERVED};
	return (Match){
		nc_words_find_blocked(nc_blocklist_words(&settings->blocklist), loose),
		NC_BLOCKED};
}

static inline Match
match(NcSettings *settings, NcSource *source, NcName name)
{
	const char *entry = NULL;

	if (settings->reservations.any)
	{
		entry = nc_reservations_match(&settings->reservations, name);
		if (entry == NULL &&
			(source->key == NULL || source->key->form != NC_KEY_BARE))
			entry = nc_reservations_match_key(&settings->reservations, source,
											  name);
	}
	if (entry == NULL &&
		(settings->blocklist.any || settings->options.lookalikes))
		return match_loosely(settings, name);
	return (Match){entry, NC_RESERVED};
}

static bool
differ_only_in_case(NcName name, NcName other)
{
	return other.length <= NC_MAX_NAME_BYTES &&
		   (nc_name_equal(nc_case_fold(name), nc_case_fold(other)) ||
			nc_name_equal(nc_fold_by_locale(name), nc_fold_by_locale(other)));
}

/*
 * Judges a name as a source's column stores it.  Whoever has a name that is on
 * a list may keep it, in any case; "current_name" is theirs, or NULL.
 */
NcVerdict
nc_judge_by_lists(NcSettings *settings, NcSource *source, NcName name,
				  const NcName *current_name)
{
	Match found = {NULL};

	if (nc_has_lists(settings))
		found = match(settings, source, name);
	if (found.entry == NULL ||
		(current_name != NULL && differ_only_in_case(name, *current_name)))
		return (NcVerdict){NC_AVAILABLE, NC_BY_RULES};
	return (NcVerdict){found.reason, NC_BY_RESERVED, .entry = found.entry};
}

/* Is a typed name reserved or blocked, as some column would store it? */
bool
nc_is_listed(const NcNamespace *ns, NcName name)
{
	bool listed = name.length > NC_MAX_NAME_BYTES;
	ListCell *cell;

	if (!nc_has_lists(ns->settings))
		return false;

	foreach(cell, ns->sources)
	{
		NcSource *source = lfirst(cell);
		NcName stored = name;

		if (listed)
			break;
		if (unlikely(source->column.fold != NC_FOLD_NONE))
			stored = nc_column_fold(&source->column, name);
		if (unlikely(nc_name_unpadded(stored).length < stored.length))
			nc_column_fit(&source->column, &stored);
		listed = match(ns->settings, source, stored).entry != NULL;
	}
	return listed;
}
