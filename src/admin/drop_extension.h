/*
 * drop_extension.h
 *		Taking the locks for dropping the extension in a safe order.
 */
#ifndef NC_DROP_EXTENSION_H
#define NC_DROP_EXTENSION_H

#include "nodes/nodes.h"

extern void nc_before_utility_statement(Node *statement);

#endif
