// A form's patterns and words, in tries, so that a test takes no longer for a longer list.

/** The roots of the tries, by how an entry must lie in the text. Suffixes are stored and read backwards. */
const [WHOLE, PREFIX, SUFFIX, ANYWHERE, WORD] = [0, 1, 2, 3, 4];
const ROOTS = 5;

/** The class of the characters that always have an edge before them. */
const STARTS_WORD = '^'.charCodeAt(0);

export class Lists {
  /** @type {Map<number, number>} From node × 128 + character to the next node. */
  #next = new Map();
  /** @type {boolean[]} For each node, whether an entry ends there. */
  #isEnd = Array(ROOTS).fill(false);
  /** @type {boolean[]} For each root, whether it has entries. */
  #has = Array(ROOTS).fill(false);
  #lengths;
  #classes;
  #squeezes;
  /** For each place in the text that is being tested, whether it is an edge. */
  #isEdge;

  /**
   * @param {import('./description.js').Form} form
   * @param {number} longestText
   */
  constructor({ characters, squeeze, classes, patterns, words }, longestText) {
    this.#squeezes = squeeze;
    this.#lengths = Int32Array.from(characters, (entry) => entry?.length ?? 0);
    this.#classes = Uint16Array.from(words.length > 0 ? characters : [], (_, code) => classes.charCodeAt(code));
    this.#isEdge = new Uint8Array(longestText + 1);

    for (const word of words) this.#add(WORD, word);
    for (const pattern of patterns) {
      const entry = pattern.replaceAll('*', '');
      if (!pattern.startsWith('*')) this.#add(pattern.endsWith('*') ? PREFIX : WHOLE, entry);
      else if (pattern.endsWith('*')) this.#add(ANYWHERE, entry);
      else this.#add(SUFFIX, [...entry].reverse().join(''));
    }
  }

  /**
   * @param {Uint8Array} text The name as the form spells it.
   * @param {Uint8Array} spelled The same, before any squeezing.
   * @param {Uint8Array} codes The name as it was given.
   * @param {number} count How many of those it has.
   */
  matches(text, spelled, codes, count) {
    const has = this.#has;
    if (has[WHOLE] && this.#hasEntryAt(WHOLE, text, 0)) return true;
    if (has[PREFIX] && this.#hasEntryAt(PREFIX, text, 0)) return true;
    if (has[SUFFIX] && this.#hasEntryAt(SUFFIX, text, text.length - 1)) return true;
    if (has[ANYWHERE]) {
      for (let start = 0; start <= text.length; start++) if (this.#hasEntryAt(ANYWHERE, text, start)) return true;
    }
    if (has[WORD]) {
      const isEdge = this.#markEdges(spelled.length, codes, count);
      for (let start = 0; start <= spelled.length; start++) {
        if (isEdge[start] === 1 && this.#hasEntryAt(WORD, spelled, start)) return true;
      }
    }
    return false;
  }

  /**
   * Does one of a trie's entries begin at this place in the text, and end where its kind must?
   * @param {number} root
   * @param {Uint8Array} text
   * @param {number} start
   */
  #hasEntryAt(root, text, start) {
    const step = root === SUFFIX ? -1 : 1;
    /** @type {number | undefined} */
    let node = root;
    for (let at = start; node !== undefined; at += step) {
      if (this.#isEnd[node] && (root === WHOLE ? at === text.length : root !== WORD || this.#isEdge[at] === 1)) return true;
      if (root === WORD && this.#squeezes && at > start && at < text.length && text[at] === text[at - 1]) continue;
      node = at >= 0 && at < text.length ? this.#next.get(node * 128 + text[at]) : undefined;
    }
    return false;
  }

  /**
   * Marks both ends of a name's text, and each place where the classes of the name's characters make an edge.
   * @param {number} textLength
   * @param {Uint8Array} codes
   * @param {number} count
   */
  #markEdges(textLength, codes, count) {
    const isEdge = this.#isEdge;
    for (let at = 1; at < textLength; at++) isEdge[at] = 0;
    isEdge[0] = isEdge[textLength] = 1;
    for (let i = 1, at = 0; i < count; i++) {
      at += this.#lengths[codes[i - 1]];
      const next = this.#classes[codes[i]];
      if (next === STARTS_WORD || next !== this.#classes[codes[i - 1]]) isEdge[at] = 1;
    }
    return isEdge;
  }

  /**
   * @param {number} root
   * @param {string} entry
   */
  #add(root, entry) {
    // Text is ASCII, so no other entry can match.
    if (/\P{ASCII}/u.test(entry)) return;

    let node = root;
    for (let i = 0; i < entry.length; i++) {
      const step = node * 128 + entry.charCodeAt(i);
      node = this.#next.get(step) ?? this.#isEnd.push(false) - 1;
      this.#next.set(step, node);
    }
    this.#isEnd[node] = this.#has[root] = true;
  }
}
