/*
 * lists.c
 *		Matching a name against many reservations and words at once.
 *
 * A matcher is a trie of its entries' coarse keys.  The trie's nodes are stored
 * in a hash table, each under the hash of its prefix.  A search walks the trie
 * from each position in the name's key at which an entry could start, so its
 * cost does not depend on the number of entries.  Only the entries that a walk
 * finds are compared with the name.
 *
 * The runs of text between a wildcard's stars are its "pieces".  A wildcard is
 * stored under the key of one piece.  Allowed words are stored under a second
 * root, by their exact spelling, and are searched only after some entry has
 * matched.
 */
#include "core/lists.h"

/*
 * The trie's maximum depth.  A longer key is stored at the node for its first
 * MAX_DEPTH letters.
 */
#define MAX_DEPTH 32
#define FIRST_NODES 16

/* The hashes of the two roots: for coarse keys, and for allowed words. */
#define KEY_ROOT 1
#define SPELLING_ROOT UINT64_C(0x5BD1E9955BD1E995)

typedef struct Entry
{
	struct Entry *next; /* next entry at the same node */
	int chain_length;	/* entries from this one to the last at the node */
	NcEntryKind kind;
	int64_t expires_at;
	NcName text; /* zero-terminated */

	/*
	 * The number of the last search that tested this entry, so that no search
	 * tests it twice.  For an allowed word, is_listed has that test's result.
	 */
	uint64_t tried_in;
	bool is_listed;

	/*
	 * To match, a name's coarse key must contain "key", with these NcEdge kinds
	 * before and after it.
	 */
	uint8_t start_edge;
	uint8_t end_edge;
	int key_length;
	const NcCode *key;
} Entry;

/* A slot of the hash table, which uses linear probing. */
typedef struct Node
{
	uint32_t hash; /* hash of the prefix; 0 if the slot is free */
	int entry;	   /* its first entry's index plus one, or 0 */
} Node;

struct NcMatcher
{
	Node *nodes;
	uint32_t mask; /* number of slots, minus one */
	uint32_t nnodes;
	NcVector entries;
	int start_edges;	 /* union of the entries' start_edge values */
	bool has_exceptions; /* some entry is an allowed word */
	bool has_empty_key;	 /* some wildcard has no letter or digit */

	/*
	 * Bit b % 64 of beginnings[a % 64] is set if some key may begin with the
	 * letters a and b.  This rules out most walks before they start.
	 */
	uint64_t beginnings[64];
};

/* One form of a name that is being matched: its loose form, or its bytes. */
typedef struct Subject
{
	const NcMatching *matching;
	NcName text;
	const NcLoose *loose; /* NULL to match the bytes of "text" */

	/*
	 * excused[i] is the largest end offset of any allowed word that starts at
	 * or before byte i.  NULL until a match needs it.
	 */
	int *excused;
} Subject;

/* The state of one search. */
typedef struct Search
{
	const NcLoose *name; /* loose form being searched; may be skimmed */
	NcLoose *space;		 /* room to read a skimmed name in full */
	Subject loose;		 /* loose.loose is set on first use */
	Subject folded;		 /* folded.text is case-folded on first use */
	bool is_folded;
	uint64_t number; /* for Entry.tried_in */
	int walks;		 /* counts walks, for nc_allow_cancel() */
	int place;		 /* position in the key where this walk started */
	int glyph;		 /* where to start looking for glyphs at "place" */
} Search;

/* A part of a Subject: glyph numbers in a loose form, or else byte offsets. */
typedef struct Span
{
	int start;
	int end;
} Span;

/*
 * Called for each entry whose key a walk finds.  Returns true to stop the walk.
 */
typedef bool (*Visitor)(void *arg, Entry *entry);

/* Numbers the searches, for Entry.tried_in. */
static uint64_t searches;

static inline uint64_t
extend_hash(uint64_t hash, NcCode letter)
{
	return (hash + letter) * UINT64_C(0x9E3779B97F4A7C15);
}

/* Returns the slot of the node with this hash, or the free slot for it. */
static inline Node *
find_node(const NcMatcher *list, uint64_t hash)
{
	uint32_t high = (uint32_t) (hash >> 32) | 1U << 31;
	uint32_t i = high & list->mask;

	while (list->nodes[i].hash != 0 && list->nodes[i].hash != high)
		i = (i + 1) & list->mask;
	return &list->nodes[i];
}

