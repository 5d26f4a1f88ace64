// A form's patterns and words, in one trie, so that a test takes no longer for a longer list.

// How an entry that ends at a node must lie in the text. A pattern's kind is 1 << (2 × leading * + trailing *).
const WHOLE = 1;
const PREFIX = 2;
const SUFFIX = 4;
const ANYWHERE = 8;
const WORD = 16;

export class Lists {
  /** @type {Map<number, number>} From node × 128 + character to the next node. The root is node 0. */
  #next = new Map();
  /** For each node, the kinds of the entries that end there. */
  #kinds = [0];
  #allKinds = 0;
  #form;

  /** @param {import('./description.js').Form} form */
  constructor(form) {
    this.#form = form;
    for (const word of form.words) this.#add(word, WORD);
    for (const pattern of form.patterns) {
      const stars = (pattern.startsWith('*') ? 2 : 0) + (pattern.endsWith('*') ? 1 : 0);
      this.#add(pattern.replaceAll('*', ''), 1 << stars);
    }
  }

  /**
   * @param {string} name
   * @param {string} text The name as the form spells it.
   */
  matches(name, text) {
    if (this.#allKinds === 0) return false;

    const lastStart = this.#allKinds & (SUFFIX | ANYWHERE | WORD) ? text.length : 0;
    for (let start = 0; start <= lastStart; start++) {
      /** @type {number | undefined} */
      let node = 0;
      for (let end = start; node !== undefined; end++) {
        const kinds = this.#kinds[node];
        if (kinds !== 0) {
          const first = start === 0;
          const last = end === text.length;
          if (kinds & (ANYWHERE | (first ? PREFIX : 0) | (last ? SUFFIX : 0) | (first && last ? WHOLE : 0))) return true;
          if (kinds & WORD && (first || this.#isEdge(name, start)) && (last || this.#isEdge(name, end))) return true;
        }
        node = end < text.length ? this.#next.get(node * 128 + text.charCodeAt(end)) : undefined;
      }
    }
    return false;
  }

  /**
   * Does the class of the name's characters change at this place in its text?
   * @param {string} name
   * @param {number} place
   */
  #isEdge(name, place) {
    const { characters, classes } = this.#form;
    for (let i = 1, at = 0; i < name.length && at <= place; i++) {
      const before = name.charCodeAt(i - 1);
      at += characters[before]?.length ?? 0;
      if (at === place && classes[before] !== classes[name.charCodeAt(i)]) return true;
    }
    return false;
  }

  /**
   * @param {string} entry
   * @param {number} kind
   */
  #add(entry, kind) {
    // Text is ASCII, so no other entry can match.
    if (/\P{ASCII}/u.test(entry)) return;

    let node = 0;
    for (let i = 0; i < entry.length; i++) {
      const step = node * 128 + entry.charCodeAt(i);
      node = this.#next.get(step) ?? this.#kinds.push(0) - 1;
      this.#next.set(step, node);
    }
    this.#kinds[node] |= kind;
    this.#allKinds |= kind;
  }
}
