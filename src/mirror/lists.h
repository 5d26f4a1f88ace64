/*
 * lists.h
 *		Wildcards and blocked words, as tests that a client can make.
 */
#ifndef NC_MIRROR_LISTS_H
#define NC_MIRROR_LISTS_H

#include "policy/settings.h"

/* Lists of strings, for the fields of those names. */
typedef struct NcListTests
{
	List *lowered_patterns;
	List *loose_patterns;
	List *loose_words;
} NcListTests;

extern NcListTests nc_list_tests(NcSettings *settings);
extern char *nc_loose_classes(void);

#endif
