/*
 * settings.h
 *		All that is set for a namespace: rules, reservations and options.
 */
#ifndef NC_SETTINGS_H
#define NC_SETTINGS_H

#include "policy/hold_table.h"
#include "policy/options.h"
#include "policy/reserved.h"
#include "policy/rules.h"

typedef struct NcSettings
{
	NameData ns;
	const NcErrorText *problem; /* why some could not be read, or NULL */
	NcRules *rules;				/* NULL if none are set */
	NcReservations reservations;
	NcBlocklist blocklist;
	NcOptions options;
	NcHolds holds;
} NcSettings;

/* Call nc_cache_refresh() first.  The name must be padded with zeros. */
extern NcSettings *nc_settings_get(const NameData *ns);
extern void nc_settings_forget(const NameData *ns);
extern NcSettings *nc_settings_require(const NameData *ns);

/* Might there be holds?  A cool-down can begin at any moment. */
static inline bool
nc_settings_use_holds(const NcSettings *settings)
{
	return settings->holds.any || settings->options.cooldown != NULL;
}

/* Has a write more to settle than its own table's indexes do? */
static inline bool
nc_settings_have_races(const NcSettings *settings)
{
	return nc_settings_use_holds(settings) || settings->options.exclusive ||
		   settings->options.lookalikes;
}

#endif
