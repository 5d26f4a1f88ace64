/*
 * characters.h
 *		Tables that say what each ASCII character of a name becomes.
 *
 * Each function returns a JSON array, for the field "characters".
 */
#ifndef NC_MIRROR_CHARACTERS_H
#define NC_MIRROR_CHARACTERS_H

#include "policy/rules.h"
#include "watch/source.h"

extern bool nc_key_goes_by_character(const NcSource *source);
extern char *nc_characters_of_key(NcSource *source, const NcRules *rules);
extern char *nc_characters_lowered(void);
extern char *nc_characters_loosened(void);

#endif
