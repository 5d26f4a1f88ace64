/*
 * spelling.h
 *		Respelling a name with the characters that a namespace allows.
 */
#ifndef NC_SPELLING_H
#define NC_SPELLING_H

#include "nodes/pg_list.h"

#include "policy/rules.h"

typedef struct NcSpelling
{
	const NcRules *rules;  /* NULL if there are none */
	List *separators;	   /* C strings, like the digits */
	const char *separator; /* to put for a space; empty if there is none */
	List *digits;		   /* from zero up, or else letters to stand in */
	pg_wchar zero;		   /* of those digits; 0 if they are letters */
} NcSpelling;

extern NcSpelling nc_spelling_for(const NcRules *rules, NcName name);
extern char *nc_respell(const NcSpelling *spelling, const char *name);
extern char *nc_shorten(const NcSpelling *spelling, const char *name,
						int max_length);
extern List *nc_split_parts(const NcSpelling *spelling, const char *name);
extern char *nc_without_number(const NcSpelling *spelling, const char *name);

#endif
