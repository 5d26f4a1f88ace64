/*
 * settings.h
 *		All that is set for a namespace: rules, reservations and options.
 */
#ifndef NC_SETTINGS_H
#define NC_SETTINGS_H

#include "policy/hold_table.h"
#include "policy/options.h"
#include "policy/ownership.h"
#include "policy/reserved.h"
#include "policy/rules.h"

typedef struct NcSettings
{
	NameData ns;
	const NcErrorText *problem; /* why some could not be read, or NULL */
	NcOwnership ownership;
	NcRules *rules; /* NULL if none are set */
	NcReservations reservations;
	NcBlocklist blocklist;
	NcOptions options;
	NcHolds holds;
} NcSettings;

/* Call nc_cache_refresh() first.  The name must be padded with zeros. */
extern NcSettings *nc_settings_get(const NameData *ns);
extern void nc_settings_forget(const NameData *ns);
extern NcSettings *nc_settings_require(const NameData *ns);

/* Are there rules, a pattern or lists? */
static inline bool
nc_settings_judge_names(const NcSettings *settings)
{
	return settings->rules != NULL || settings->options.pattern != NULL ||
		   settings->reservations.any || settings->blocklist.any;
}

/* Might there be holds?  A cool-down can begin at any moment. */
static inline bool
nc_settings_use_holds(const NcSettings *settings)
{
	return settings->holds.any || settings->options.cooldown != NULL;
}

/* Can more than an equal name in a row stand in a name's way? */
static inline bool
nc_settings_compare_beyond_rows(const NcSettings *settings)
{
	return nc_settings_use_holds(settings) || settings->options.lookalikes;
}

#endif