static Entry *
first_entry(const NcMatcher *list, const Node *node)
{
	return node->entry != 0 ? list->entries.items[node->entry - 1] : NULL;
}

/* Finds or adds a node.  The table stays at most half full. */
static Node *
add_node(NcMatcher *list, uint64_t hash)
{
	Node *node;

	if (2 * list->nnodes > list->mask)
	{
		NcMatcher old = *list;

		list->nodes = nc_alloc(old.mask + 1, 2 * sizeof(Node));
		list->mask = 2 * old.mask + 1;
		for (uint32_t i = 0; i <= old.mask; i++)
		{
			if (old.nodes[i].hash != 0)
				*find_node(list, (uint64_t) old.nodes[i].hash << 32) =
					old.nodes[i];
		}
		nc_free(old.nodes);
	}
	node = find_node(list, hash);
	list->nnodes += node->hash == 0;
	node->hash = (uint32_t) (hash >> 32) | 1U << 31;
	return node;
}

/*
 * Returns the node for a key, after adding any missing nodes on the path to it.
 * "hash" is the root's.
 */
static Node *
add_path(NcMatcher *list, uint64_t hash, const NcCode *key, int length)
{
	for (int i = 0; i < NC_MIN(length, MAX_DEPTH); i++)
		add_node(list, hash = extend_hash(hash, key[i]));
	return add_node(list, hash);
}

/*
 * Visits each entry at a node whose key is a prefix of "key".  Returns the
 * entry at which the visitor stopped, or NULL.
 */
static Entry *
visit_node(const NcMatcher *list, const Node *node, const NcCode *key,
		   int length, Visitor visit, void *arg)
{
	for (Entry *entry = first_entry(list, node); entry != NULL;
		 entry = entry->next)
	{
		nc_host_check_interrupts();
		if (entry->key_length <= length &&
			memcmp(entry->key, key, entry->key_length * sizeof(NcCode)) == 0 &&
			visit(arg, entry))
			return entry;
	}
	return NULL;
}

/*
 * Walks the trie along "key" from the root "hash", and visits each entry whose
 * key is a prefix of "key".  Returns the entry at which the visitor stopped, or
 * NULL.
 */
static inline Entry *
walk(const NcMatcher *list, uint64_t hash, const NcCode *key, int length,
	 Visitor visit, void *arg)
{
	Entry *found = NULL;

	for (int i = 0; found == NULL && i < NC_MIN(length, MAX_DEPTH); i++)
	{
		const Node *node = find_node(list, hash = extend_hash(hash, key[i]));

		if (node->hash == 0)
			break;
		if (node->entry != 0)
			found = visit_node(list, node, key, length, visit, arg);
	}
	return found;
}

/*
 * Returns the form in which allowed words are compared with names.  It has one
 * code for each glyph with its accents, and a space for each run of
 * punctuation.  (*spans)[i] is set to the bytes of "text" that code i came
 * from.
 */
static NcCodes
spelling_of(NcName text, Span **spans)
{
	NcCodes spelling = {0};
	NcLoose loose;

	nc_loose_read(&loose, text);
	*spans = nc_alloc(2 * loose.nglyphs + 1, sizeof(Span));
	for (int i = 0; i <= loose.nglyphs; i++)
	{
		const NcGlyph *glyph = &loose.glyphs[i];

		if ((glyph->edge & NC_GAP) != 0)
		{
			(*spans)[spelling.length] =
				(Span){i > 0 ? glyph[-1].end : 0,
					   i < loose.nglyphs ? glyph->start : text.length};
			nc_codes_add(&spelling, ' ');
		}
		if (i == loose.nglyphs)
			break;
		(*spans)[spelling.length] = (Span){glyph->start, glyph->end};
		nc_codes_add(&spelling, glyph->code + glyph->accents);
	}
	nc_loose_free(&loose);
	return spelling;
}

/* Takes the next piece off a wildcard.  Returns false if only stars remain. */
bool
nc_next_piece(NcName *rest, NcName *piece)
{
	while (rest->length > 0 && rest->bytes[0] == '*')
		*rest = nc_name_after(*rest, 1);
	*piece = (NcName){rest->bytes, 0};
	while (piece->length < rest->length && rest->bytes[piece->length] != '*')
		piece->length++;
	*rest = nc_name_after(*rest, piece->length);
	return piece->length > 0;
}

