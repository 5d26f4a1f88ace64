/*
 * automaton.h
 *		Finding any of many strings in a text, in one pass over it.
 *
 * The text is read as if it had a zero byte at each end.  So a string that
 * starts or ends with one is found only at that end.
 */
#ifndef NC_AUTOMATON_H
#define NC_AUTOMATON_H

#include "text/name.h"

typedef struct NcAutomaton NcAutomaton;

/*
 * Is told that a string was found, by its place in the array, and at which
 * offset of the text it ends.  It returns true to stop the search.
 */
typedef bool (*NcFound)(void *arg, int string, int end);

extern NcAutomaton *nc_automaton_build(const NcName *strings, int count);
extern bool nc_automaton_search(const NcAutomaton *automaton, NcName text,
								NcFound found, void *arg);

#endif
