/*
 * watch_options.h
 *		What a namespace's options need of each watched table.
 */
#ifndef NC_WATCH_OPTIONS_H
#define NC_WATCH_OPTIONS_H

#include "policy/namespace.h"

extern void nc_require_fit_for_options(const NcNamespace *ns, NcSource *source);
extern bool nc_watch_is_installed(const NcDefinition *definition,
								  const NcNamespace *ns);
extern void nc_watch_install(const NcDefinition *definition,
							 const NcNamespace *ns);
extern void nc_follow_exclusive(const NameData *name);
extern bool nc_watch_uninstall(const NcDefinition *definition);

#endif
