/*
 * vetting.c
 *		Which names may be suggested.
 *
 * Being available is not enough.  A suggestion must not be a way around a
 * reservation, differ from a name in use only in its separators, or read as
 * another name of the same account.
 */
#include "core/suggest.h"

/* Try at most 64 combinations of separators; later positions share one. */
#define MAX_VARIANTS 64

/* With no separator, a shorter word or remainder is probably a coincidence. */
#define MIN_JOINED_CLAIM_BYTES 6
#define MIN_JOINED_REST_BYTES 4

/* Words that claim to be, or to speak for, the name that they are added to. */
/* clang-format off */
static const char *const claims[] = {
	"actual", "admin", "again", "app", "corp", "genuine", "hello", "help",
	"here", "hey", "hq", "iam", "inc", "its", "just", "llc", "ltd", "now",
	"online", "original", "real", "staff", "support", "team", "the", "thisis",
	"true", "tv", "verified",

	/* "Official" */
	"official", "officieel", "officiel", "officielle", "offiziell", "oficial",
	"oficjalny", "ofitsialnyy", "resmi", "ufficiale",
	"официальная", "официальный", "офіційний",
	"רשמי", "الرسمي", "رسمي", "رسمی",
	"आधिकारिक", "ทางการ", "公式", "官方", "공식",
};
/* clang-format on */

static NcVerdict
check(const NcSuggestFor *site, NcName name)
{
	nc_host_check_interrupts();
	return site->check(site->arg, name);
}

static bool
is_in_use(const NcVetter *vetter, NcName name)
{
	NcReason reason = check(vetter->site, name).reason;

	return reason == NC_TAKEN || reason == NC_HELD || reason == NC_TOO_SIMILAR;
}

static bool
is_listed(const NcVetter *vetter, const char *name)
{
	return vetter->site->is_listed(vetter->site->arg, nc_name_of_string(name));
}

/*
 * True if the names are e-mail addresses.  The caller may know that, or else
 * the typed name may be an address that the rules accept.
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

/* Folds a word's case, and converts it to UTF-8, in which "claims" is. */
static NcName
folded_utf8(const char *word)
{
	NcName folded = nc_case_fold(nc_name_of_string(word));
	NcBuffer result = {0};
	NcCharacter character;

	if (nc_host_encoding() == NULL)
		return folded;
	while (nc_next_character(&folded, &character))
	{
		char utf8[4];

		if (character.code >= NC_ASCII_CODES)
			character.text =
				(NcName){utf8, nc_write_utf8(character.code, utf8)};
		nc_buffer_append(&result, character.text);
	}
	return nc_buffer_finish(&result);
}

/*
 * Returns how many characters at the start or the end of a word are a claim, or
 * 0.  Unless "may_be_joined", the claim must be the whole word.
 */
static int
find_claim(const char *word, bool at_end, bool may_be_joined)
{
	NcName folded = folded_utf8(word);
	int longest = 0;

	for (int i = 0; i < NC_LENGTHOF(claims); i++)
	{
		NcName claim = nc_name_of_string(claims[i]);
		int others = folded.length - claim.length;
		int count = 0;

		if ((others != 0 &&
			 !(may_be_joined && others >= MIN_JOINED_REST_BYTES &&
			   claim.length >= MIN_JOINED_CLAIM_BYTES)) ||
			memcmp(folded.bytes + (at_end ? others : 0), claim.bytes,
				   claim.length) != 0)
			continue;
		for (; claim.length > 0; count++)
			nc_take_code(&claim, true);
		longest = NC_MAX(longest, count);
	}
	return longest;
}

bool
nc_is_claim(const char *word)
{
	return find_claim(word, false, false) > 0;
}

/*
 * Returns a name without a claim at one end, or NULL if it has none there. Sets
 * *is_joined if the claim was only part of a word.
 */
static const char *
strip_claim(const NcVetter *vetter, const char *name, bool at_end,
			bool *is_joined)
{
	NcVector parts = nc_split_parts(vetter->spelling, name);
	const char *word = parts.items[at_end ? parts.length - 1 : 0];
	int count = find_claim(word, at_end, true);
	NcCodes rest;

	if (count == 0)
		return NULL;
	*is_joined = count < nc_count_characters(nc_name_of_string(word));
	rest = nc_decode(nc_name_of_string(name));
	count = NC_MIN(count, rest.length);
	rest.length -= count;
	rest.codes += at_end ? 0 : count;
	name = nc_spell(vetter->spelling, nc_encode(rest), INT32_MAX);
	return name[0] != '\0' ? name : NULL;
}

/*
 * Strips the claims from a stem such as "the_real_paypal", if there is someone
 * to impersonate: the stem or what remains of it is in use, or is listed.
 */
