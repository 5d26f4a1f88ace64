/*
 * validate.h
 *		Refusing bytes that are no bloom value, with the reason.
 */
#ifndef NC_VALIDATE_H
#define NC_VALIDATE_H

#include "core/filter.h"

struct Node;

extern bool nc_bloom_accept_status(NcFormatStatus status, int sqlstate,
								   struct Node *escontext);

/* The header of a value of that length, from its first bytes alone. */
extern NcHeader nc_bloom_read_header(const uint8 *stored, size_t length);

#endif
