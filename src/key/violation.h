/*
 * violation.h
 *		Would a constraint refuse a row?
 */
#ifndef NC_VIOLATION_H
#define NC_VIOLATION_H

#include "key/constraint.h"

extern const char *nc_constraint_violated(NcConstraint *constraint,
										  const NcValues *inputs);

#endif
