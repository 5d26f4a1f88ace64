/*
 * rules.h
 *		A namespace's rules, for browsers and mirrors.
 */
#ifndef NC_USERNAME_RULES_H
#define NC_USERNAME_RULES_H

#include "policy/namespace.h"

extern char *nc_rules_json(NcNamespace *ns);

#endif
