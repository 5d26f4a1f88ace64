/*
 * user_code.h
 *		Whether a check could run code that a table's owner chose.
 */
#ifndef NC_USER_CODE_H
#define NC_USER_CODE_H

#include "watch/source.h"

extern bool nc_source_has_user_code(NcSource *source);

#endif
