/*
 * letters.h
 *		Finding the alphabet's letters and digits for those that it lacks.
 */
#ifndef NC_LETTERS_H
#define NC_LETTERS_H

#include "policy/rules.h"

/*
 * Punctuation stays as it is.  Digits become those that start at "zero", if
 * that is not 0.  The result is empty if a letter has no spelling.
 */
extern NcName nc_respell_letters(const NcRules *rules, pg_wchar zero,
								 NcName name);

#endif
