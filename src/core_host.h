/*
 * core_host.h
 *		Converting between the server's types and the core's.
 */
#ifndef NC_CORE_HOST_SERVER_H
#define NC_CORE_HOST_SERVER_H

#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "nodes/pg_list.h"

#include "compat.h"
#include "core/json.h"
#include "core/unicode.h"

extern Datum nc_jsonb_datum(const char *json);
extern NcName nc_compose(NcName name);

static inline NcName
nc_name_of_text(const text *value)
{
	return (NcName){VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value)};
}

#endif
