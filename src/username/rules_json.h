/*
 * rules_json.h
 *		A namespace's rules, for browsers and mirrors.
 */
#ifndef NC_RULES_JSON_H
#define NC_RULES_JSON_H

#include "policy/namespace.h"

extern char *nc_rules_json(NcNamespace *ns);

#endif
