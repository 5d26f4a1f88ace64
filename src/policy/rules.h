/*
 * rules.h
 *		Which strings are names at all.
 */
#ifndef NC_RULES_H
#define NC_RULES_H

#include "access/htup.h"
#include "access/tupdesc.h"

#include "policy/reason.h"

typedef enum NcClass
{
	NC_FOREIGN,
	NC_LETTER, /* of the alphabet, so digits too */
	NC_SEPARATOR
} NcClass;

typedef struct NcCodeRange
{
	pg_wchar first;
	pg_wchar last;
} NcCodeRange;

typedef struct NcRules
{
	int min_length;
	int max_length;
	char *alphabet;
	char *separators;
	char *allowed; /* both, in words; NULL if that would be too long */

	int nranges;
	NcCodeRange *ranges;
	bool has_capitals;
	uint8 ascii_class[HIGHBIT];
} NcRules;

extern NcRules *nc_rules_compile(int min_length, int max_length,
								 const text *alphabet, const text *separators);
extern NcRules *nc_rules_from_row(HeapTuple row, TupleDesc desc);
extern NcClass nc_rules_classify(const NcRules *rules, pg_wchar code);
extern pg_wchar nc_rules_allowed_case(const NcRules *rules, pg_wchar code);
extern pg_wchar nc_rules_lookalike(const NcRules *rules, pg_wchar code);
extern NcVerdict nc_rules_judge(const NcRules *rules, NcName name,
								bool ignore_case);

#endif
