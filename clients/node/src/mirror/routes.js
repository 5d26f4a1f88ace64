// Finds which of a form's filters a text must be looked up in, by their ranges of routing hashes.

import { FIRST_HASH, LAST_HASH } from './description.js';
import { hashtext } from './hashtext.js';

/** @import { FilterUse } from './description.js' */

/**
 * Ranges may overlap, so the hashes are cut at both ends of every range, into spans. All hashes of a span need the same
 * filters, which one binary search then finds.
 * @template T What the caller keeps for each filter and `xor`.
 */
export class Routes {
  /** Each span's first hash, in ascending order. */
  #starts;
  /** @type {T[][]} By span. */
  #targets;

  /**
   * @param {FilterUse[]} uses
   * @param {(use: FilterUse) => T} makeTarget
   */
  constructor(uses, makeTarget) {
    const cuts = new Set([FIRST_HASH, ...uses.flatMap(({ range }) => (range ? [range[0], range[1] + 1] : []))]);
    cuts.delete(LAST_HASH + 1);
    this.#starts = Int32Array.from(cuts).sort();
    this.#targets = Array.from(this.#starts, () => []);

    // Repeats are dropped, since the filter of holds may be listed once for each shard.
    const distinct = new Map(uses.map((use) => [`${use.filter} ${use.xor} ${use.range}`, use]));
    for (const use of distinct.values()) {
      const [first, last] = use.range ?? [FIRST_HASH, LAST_HASH];
      const target = makeTarget(use);
      for (const targets of this.#targets.slice(this.#spanOf(first), this.#spanOf(last) + 1)) targets.push(target);
    }
  }

  /**
   * Returns a text's targets. With no ranges there is one span, and the text is not hashed.
   * @param {Uint8Array} text
   */
  targetsOf(text) {
    return this.#targets[this.#starts.length === 1 ? 0 : this.#spanOf(hashtext(text))];
  }

  /**
   * Finds the last span that starts at or before a hash.
   * @param {number} hash
   */
  #spanOf(hash) {
    const starts = this.#starts;
    let low = 0;
    let high = starts.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (starts[middle] <= hash) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
