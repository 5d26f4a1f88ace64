/*
 * blocklist.h
 *		A namespace's blocked and allowed words.
 */
#ifndef NC_BLOCKLIST_H
#define NC_BLOCKLIST_H

#include "core/lists.h"

/* The columns of namecheck_word, after the namespace. */
#define NC_WORD_COLUMN 2
#define NC_WORD_KIND_COLUMN 3

typedef struct NcBlocklist
{
	const NameData *ns;
	Oid table;
	bool any; /* the namespace has some word */

	NcWords *words;	 /* read on first use */
	uint64 words_at; /* nc_cache_version when they were fetched */
} NcBlocklist;

extern void nc_blocklist_load(NcBlocklist *blocklist, Oid table,
							  const NameData *ns);
extern const NcWords *nc_blocklist_words(NcBlocklist *blocklist);
extern const char *nc_word_kind_name(NcWordKind kind);

#endif
