/*
 * lookalikes.c
 *		Compares src/core's look-alikes with ICU 78, on every code point.
 *
 * A character must look like its skeleton, its normal forms and its other
 * cases, and must have their key.  Each line of output names one of those
 * forms, and lists the code points for which that is not so.
 */
#include <stdio.h>

#include <unicode/uchar.h>
#include <unicode/unorm2.h>
#include <unicode/uspoof.h>
#include <unicode/ustring.h>

#include "core/lookalike.h"
#include "../unit/host.h"

#define UNITS 128

typedef void (*Form)(const UChar *string, UChar *result);

static UErrorCode status;
static USpoofChecker *spoof;

static void
skeleton(const UChar *string, UChar *result)
{
	uspoof_getSkeleton(spoof, 0, string, -1, result, UNITS, &status);
}

static void
nfd(const UChar *string, UChar *result)
{
	unorm2_normalize(unorm2_getNFDInstance(&status), string, -1, result, UNITS,
					 &status);
}

static void
nfkc(const UChar *string, UChar *result)
{
	unorm2_normalize(unorm2_getNFKCInstance(&status), string, -1, result, UNITS,
					 &status);
}

static void
skeleton_after_nfkc(const UChar *string, UChar *result)
{
	UChar normal[UNITS];

	nfkc(string, normal);
	skeleton(normal, result);
}

static void
lower(const UChar *string, UChar *result)
{
	u_strToLower(result, UNITS, string, -1, "", &status);
}

static void
upper(const UChar *string, UChar *result)
{
	u_strToUpper(result, UNITS, string, -1, "", &status);
}

static NcName
name_of(const UChar *string)
{
	char utf8[3 * UNITS];

	u_strToUTF8(utf8, sizeof(utf8), NULL, string, -1, &status);
	return nc_name_of_string(nc_string_of(nc_name_of_string(utf8)));
}

/* The pairwise test takes case and NFKC from Unicode 15.0. */
static bool
is_newer(const UChar *string)
{
	UVersionInfo age;
	UChar32 code;

	U16_GET_UNSAFE(string, 0, code);
	u_charAge(code, age);
	return age[0] > 15;
}

/* True if a code point has the key of one of its forms, and looks like it. */
static bool
is_like_form(UChar32 code, Form form)
{
	static const NcRules no_separators = {.separators = ""};
	UChar string[3] = {0};
	UChar other[UNITS];
	NcKeyBuffer buffers[2];
	NcName a;
	NcName b;

	u_strFromUTF32(string, 3, NULL, &code, 1, &status);
	form(string, other);
	if (u_strcmp(string, other) == 0)
		return true;
	a = name_of(string);
	b = name_of(other);
	return nc_name_equal(nc_lookalike_key(a, &buffers[0]),
						 nc_lookalike_key(b, &buffers[1])) &&
		   (nc_names_look_alike(a, b, &no_separators) ||
			(form != skeleton && (is_newer(string) || is_newer(other))));
}

/* True unless we change a code point that ICU's forms all leave alone. */
static bool
keeps_its_look(UChar32 code, Form form)
{
	NcCode look[NC_MAX_MAPPED_CODES];
	UChar string[3] = {0};
	UChar before[UNITS];
	UChar after[UNITS];

	u_strFromUTF32(string, 3, NULL, &code, 1, &status);
	skeleton(string, before);
	form(string, after);
	return u_strcmp(string, before) != 0 || u_strcmp(string, after) != 0 ||
		   (nc_code_look(code, look) == 1 && look[0] == (NcCode) code);
}

static void
print_exceptions(const char *name, bool (*test)(UChar32, Form), Form form)
{
	printf("%s:", name);
	for (UChar32 code = 1; code <= UCHAR_MAX_VALUE; code++)
	{
		if (!U_IS_SURROGATE(code) && !test(code, form))
			printf(" %04X", code);
		host_reset();
	}
	printf("\n");
}

int
main(void)
{
	spoof = uspoof_open(&status);
	printf("Unicode %s\n", U_UNICODE_VERSION);
	print_exceptions("skeleton", is_like_form, skeleton);
	print_exceptions("NFD", is_like_form, nfd);
	print_exceptions("NFKC", is_like_form, nfkc);
	print_exceptions("skeleton after NFKC", is_like_form, skeleton_after_nfkc);
	print_exceptions("lower", is_like_form, lower);
	print_exceptions("upper", is_like_form, upper);
	print_exceptions("unchanged", keeps_its_look, nfkc);
	return U_FAILURE(status);
}
