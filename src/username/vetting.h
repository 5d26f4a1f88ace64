/*
 * vetting.h
 *		Which names username_suggest() may build on, and which it may offer.
 *
 * Keep the cache pinned while using these.
 */
#ifndef NC_VETTING_H
#define NC_VETTING_H

#include "core/suggest.h"
#include "policy/verdict.h"

typedef struct NcVetting
{
	NcNamespace *ns;
	NcQuestion question; /* with no name */
	const NcSpelling *spelling;
} NcVetting;

extern bool nc_is_for_addresses(const NcVetting *vetting, const char *name,
								bool is_address);
extern bool nc_is_forbidden_stem(const NcVetting *vetting, const char *stem);
extern bool nc_is_worth_offering(const NcVetting *vetting, const char *stem,
								 const char *name);

#endif