NcMatcher *
nc_matcher_create(void)
{
	NcMatcher *list = nc_alloc(1, sizeof(NcMatcher));

	list->nodes = nc_alloc(FIRST_NODES, sizeof(Node));
	list->mask = FIRST_NODES - 1;
	return list;
}

int
nc_matcher_length(const NcMatcher *list)
{
	return list->entries.length;
}

/* Stores a copy of "head" under its key, unless an equal entry is there. */
static void
add_entry(NcMatcher *list, Entry head, uint64_t root)
{
	size_t key_bytes = head.key_length * sizeof(NcCode);
	Node *node = add_path(list, root, head.key, head.key_length);
	Entry *entry;

	head.next = first_entry(list, node);
	head.chain_length = head.next != NULL ? head.next->chain_length + 1 : 1;
	for (entry = head.next; entry != NULL; entry = entry->next)
	{
		if (entry->kind == head.kind && entry->expires_at == head.expires_at &&
			nc_name_equal(entry->text, head.text))
			return;
	}

	entry = nc_alloc(1, sizeof(Entry) + key_bytes + head.text.length + 1);
	*entry = head;
	entry->key = memcpy(entry + 1, head.key, key_bytes);
	entry->text.bytes = memcpy((char *) (entry + 1) + key_bytes,
							   head.text.bytes, head.text.length);
	nc_vector_append(&list->entries, entry);
	node->entry = list->entries.length;
	list->start_edges |= head.start_edge;
	list->has_empty_key |= head.key_length == 0;
}

/*
 * Chooses the piece of a reservation under which to store it.  We take the
 * piece whose node has the fewest entries so far, and among those the longest,
 * so that a name that contains the piece has few entries to try.
 */
static NcName
rarest_piece(NcMatcher *list, NcName pattern)
{
	NcName best = {pattern.bytes, 0};
	int64_t best_cost = INT64_MAX;
	NcName piece;

	while (nc_next_piece(&pattern, &piece))
	{
		const Entry *first;
		NcLoose loose;
		int64_t cost;

		nc_loose_skim(&loose, piece);
		first = first_entry(
			list, add_path(list, KEY_ROOT, loose.key, loose.key_length));
		cost = (first != NULL ? (int64_t) first->chain_length * MAX_DEPTH : 0) -
			   NC_MIN(loose.key_length, MAX_DEPTH);
		if (loose.key_length > 0 && cost < best_cost)
		{
			best = piece;
			best_cost = cost;
		}
		nc_loose_free(&loose);
	}
	return best;
}

/*
 * Adds a copy of an entry, which may be in any case.  "expires_at" is compared
 * with nc_host_now().
 */
void
nc_matcher_add(NcMatcher *list, NcName text, NcEntryKind kind,
			   int64_t expires_at)
{
	Entry entry = {.kind = kind, .expires_at = expires_at, .text = text};
	NcName piece = kind == NC_RESERVED_NAME ? rarest_piece(list, text) : text;
	NcLoose loose;

	nc_host_check_interrupts();
	if (kind == NC_ALLOWED_WORD)
	{
		Span *spans;
		NcCodes spelling = spelling_of(text, &spans);

		entry.key = spelling.codes;
		entry.key_length = spelling.length;
		if (spelling.length > 0)
			add_entry(list, entry, SPELLING_ROOT);
		list->has_exceptions = true;
		nc_free(spelling.codes);
		nc_free(spans);
		return;
	}

	entry.start_edge = entry.end_edge =
		kind == NC_WHOLE_WORD ? NC_WORD_EDGE :
		kind == NC_ANYWHERE	  ? NC_CHARACTER_EDGE :
								NC_GLYPH_EDGE;
	if (kind == NC_RESERVED_NAME && piece.bytes == text.bytes)
		entry.start_edge = NC_NAME_EDGE;
	if (kind == NC_RESERVED_NAME &&
		piece.bytes + piece.length == text.bytes + text.length)
		entry.end_edge = NC_NAME_EDGE;

	nc_loose_skim(&loose, piece);
	entry.key = loose.key;
	entry.key_length = loose.key_length;
	if (loose.key_length > 0 || kind == NC_RESERVED_NAME)
		add_entry(list, entry, KEY_ROOT);
	if (loose.key_length > 0)
		list->beginnings[loose.key[0] % 64] |=
			loose.key_length > 1 ? UINT64_C(1) << loose.key[1] % 64 :
								   UINT64_MAX;
	nc_loose_free(&loose);
}

