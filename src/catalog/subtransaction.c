/*
 * subtransaction.c
 *		Calling a function whose error must not end the transaction.
 */
#include "postgres.h"

#include "utils/resowner.h"

#include "catalog/catalog.h"

/*
 * Calls a function in a subtransaction, and returns its error or NULL.  A
 * cancel is raised again.  This cannot be done in a parallel query.
 */
ErrorData *
nc_try(void (*function)(void *arg), void *arg)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(memory);
	PG_TRY();
	{
		function(arg);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(memory);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();

	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return error;
}
