/*
 * other_engines.h
 *		Recognizing tables whose rows another extension keeps elsewhere.
 */
#ifndef NC_OTHER_ENGINES_H
#define NC_OTHER_ENGINES_H

#include "catalog/objects.h"

extern const char *nc_why_rows_are_elsewhere(Form_pg_class table);

#endif
