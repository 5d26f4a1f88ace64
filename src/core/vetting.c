/*
 * vetting.c
 *		Deciding which candidates may be suggested.
 *
 * Being available is not enough.  A suggestion must not evade a reservation,
 * differ from a name in use only in its separators, or look like a second name
 * of an existing account.
 */
#include "core/suggest.h"

/* Try at most 64 combinations of separators; later positions share one. */
#define MAX_VARIANTS 64

/*
 * A claim that is joined to the rest of a word, as in "paypalsupport", counts
 * only if both are at least this long.  Shorter matches are usually chance.  We
 * measure in UTF-8 bytes, so that a Han character weighs as three letters.
 */
#define MIN_JOINED_CLAIM_BYTES 6
#define MIN_JOINED_REST_BYTES 4

/*
 * In this file, a "claim" is a word that makes a name seem to speak for another
 * account, as in "paypal_official".  It is unrelated to the claims of holds.
 */
/* clang-format off */
static const NcCode *const claims[] = {
	U"actual", U"admin", U"again", U"app", U"corp", U"genuine", U"hello",
	U"help", U"here", U"hey", U"hq", U"iam", U"inc", U"its", U"just", U"llc",
	U"ltd", U"now", U"online", U"original", U"real", U"staff", U"support",
	U"team", U"the", U"thisis", U"true", U"tv", U"verified",

	/* "Official" */
	U"official", U"officieel", U"officiel", U"officielle", U"offiziell",
	U"oficial", U"oficjalny", U"ofitsialnyy", U"resmi", U"ufficiale",
	U"официальная", U"официальный", U"офіційний",
	U"רשמי", U"الرسمي", U"رسمي", U"رسمی",
	U"आधिकारिक", U"ทางการ", U"公式", U"官方", U"공식",
};
/* clang-format on */

static NcVerdict
check(const NcSuggestFor *site, NcName name)
{
	nc_host_check_interrupts();
	return site->check(site->arg, name);
}

static bool
is_in_use(const NcSuggester *suggester, NcName name)
{
	NcReason reason = check(suggester->site, name).reason;

	return reason == NC_TAKEN || reason == NC_HELD || reason == NC_TOO_SIMILAR;
}

static bool
is_listed(const NcSuggester *suggester, NcCodes name)
{
	return suggester->site->is_listed(suggester->site->arg, nc_encode(name));
}

/*
 * True if the namespace's names are e-mail addresses.  Either the caller knows
 * so, or the typed name is an address and the rules accept it.
 */
bool
nc_is_for_addresses(const NcSuggestFor *site, const char *name)
{
	NcVerdict verdict;

	if (site->rules != NULL &&
		nc_rules_classify(site->rules, '@') == NC_FOREIGN)
		return false;
	if (site->has_addresses != NULL && site->has_addresses(site->arg))
		return true;
	if (name[0] == '@' || strchr(name, '@') == NULL)
		return false;
	verdict = check(site, nc_name_of_string(name));
	return verdict.reason == NC_AVAILABLE || verdict.layer != NC_BY_RULES;
}

static int
utf8_bytes(NcCodes string)
{
	int bytes = 0;

	for (int i = 0; i < string.length; i++)
		bytes += nc_utf8_length(string.codes[i]);
	return bytes;
}

/*
 * Returns the length of the longest claim at the start or the end of a word, or
 * 0.  Unless "may_be_joined", the claim must be the whole word.
 */
static int
find_claim(NcCodes word, bool at_end, bool may_be_joined)
{
	NcCodes folded = nc_join(word, 0, (NcCodes){0});
	int longest = 0;

	nc_codes_map(&folded, nc_code_fold);
	for (int i = 0; i < NC_LENGTHOF(claims); i++)
	{
		NcCodes claim;
		int others;

		if (!at_end && folded.length > 0 && claims[i][0] != folded.codes[0])
			continue;
		claim = nc_codes_of(claims[i]);
		others = folded.length - claim.length;
		if (others < 0 ||
			!nc_codes_equal(
				claim, at_end ? nc_codes_slice(folded, others, folded.length) :
								nc_codes_slice(folded, 0, claim.length)))
			continue;
		if (others == 0 ||
			(may_be_joined && utf8_bytes(claim) >= MIN_JOINED_CLAIM_BYTES &&
			 utf8_bytes(folded) - utf8_bytes(claim) >= MIN_JOINED_REST_BYTES))
			longest = NC_MAX(longest, claim.length);
	}
	return longest;
}

bool
nc_is_claim(NcCodes word)
{
	return find_claim(word, false, false) > 0;
}

/*
 * Returns a name without the claim at its start or, with "at_end", at its end.
 * The result is empty if there is no such claim, or if the claim is the whole
 * name.  Sets *is_joined if the claim was only a part of a word.
 */
static NcCodes
strip_claim(const NcSuggester *suggester, NcCodes name, bool at_end,
			bool *is_joined)
{
	NcCodes parts = nc_mark_gaps(suggester, name);
	NcCodes word = at_end ? nc_last_word(parts, NC_PART_GAP) :
							nc_first_word(parts, NC_PART_GAP);
	int count = find_claim(word, at_end, true);

	if (count == 0 || count >= name.length)
		return (NcCodes){0};
	*is_joined = count < word.length;
	return nc_spell(suggester,
					at_end ? nc_codes_slice(name, 0, name.length - count) :
							 nc_codes_slice(name, count, name.length),
					INT32_MAX);
}

