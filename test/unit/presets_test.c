/*
 * presets_test.c
 *		The presets' contents, and what their wildcards leave free.
 */
#include <stdlib.h>

#include "core/document.h"
#include "text.h"

static const NcPreset *
find_preset(const char *name, int version)
{
	for (int i = 0; i < nc_preset_count; i++)
	{
		if (strcmp(nc_presets[i].name, name) == 0 &&
			nc_presets[i].version == version)
			return &nc_presets[i];
	}
	abort();
}

/* Returns the names as C strings, spelled as the preset has them. */
static NcVector
sorted_names(const NcPreset *preset)
{
	NcVector names = nc_set_of_preset(preset);

	for (int i = 0; i < names.length; i++)
		names.items[i] = nc_string_of(((NcEntry *) names.items[i])->given);
	return names;
}

/*
 * Stored documents depend on these contents.  If this fails, undo the change,
 * and make it in a new edition of the preset.
 */
static void
test_frozen(const char *name, int version, uint64_t expected)
{
	const NcPreset *preset = find_preset(name, version);
	NcVector names = sorted_names(preset);
	const char *const *settings = preset->settings;
	const char *all = nc_sprintf(
		"%s %s %s %s %s", settings[NC_MIN_LENGTH], settings[NC_MAX_LENGTH],
		settings[NC_ALPHABET], settings[NC_SEPARATORS],
		settings[NC_SET_PATTERN] != NULL ? settings[NC_SET_PATTERN] : "");
	uint64_t hash;

	for (int i = 0; i < names.length; i++)
		all = nc_sprintf("%s %s", all, (char *) names.items[i]);
	hash = nc_hash(all, strlen(all));
	check(hash == expected, "%s %d is unchanged: %d names, %" PRIx64, name,
		  version, names.length, hash);
}

/* Each name is listed once, as it is stored, and in the preset's alphabet. */
static void
test_spelling(const NcPreset *preset)
{
	NcRules *rules = nc_rules_of_settings(preset->settings);
	NcVector names = sorted_names(preset);
	const char *wrong = "";

	rules->min_length = 1;
	for (int i = 0; i < names.length; i++)
	{
		const char *name = names.items[i];
		NcName stem = {name, (int) strcspn(name, "*")};

		if (nc_rules_judge(rules, stem, false).reason != NC_AVAILABLE ||
			(i > 0 && strcmp(name, names.items[i - 1]) == 0))
			wrong = name;
	}
	check(wrong[0] == '\0', "%s has only valid, distinct names %s",
		  preset->name, wrong);
}

/* Checks that a preset reserves all of some names, or none of them. */
static void
test_reserves(const char *preset, bool expected, const char *spaced)
{
	NcVector entries = sorted_names(find_preset(preset, 1));
	const char *wrong = "";

	for (char *name = strtok(nc_string_of(NAME(spaced)), " "); name != NULL;
		 name = strtok(NULL, " "))
	{
		bool reserved = false;

		for (int i = 0; i < entries.length; i++)
			reserved |= nc_wildcard_matches(NAME(entries.items[i]), NAME(name));
		if (reserved != expected)
			wrong = name;
	}
	check(wrong[0] == '\0', "%s %s \"%.20s...\" %s", preset,
		  expected ? "reserves" : "leaves", spaced, wrong);
}

int
main(void)
{
	test_frozen("handle", 1, 0x9A172632CB8DE1B6);
	test_frozen("subdomain", 1, 0x289D6C2BF1A96F69);
	for (int i = 0; i < nc_preset_count; i++)
	{
		check(nc_presets[i].version <= NC_POLICY_VERSION,
			  "%s is not of a later version", nc_presets[i].name);
		test_spelling(&nc_presets[i]);

		/* RFC 2142's mailboxes, and then those that confirm a certificate. */
		test_reserves(
			nc_presets[i].name, true,
			"info marketing sales support abuse noc security "
			"postmaster hostmaster usenet news webmaster www uucp ftp "
			"admin administrator");
		test_reserves(nc_presets[i].name, false,
					  "padmini admir badminton modesty rooter helpful mailys "
					  "nora noreen infosec-kim supporter staffan teamaker "
					  "officially-jo newsome max mark page bill nil");
	}
	test_reserves("handle", true, "robots.txt favicon.ico login admin_team");
	test_reserves("handle", false, "dev dan.js sara.php");
	test_reserves("subdomain", true, "wpad isatap autodiscover mta-sts ns1");
	return done_testing();
}