/*
 * True unless an entry has expired, or the host says that it has been deleted.
 */
static bool
is_in_force(const Entry *entry, const NcMatching *matching)
{
	return (entry->expires_at == NC_NEVER_EXPIRES ||
			nc_host_now() < entry->expires_at) &&
		   (matching->is_listed == NULL ||
			matching->is_listed(matching->arg, entry->text.bytes, entry->kind));
}

/* The argument of note_exception(). */
typedef struct Exceptions
{
	const NcMatching *matching;
	uint64_t search; /* for Entry.tried_in */
	int longest;	 /* length of the longest allowed word in this walk */
} Exceptions;

/* A Visitor that records the length of the longest allowed word in force. */
static bool
note_exception(void *arg, Entry *entry)
{
	Exceptions *found = arg;

	if (entry->kind != NC_ALLOWED_WORD || entry->key_length <= found->longest)
		return false;
	if (entry->tried_in != found->search)
		entry->is_listed = is_in_force(entry, found->matching);
	entry->tried_in = found->search;
	if (entry->is_listed)
		found->longest = entry->key_length;
	return false;
}

/* Finds all allowed words in a subject, and fills in subject->excused. */
static void
find_exceptions(Subject *subject)
{
	Exceptions found = {subject->matching, .search = ++searches};
	int *excused = nc_alloc(subject->text.length + 1, sizeof(int));
	Span *spans;
	NcCodes spelling = spelling_of(subject->text, &spans);

	for (int i = 0; i < spelling.length; i++)
	{
		int *end = &excused[spans[i].start];

		nc_allow_cancel(i);
		found.longest = 0;
		walk(subject->matching->exceptions, SPELLING_ROOT, spelling.codes + i,
			 spelling.length - i, note_exception, &found);
		if (found.longest > 0)
			*end = NC_MAX(*end, spans[i + found.longest - 1].end);
	}
	for (int i = 1; i <= subject->text.length; i++)
		excused[i] = NC_MAX(excused[i], excused[i - 1]);
	nc_free(spelling.codes);
	nc_free(spans);
	subject->excused = excused;
}

/* True if a match lies inside an allowed word. */
static bool
is_excused(Subject *subject, Span span)
{
	const NcMatcher *exceptions = subject->matching->exceptions;

	if (exceptions == NULL || !exceptions->has_exceptions)
		return false;
	if (subject->excused == NULL)
		find_exceptions(subject);
	if (subject->loose != NULL)
		span = (Span){subject->loose->glyphs[span.start].start,
					  subject->loose->glyphs[span.end - 1].end};
	return subject->excused[span.start] >= NC_MAX(span.end, 1);
}

/*
 * Finds the next occurrence of a piece in a subject's bytes, starting at offset
 * *from.  "at_start" and "at_end" anchor the piece to those ends of the
 * subject.  On success, sets *span, and advances *from so that another call
 * finds the next occurrence.  We advance by characters, because in EUC
 * encodings equal bytes can start in the middle of a character.
 */
static bool
find_bytes(const Subject *subject, NcName piece, bool at_start, bool at_end,
		   int *from, Span *span)
{
	NcName rest = nc_name_after(subject->text, *from);
	NcCharacter character = {0};

	while (rest.length >= piece.length && !(at_start && *from > 0))
	{
		bool found = (!at_end || rest.length == piece.length) &&
					 memcmp(rest.bytes, piece.bytes, piece.length) == 0;

		nc_allow_cancel(*from);
		*span = (Span){*from, *from + piece.length};
		nc_next_character(&rest, &character);
		*from += character.text.length;
		if (found)
			return true;
	}
	return false;
}

/*
 * Returns the kind of edge that a name must have at one end of a piece.
 * "glyph" is the piece's first glyph for its start, or its sentinel for its
 * end.  If the wildcard has punctuation next to a star, we require a word edge,
 * so that "*_bot" does not match "robot".
 */
static NcEdge
edge_for(const NcGlyph *glyph, bool is_anchored)
{
	if (is_anchored)
		return NC_NAME_EDGE;
	return (glyph->edge & NC_GAP) != 0 ? NC_WORD_EDGE : NC_CHARACTER_EDGE;
}