const char *
nc_without_claims(const NcVetter *vetter, const char *stem)
{
	const char *rest = nc_without_number(vetter->spelling, stem);
	bool has_target = false;

	for (int at_end = 1; at_end >= 0; at_end--)
	{
		const char *shorter;
		bool is_joined;

		while ((shorter = strip_claim(vetter, rest, at_end, &is_joined)) !=
			   NULL)
		{
			bool is_target = is_listed(vetter, shorter) ||
							 is_in_use(vetter, nc_name_of_string(shorter));

			if (is_joined && !is_target)
				break;
			has_target |=
				is_target || is_in_use(vetter, nc_name_of_string(rest));
			rest = shorter;
		}
	}
	return has_target ? rest : stem;
}

/*
 * True if a stem is reserved or blocked, even without its number or separators.
 * Suggesting "support42" or "support1_42" would evade a reservation.
 */
bool
nc_is_forbidden_stem(const NcVetter *vetter, const char *stem)
{
	const char *bare = nc_without_number(vetter->spelling, stem);
	const char *joined =
		nc_join_parts(nc_split_parts(vetter->spelling, bare), "");

	return is_listed(vetter, stem) ||
		   (strcmp(bare, stem) != 0 && is_listed(vetter, bare)) ||
		   (strcmp(joined, bare) != 0 && is_listed(vetter, joined));
}

/*
 * True if a name is in use that consists of these parts, with any separator or
 * none between them.  "checked" is a variant to skip.  A variant's number has
 * one digit for each gap.
 */
static bool
is_variant_in_use(const NcVetter *vetter, NcVector parts, const char *checked)
{
	NcVector separators = vetter->spelling->separators;
	int choices = separators.length + 1;
	int variants = 1;
	NcBuffer name = {0};

	for (int i = 1;
		 i < parts.length && (i == 1 || variants * choices <= MAX_VARIANTS);
		 i++)
		variants *= choices;

	for (int variant = 0; variant < variants; variant++)
	{
		int place = 1;

		name.length = 0;
		nc_buffer_append(&name, nc_name_of_string(parts.items[0]));
		for (int i = 1; i < parts.length; i++)
		{
			int choice = variant / place % choices;

			if (choice > 0)
				nc_buffer_append(
					&name, nc_name_of_string(separators.items[choice - 1]));
			nc_buffer_append(&name, nc_name_of_string(parts.items[i]));
			if (place * choices < variants)
				place *= choices;
		}
		if (strcmp(nc_buffer_finish(&name).bytes, checked) != 0 &&
			is_in_use(vetter, nc_buffer_finish(&name)))
			return true;
	}
	return false;
}

/*
 * True if the stem is in use, give or take separators.  One is also tried
 * inside each word, to find "john.smith" from "johnsmith".
 */
static bool
is_stem_in_use(const NcVetter *vetter, NcVector parts, const char *joined)
{
	NcName rest = nc_name_of_string(joined);
	NcCharacter character;

	if (is_in_use(vetter, nc_name_of_string(vetter->stem)) ||
		is_variant_in_use(vetter, parts, vetter->stem))
		return true;
	while (nc_next_character(&rest, &character) && rest.length > 0)
	{
		void *halves[] = {
			nc_string_of((NcName){joined, (int) (rest.bytes - joined)}),
			(void *) rest.bytes};

		if (is_variant_in_use(vetter, (NcVector){halves, 2, 2}, joined))
			return true;
	}
	return false;
}

/*
 * True if a name is available, and no name in use differs from it only in its
 * separators.  Unless the name is just the stem, separators are varied only
 * between its parts, which for the stem with a number are the stem's.
 */
bool
nc_is_worth_offering(NcVetter *vetter, const char *name)
{
	NcVector parts = nc_split_parts(vetter->spelling, name);
	NcVector stem = nc_split_parts(vetter->spelling, vetter->stem);
	const char *joined = nc_join_parts(parts, "");
	const char *joined_stem = nc_join_parts(stem, "");
	bool is_stem = strcmp(joined, joined_stem) == 0;

	if (is_stem && !vetter->stem_is_known)
	{
		vetter->stem_is_in_use = is_stem_in_use(vetter, stem, joined);
		vetter->stem_is_known = true;
	}
	if ((is_stem && vetter->stem_is_in_use) ||
		check(vetter->site, nc_name_of_string(name)).reason != NC_AVAILABLE)
		return false;
	if (is_stem)
		return true;

	if (strncmp(joined, joined_stem, strlen(joined_stem)) == 0)
	{
		parts = stem;
		nc_vector_append(&parts, joined + strlen(joined_stem));
	}
	return !is_variant_in_use(vetter, parts, name);
}
