/*
 * new_columns.h
 *		Forgetting a filter that was built on a column which is rolled back.
 */
#ifndef NC_NEW_COLUMNS_H
#define NC_NEW_COLUMNS_H

extern void nc_new_columns_install_hooks(void);
extern void nc_new_columns_note_build(Oid trigger);

#endif
