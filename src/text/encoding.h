/*
 * encoding.h
 *		Between the database's encoding and code points.
 */
#ifndef NC_ENCODING_H
#define NC_ENCODING_H

#include "lib/stringinfo.h"

#include "text/unicode.h"

/*
 * Some characters have no code point, such as 0x81 in WIN1252 and all beyond
 * ASCII in SQL_ASCII.  They get a code above this, which no table knows.
 */
#define NC_LAST_CODE_POINT 0x10FFFF

extern bool nc_is_ascii(NcName name);
extern NcCodes nc_decode(NcName name);
extern bool nc_append_code(StringInfo string, pg_wchar code);
extern void nc_append_key_code(StringInfo key, pg_wchar code);
extern NcName nc_encode(NcCodes string);

#endif