/* Like find_bytes(), but matches disguises, and counts in glyphs. */
static bool
find_glyphs(const Subject *subject, const NcLoose *piece, bool at_start,
			bool at_end, int *from, Span *span)
{
	const NcLoose *name = subject->loose;
	NcEdge start_edge = edge_for(&piece->glyphs[0], at_start);
	NcEdge end_edge = edge_for(&piece->glyphs[piece->nglyphs], at_end);

	while (piece->nglyphs > 0 && *from < name->nglyphs &&
		   !(at_start && *from > 0))
	{
		nc_allow_cancel(*from);
		span->start = (*from)++;
		span->end = nc_disguise_end(name, span->start, piece, NC_RESERVED_NAME,
									start_edge, end_edge,
									&subject->matching->languages);
		if (span->end >= 0)
			return true;
	}
	return false;
}

/*
 * True if a wildcard matches a whole subject, and the match is not inside an
 * allowed word.  We take the earliest occurrence of each piece.  While an
 * allowed word covers the match, we try later occurrences of the last piece.
 */
static bool
pattern_matches(Subject *subject, NcName pattern)
{
	NcName rest = pattern;
	NcName piece;
	Span span = {0};
	int start = -1;
	bool more = nc_next_piece(&rest, &piece);
	bool found =
		more || (subject->loose == NULL &&
				 !is_excused(subject, (Span){0, subject->text.length}));

	while (found && more)
	{
		NcName current = piece;
		bool at_start = current.bytes == pattern.bytes;
		bool at_end = rest.length == 0;
		int from = span.end;
		NcLoose loose;

		more = nc_next_piece(&rest, &piece);
		nc_loose_read(&loose,
					  subject->loose != NULL ? current : (NcName){"", 0});
		do
			found = subject->loose != NULL ?
						find_glyphs(subject, &loose, at_start, at_end, &from,
									&span) :
						find_bytes(subject, current, at_start, at_end, &from,
								   &span);
		while (found && !more &&
			   is_excused(subject,
						  (Span){start >= 0 ? start : span.start, span.end}));
		nc_loose_free(&loose);
		start = start >= 0 ? start : span.start;
	}
	return found;
}

/* True if a wildcard matches a whole name, byte for byte. */
bool
nc_wildcard_matches(NcName pattern, NcName name)
{
	if (pattern.length == 0)
		return name.length == 0;
	return pattern_matches(&(Subject){&(NcMatching){0}, .text = name}, pattern);
}

/*
 * Returns the subject for matching in disguise.  If the name was only skimmed,
 * reads its glyphs first.
 */
static Subject *
loose_subject(Search *search)
{
	if (search->loose.loose == NULL && search->name->glyphs == NULL)
		nc_loose_read(search->space, search->name->text);
	search->loose.loose =
		search->name->glyphs != NULL ? search->name : search->space;
	return &search->loose;
}

/*
 * True if a reservation matches the name, ignoring case or, with the option
 * "lookalikes", in disguise.  An allowed word never excuses a name that equals
 * a reservation.
 */
static bool
reservation_matches(Search *search, NcName text)
{
	NcName pattern = nc_case_fold(text);
	bool found;

	if (!search->is_folded)
		search->folded.text = nc_case_fold(search->folded.text);
	search->is_folded = true;
	found = nc_has_wildcard(pattern) ?
				pattern_matches(&search->folded, pattern) :
				nc_name_equal(pattern, search->folded.text);
	found = found || (search->loose.matching->lookalikes &&
					  pattern_matches(loose_subject(search), pattern));
	nc_free(pattern.bytes);
	return found;
}

/*
 * True if a blocked word starts at the position of the current walk, and is not
 * inside an allowed word.
 */
static bool
word_matches(Search *search, const Entry *entry)
{
	Subject *subject = loose_subject(search);
	const NcGlyph *glyphs = subject->loose->glyphs;
	bool found = false;
	NcLoose word;

	while (glyphs[search->glyph].place < search->place)
		search->glyph++;
	nc_loose_read(&word, entry->text);
	for (int i = search->glyph; !found && glyphs[i].place == search->place; i++)
	{
		Span span = {i, nc_disguise_end(subject->loose, i, &word, entry->kind,
										entry->start_edge, entry->end_edge,
										&subject->matching->languages)};

		nc_allow_cancel(i);
		found = span.end >= 0 && !is_excused(subject, span);
	}
	nc_loose_free(&word);
	return found;
}

