/*
 * structure.c
 *		Compares the rules on a name's structure with ICU's, and prints counts.
 *
 * uspoof judges the scripts and digits of random names, and uidna their
 * direction and joiners.  With ICU 78 or later the names are drawn from all of
 * Unicode's letters too; older data gives some of those other scripts.
 */
#include <stdio.h>

#include <unicode/uidna.h>
#include <unicode/uspoof.h>

#include "../unit/text.h"
#include "core/rules.h"

#define NAMES 300000
#define UNITS 64

/* A name draws on two of these. */
static const char *const pools[] = {"abcé12",	 "абвя",
									"αβγ",		 "بادلیهء\u200C\u200D\u064E",
									"۱۲١٢1",	 "אבג׳\u05B8",
									"山田々",	 "さサー",
									"김민",		 "कषर\u094D\u093F\u200C\u200D१",
									"กข\u0E49๑", "ᎠᎡ",
									"ㄅㄆ",		 "ᠠᠡ\u200C",
									"ܐܒ\u200C",	 "©+"};

static UErrorCode status;
static USpoofChecker *spoof;
static USpoofCheckResult *result;
static UIDNA *idna;
static int compared[4], refused[4], wrong;

static void
compare(int rule, bool ours, bool icus, const char *name)
{
	compared[rule]++;
	refused[rule] += icus;
	if (ours != icus && wrong++ < 10)
		printf("rule %d: ICU %s \"%s\"\n", rule, icus ? "refuses" : "allows",
			   name);
}

/*
 * True where we knowingly differ on scripts that UTS 39 does not recommend.
 * ICU lets Latin go with them, and we do not.  We let a digit or a mark that
 * some of them share go with any of them.
 */
static bool
has_known_difference(const char *name)
{
	NcCodes codes = nc_decode(NAME(name));
	bool has_latin = false, has_rare = false, has_shared = false;

	for (int i = 0; i < codes.length; i++)
	{
		NcTraits traits = nc_code_traits(codes.codes[i]);

		if (traits.scripts == NC_ALL_SCRIPTS)
			continue;
		has_latin |= (traits.scripts & NC_LATIN) != 0;
		has_rare |= traits.scripts == NC_RARE_SCRIPT;
		has_shared |=
			(traits.scripts & NC_RARE_SCRIPT) && !(traits.flags & NC_IS_RARE);
	}
	return (has_latin && has_rare) ||
		   (has_shared && nc_name_scripts(NAME(name)) == NC_RARE_SCRIPT);
}

static void
try_name(const NcRules *rules, const char *name)
{
	NcFlaw flaw = nc_rules_judge(rules, NAME(name), false).flaw;
	UIDNAInfo info = UIDNA_INFO_INITIALIZER;
	char label[4 * UNITS] = "";
	bool scripts, digits, direction;

	uidna_labelToUnicodeUTF8(idna, name, -1, label, sizeof(label), &info,
							 &status);
	uspoof_check2UTF8(spoof, name, -1, result, &status);
	if (U_FAILURE(status))
		bail_out(u_errorName(status));

	/* Skip what either side refuses or changes before it gets to these rules.
	 */
	if (strcmp(label, name) != 0 ||
		(flaw > NC_FLAW_RTL_EDGE && flaw != NC_FLAW_MISPLACED) ||
		(info.errors & ~(UIDNA_ERROR_BIDI | UIDNA_ERROR_CONTEXTJ)) != 0)
		return;
	compare(0, flaw == NC_FLAW_MISPLACED, info.errors & UIDNA_ERROR_CONTEXTJ,
			name);
	if (flaw == NC_FLAW_MISPLACED)
		return;

	scripts = uspoof_getCheckResultRestrictionLevel(result, &status) >
			  USPOOF_MODERATELY_RESTRICTIVE;
	digits = uset_size(uspoof_getCheckResultNumerics(result, &status)) > 1;
	direction = info.errors & UIDNA_ERROR_BIDI;
	if (has_known_difference(name))
		return;

	/* We report one flaw, so each rule is compared where the others hold. */
	if (!digits && !direction)
		compare(1, flaw != NC_NO_FLAW, scripts, name);
	if (!scripts && !direction)
		compare(2, flaw != NC_NO_FLAW, digits, name);
	if (!scripts && !digits)
		compare(3, flaw != NC_NO_FLAW, direction, name);
}

static const char *
random_from_pools(void)
{
	const char *first = pools[random_below(LENGTH(pools))];

	return random_string(
		nc_sprintf("%s%s", first, pools[random_below(LENGTH(pools))]), 1, 5);
}

int
main(void)
{
	static const char *const names[] = {"joiners", "scripts", "digits",
										"direction"};
	const NcRules *rules =
		nc_rules_compile(1, 30, NAME("+a-z0-9\u00A1-\U0010FFFD"), NAME(""));

	spoof = uspoof_open(&status);
	result = uspoof_openCheckResult(&status);
	uspoof_setChecks(spoof, USPOOF_RESTRICTION_LEVEL | USPOOF_MIXED_NUMBERS,
					 &status);
	idna = uidna_openUTS46(UIDNA_CHECK_BIDI | UIDNA_CHECK_CONTEXTJ |
							   UIDNA_NONTRANSITIONAL_TO_UNICODE,
						   &status);

	for (int i = 0; i < NAMES; i++)
		try_name(rules, random_from_pools());
	for (NcCode code = 0xA1; U_ICU_VERSION_MAJOR_NUM >= 78 && code < 0x20000;
		 code++)
	{
		NcCharacter character;

		if (!nc_character_of(code, &character) ||
			nc_rules_classify(rules, code) != NC_LETTER)
			continue;
		for (size_t i = 0; i < LENGTH(pools); i++)
		{
			const char *other = random_string(pools[i], 1, 1);

			try_name(rules, nc_sprintf("%s%s", other, character.text.bytes));
			try_name(rules,
					 nc_sprintf("%s\u200C%s", character.text.bytes, other));
			try_name(rules, nc_sprintf("%s%s", character.text.bytes, other));
		}
	}

	for (size_t i = 0; i < LENGTH(names); i++)
		printf("%s: %d compared, %d refused\n", names[i], compared[i],
			   refused[i]);
	printf("%d differ\n", wrong);
	return wrong > 0;
}
