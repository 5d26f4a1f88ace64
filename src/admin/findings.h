/*
 * findings.h
 *		The rows that namecheck_audit() returns.
 */
#ifndef NC_FINDINGS_H
#define NC_FINDINGS_H

#include "core/rules.h"
#include "key/evaluate.h"
#include "watch/source.h"

/* A name that a row of a source has. */
typedef struct NcStoredName
{
	const NcSource *source;
	NcName name;
	const char *scope; /* a JSON object, or NULL if the key has no scope */
} NcStoredName;

extern const char *nc_scope_as_json(const NcKey *key, const NcValues *inputs);
extern char *nc_input_as_text(const NcKey *key, const NcValues *inputs,
							  int input);
extern void nc_report_refused(ReturnSetInfo *result, const NcStoredName *stored,
							  const NcVerdict *verdict);
extern void nc_report_pair(ReturnSetInfo *result, const NcStoredName *stored,
						   const NcStoredName *other);

#endif
