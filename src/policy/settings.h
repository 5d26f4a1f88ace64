/*
 * settings.h
 *		All that is set for a namespace: rules, reservations and options.
 */
#ifndef NC_SETTINGS_H
#define NC_SETTINGS_H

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
} NcSettings;

/* Call nc_cache_refresh() first.  The name must be padded with zeros. */
extern NcSettings *nc_settings_get(const NameData *ns);
extern NcSettings *nc_settings_require(const NameData *ns);

#endif
