/*
 * suggest.h
 *		Suggesting names, spelled with the characters that a namespace allows.
 */
#ifndef NC_CORE_SUGGEST_H
#define NC_CORE_SUGGEST_H

#include "core/rules.h"

/* The characters from which the suggestions for one name are built. */
typedef struct NcSpelling
{
	const NcRules *rules;  /* NULL if there are none */
	NcVector separators;   /* C strings, like the digits */
	const char *separator; /* replaces a space; empty if there is none */
	NcVector digits;	   /* from zero up, or else letters to stand in */
	NcCode zero;		   /* of those digits; 0 if they are letters */
} NcSpelling;

/* The caller's randomness, and its knowledge of which names may be had. */
typedef struct NcVetter
{
	void *arg;
	int (*random_below)(int limit);

	/* True if the namespace holds e-mail addresses; we invent none. */
	bool (*is_for_addresses)(void *arg, const char *name, bool is_address);

	/* True if no suggestion may be built on this stem, as it is reserved. */
	bool (*is_forbidden_stem)(void *arg, const char *stem);

	/* True if a candidate may be offered.  "stem" is empty for an address. */
	bool (*is_worth_offering)(void *arg, const char *stem, const char *name);
} NcVetter;

/* suggest.c */
extern NcVector nc_suggest(NcSpelling *spelling, const NcVetter *vetter,
						   NcName typed, int max_length, int count);
extern const char *nc_without_number(const NcSpelling *spelling,
									 const char *name);
extern NcVector nc_split_parts(const NcSpelling *spelling, const char *name);

/* respell.c */
extern NcName nc_respell_letters(const NcRules *rules, NcCode zero,
								 NcName name);

#endif
