/*
 * allow_list.h
 *		Which expressions are known to run nobody's code.
 */
#ifndef NC_ALLOW_LIST_H
#define NC_ALLOW_LIST_H

#include "nodes/nodes.h"

extern bool nc_expression_is_plain(Node *expression);
extern bool nc_constraint_is_plain(Node *expression);
extern bool nc_expression_is_parallel_safe(Node *expression);
extern bool nc_expression_is_executable(Node *expression, Oid role);
extern bool nc_support_function_is_plain(Oid function);

#endif