/*
 * Strips the claims and any trailing number from a stem: "the_real_paypal"
 * gives "paypal".  We do so only if there is someone to impersonate, meaning
 * that the name is in use with or without its claims, or that a stripped form
 * is reserved or blocked.  Otherwise the stem is returned unchanged.
 */
NcCodes
nc_without_claims(const NcSuggester *suggester, NcCodes stem)
{
	NcCodes rest = nc_without_number(suggester, stem);
	bool has_target = false;

	for (int at_end = 1; at_end >= 0; at_end--)
	{
		NcCodes shorter;
		bool is_joined = false;

		while ((shorter = strip_claim(suggester, rest, at_end, &is_joined))
				   .length > 0)
		{
			bool is_target = is_listed(suggester, shorter) ||
							 is_in_use(suggester, nc_encode(shorter));

			if (is_joined && !is_target)
				break;
			has_target |= is_target || is_in_use(suggester, nc_encode(rest));
			rest = shorter;
		}
	}
	return has_target ? rest : stem;
}

/*
 * True if a stem is reserved or blocked, as it is or without its number and
 * separators.  Suggesting "support42" or "support1_42" would evade the
 * reservation of "support".
 */
bool
nc_is_forbidden_stem(const NcSuggester *suggester, NcCodes stem)
{
	NcCodes bare = nc_without_number(suggester, stem);
	NcCodes joined = nc_without_separators(suggester, bare);

	return is_listed(suggester, stem) ||
		   (bare.length < stem.length && is_listed(suggester, bare)) ||
		   (joined.length < bare.length && is_listed(suggester, joined));
}

/*
 * True if some variant of a name is in use.  "parts" is the name with its gaps
 * marked, and a variant has any one separator, or none, in each gap.  The
 * variant "checked" is skipped, since the caller has checked it.
 *
 * We count through the variants with one digit for each gap, in a base that is
 * the number of choices for a gap.
 */
static bool
is_variant_in_use(const NcSuggester *suggester, NcCodes parts, NcName checked)
{
	NcName pattern = nc_encode(parts);
	int choices = suggester->separators.length + 1;
	int variants = 1;
	NcBuffer name = {0};

	for (int i = 0; i < parts.length; i++)
	{
		if (parts.codes[i] == NC_PART_GAP &&
			(variants == 1 || variants * choices <= MAX_VARIANTS))
			variants *= choices;
	}

	for (int variant = 0; variant < variants; variant++)
	{
		int place = 1;

		name.length = 0;
		for (int i = 0; i < pattern.length; i++)
		{
			if (pattern.bytes[i] != NC_PART_GAP)
			{
				nc_buffer_append_byte(&name, pattern.bytes[i]);
				continue;
			}
			if (variant / place % choices > 0)
				nc_append_code(
					&name,
					suggester->separators.codes[variant / place % choices - 1]);
			if (place * choices < variants)
				place *= choices;
		}
		if (!nc_name_equal(nc_buffer_finish(&name), checked) &&
			is_in_use(suggester, nc_buffer_finish(&name)))
			return true;
	}
	return false;
}

/* Returns a copy of "first", followed by NC_PART_GAP and "second". */
static NcCodes
with_gap(NcCodes first, NcCodes second)
{
	NcCodes parts = nc_join(first, ' ', second);

	parts.codes[first.length] = NC_PART_GAP;
	return parts;
}

/*
 * True if the stem is in use, as it is or with other separators.  We also try
 * one separator at each position inside the words, to find "john.smith" when
 * the stem is "johnsmith".
 */
static bool
is_stem_in_use(const NcSuggester *suggester)
{
	NcCodes joined = suggester->joined_stem;
	NcName stem = nc_encode(suggester->stem);

	if (is_in_use(suggester, stem) ||
		is_variant_in_use(suggester, nc_mark_gaps(suggester, suggester->stem),
						  stem))
		return true;
	stem = nc_encode(joined);
	for (int i = 1; i < joined.length; i++)
	{
		if (is_variant_in_use(
				suggester,
				with_gap(nc_codes_slice(joined, 0, i),
						 nc_codes_slice(joined, i, joined.length)),
				stem))
			return true;
	}
	return false;
}

/*
 * True if a candidate is available, and no name in use differs from it only in
 * its separators.  To limit the number of checks, we vary separators only
 * between the candidate's parts, unless the candidate is just the stem.
 */
bool
nc_is_worth_offering(NcSuggester *suggester, NcName name)
{
	NcCodes codes = nc_decode(name);
	NcCodes joined = nc_without_separators(suggester, codes);
	NcCodes stem = suggester->joined_stem;
	bool is_stem = nc_codes_equal(joined, stem);
	NcCodes parts;

	if (is_stem && !suggester->stem_was_checked)
	{
		suggester->stem_is_in_use = is_stem_in_use(suggester);
		suggester->stem_was_checked = true;
	}
	if ((is_stem && suggester->stem_is_in_use) ||
		check(suggester->site, name).reason != NC_AVAILABLE)
		return false;
	if (is_stem)
		return true;

	/* A candidate that extends the stem has the stem's parts, and one more. */
	if (joined.length > stem.length &&
		nc_codes_equal(nc_codes_slice(joined, 0, stem.length), stem))
		parts = with_gap(nc_mark_gaps(suggester, suggester->stem),
						 nc_codes_slice(joined, stem.length, joined.length));
	else
		parts = nc_mark_gaps(suggester, codes);
	return !is_variant_in_use(suggester, parts, name);
}
