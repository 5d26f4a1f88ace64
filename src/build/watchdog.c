/*
 * watchdog.c
 *		A time limit on a user's key functions, in background processes.
 *
 * A function that never returns would keep a worker from all other builds, and
 * in a database that someone wants to drop or copy.  No statement_timeout
 * applies there.  So we cancel the call, and if the function traps that, we end
 * the process.
 */
#include "postgres.h"

#include <signal.h>

#include "utils/timeout.h"

#include "build/build.h"

#define LIMIT_MS 1000

static bool installed = false;
static TimeoutId timeout;
static volatile sig_atomic_t expired = false;

static void
on_timeout(void)
{
	kill(MyProcPid, expired ? SIGTERM : SIGINT);
	expired = true;
}

/* Turns the watchdog on for this process.  Elsewhere it does nothing. */
void
nc_watchdog_install(void)
{
	timeout = RegisterTimeout(USER_TIMEOUT, on_timeout);
	installed = true;
}

void
nc_watchdog_start(void)
{
	if (installed)
		enable_timeout_every(
			timeout,
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), LIMIT_MS),
			LIMIT_MS);
}

/* Returns whether the limit was passed.  It may be called when not started. */
bool
nc_watchdog_stop(void)
{
	bool result;

	if (!installed)
		return false;

	disable_timeout(timeout, false);
	result = expired;
	if (expired)
		QueryCancelPending = expired = false;
	return result;
}
