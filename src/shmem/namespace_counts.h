/*
 * namespace_counts.h
 *		Shared counters for each namespace in which names have been checked.
 */
#ifndef NC_NAMESPACE_COUNTS_H
#define NC_NAMESPACE_COUNTS_H

/* policy/outcomes.c says what each one counts. */
#define NC_NAMESPACE_COUNTERS 14

typedef struct NcNamespaceCounts
{
	uint64 counters[NC_NAMESPACE_COUNTERS];
} NcNamespaceCounts;

extern void nc_namespace_counts_request(void);
extern void nc_namespace_counts_attach(void);

/* These are for this database.  The name must be padded with zeros. */
extern void nc_namespace_counts_add(const NameData *ns,
									const NcNamespaceCounts *counts);
extern bool nc_namespace_counts_read(const NameData *ns,
									 NcNamespaceCounts *counts);

#endif
