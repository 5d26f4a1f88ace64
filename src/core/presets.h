/*
 * presets.h
 *		The rules and reserved names that a policy document can ask for by name.
 */
#ifndef NC_CORE_PRESETS_H
#define NC_CORE_PRESETS_H

#include "core/text.h"

/*
 * The newest version of the policy document.  A document that states none has
 * version 1, so that a file means the same to every release.
 */
#define NC_POLICY_VERSION 1

typedef struct NcPreset
{
	const char *name;
	int version; /* of the documents that get this edition */
	int min_length;
	int max_length;
	const char *alphabet;
	const char *separators;
	const char *pattern; /* or NULL */

	/* Groups of names with spaces between.  A NULL ends them. */
	const char *const *reserved;
} NcPreset;

extern const NcPreset nc_presets[];
extern const int nc_preset_count;

extern const NcPreset *nc_preset_find(const char *name, int version);
extern NcVector nc_preset_reserved(const NcPreset *preset);

#endif
