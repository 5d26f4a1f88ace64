/*
 * user_code.h
 *		Whether a check could run code that a table's owner chose.
 */
#ifndef NC_USER_CODE_H
#define NC_USER_CODE_H

#include "policy/namespace.h"
#include "watch/source.h"

extern void nc_distrust_user_code(NcNamespace *ns);

#endif