/* A Visitor that stops at the first entry that matches and is in force. */
static bool
try_entry(void *arg, Entry *entry)
{
	Search *search = arg;
	const NcLoose *name = search->name;
	int end = search->place + entry->key_length;

	if (entry->tried_in == search->number ||
		(entry->start_edge == NC_NAME_EDGE && search->place > 0) ||
		(entry->end_edge == NC_NAME_EDGE && end < name->key_length))
		return false;

	/*
	 * A whole word must end at a word edge.  Also accept an edge one position
	 * earlier: in "toad.dog", the two "d"s are a single letter of the key.
	 */
	if (entry->kind == NC_WHOLE_WORD && !nc_may_be_word_edge(name, end) &&
		!nc_may_be_word_edge(name, end - 1))
		return false;
	if (entry->kind != NC_RESERVED_NAME && !word_matches(search, entry))
		return false;

	entry->tried_in = search->number;
	return (entry->kind != NC_RESERVED_NAME ||
			reservation_matches(search, entry->text)) &&
		   is_in_force(entry, search->loose.matching);
}

/* Walks the trie from one position.  Rarely called, so not inlined. */
static __attribute__((noinline)) const Entry *
search_from(const NcMatcher *list, Search *search, int place)
{
	nc_allow_cancel(search->walks++);
	search->place = place;
	return walk(list, KEY_ROOT, search->name->key + place,
				search->name->key_length - place, try_entry, search);
}

/*
 * Searches one loose form of the name.  Walks the trie from each position at
 * which an entry could start, and returns the first matching entry, or NULL.
 */
static inline const Entry *
search_reading(const NcMatcher *list, Search *search)
{
	const NcLoose *name = search->name;
	const NcCode *key = name->key;
	bool anywhere =
		(list->start_edges & (NC_GLYPH_EDGE | NC_CHARACTER_EDGE)) != 0;
	uint64_t starts = anywhere							? UINT64_MAX :
					  list->start_edges == NC_NAME_EDGE ? 1 :
														  name->word_edges;
	const Entry *found = NULL;

	search->number = ++searches;
	search->loose.loose = NULL;
	search->place = search->glyph = 0;
	if (list->has_empty_key)
		found = visit_node(list, find_node(list, KEY_ROOT), key, 0, try_entry,
						   search);

	/*
	 * "starts" has bits for only 64 positions.  But a longer key was not
	 * skimmed, so its word_edges is all ones, and we can reuse the mask for
	 * each group of 64.
	 */
	for (int base = 0; found == NULL && base < name->key_length; base += 64)
	{
		for (uint64_t left = starts; found == NULL && left != 0;
			 left &= left - 1)
		{
			int place = base + __builtin_ctzll(left);

			if (place >= name->key_length)
				break;
			if ((list->beginnings[key[place] % 64] >> key[place + 1] % 64 &
				 1) != 0)
				found = search_from(list, search, place);
		}
	}
	return found;
}

static inline Search
begin_search(const NcLoose *name, NcLoose *space, const NcMatching *matching)
{
	return (Search){name, space, .loose = {matching, .text = name->text},
					.folded = {matching, .text = name->text}};
}

static inline void
end_search(Search *search)
{
	if (search->loose.loose == search->space)
		nc_loose_free(search->space);
	if (search->loose.excused != NULL)
		nc_free(search->loose.excused);
	if (!search->is_folded)
		return;
	nc_free(search->folded.excused);
	nc_free(search->folded.text.bytes);
}

/*
 * Returns the text of a reservation or blocked word that matches a name, or
 * NULL.  The name's loose form may have been only skimmed.
 */
const char *
nc_matcher_find(NcMatcher *list, const NcLoose *name,
				const NcMatching *matching)
{
	NcLoose space;
	Search search = begin_search(name, &space, matching);
	const Entry *found = NULL;

	for (; found == NULL && search.name != NULL;
		 search.name = search.name->second)
		found = search_reading(list, &search);
	end_search(&search);
	return found != NULL ? found->text.bytes : NULL;
}

/*
 * True if one reservation matches one loose form, ignoring name->second.  This
 * is for a host that has found the reservation in a table.
 */
bool
nc_reservation_matches(NcName reservation, const NcLoose *name,
					   const NcMatching *matching)
{
	NcLoose space;
	Search search = begin_search(name, &space, matching);
	bool found = reservation_matches(&search, reservation);

	end_search(&search);
	return found;
}
