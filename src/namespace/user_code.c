/*
 * user_code.c
 *		Refusing to run users' code in a namespace that has no owner.
 *
 * Under an older catalog, any role's trigger makes its table a source.  If
 * tables of several roles then share a namespace, one could be a stranger's,
 * whose functions would run with the rights of whoever checks a name.
 */
#include "postgres.h"

#include "namespace/namespace.h"

/* True if an index that a check may search has a key that is not plain. */
static bool
has_user_key(NcSource *source)
{
	ListCell *cell;

	foreach(cell, list_concat(nc_source_other_keys(source), source->all_keys))
	{
		const NcKey *key = lfirst(cell);

		if (!key->plain && (key->unique || key->of_skeleton ||
							list_member_ptr(source->chosen, key)))
			return true;
	}
	return false;
}

/*
 * True if checking a name against a source could run any expression that is not
 * plain, for any role.  This only reads the catalog.
 */
static bool
has_user_code(NcSource *source)
{
	return has_user_key(source) ||
		   nc_source_constraints_have_user_code(source) ||
		   !nc_policies_are_plain(source->definition.table);
}

/*
 * Sets ns->problem if ns->is_shared_by_chance, and one of its tables has code
 * that is not plain.  Call this before running any table's code as the caller.
 */
void
nc_distrust_user_code(NcNamespace *ns)
{
	ListCell *cell;

	foreach(cell, ns->is_shared_by_chance ? ns->sources : NIL)
	{
		MemoryContext caller;

		if (ns->problem != NULL || !has_user_code(lfirst(cell)))
			continue;
		caller = MemoryContextSwitchTo(ns->memory);
		ns->problem = nc_error_text(
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
			psprintf(
				"namespace \"%s\" has no owner yet, and has tables of several roles",
				NameStr(ns->name)),
			"Have a superuser list the roles that belong there in the option \"owners\".");
		MemoryContextSwitchTo(caller);
	}
}
