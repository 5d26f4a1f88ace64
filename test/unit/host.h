/*
 * host.h
 *		The controls of the tests' host.
 */
#ifndef NC_TEST_HOST_H
#define NC_TEST_HOST_H

#include "core/host.h"

typedef struct Host
{
	void (*on_error)(const char *message); /* if it returns, we abort */
	int checks_until_cancel;			   /* 0 for never */
	int64_t now;
	const NcEncoding *encoding;
} Host;

extern Host host;

/* Frees everything that the core has allocated. */
extern void host_reset(void);

#endif
