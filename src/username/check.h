/*
 * check.h
 *		The arguments and the result that username_check() shares with its kin.
 */
#ifndef NC_CHECK_H
#define NC_CHECK_H

#include "policy/verdict.h"

extern bool nc_question_arguments(FunctionCallInfo fcinfo,
								  NcQuestion *question);
extern Datum nc_verdict_row(FunctionCallInfo fcinfo, const NcVerdict *verdict);

#endif
