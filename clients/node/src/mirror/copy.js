// The mirror's data: the filters, the tests that use them, and the cursor that says how far they go.

import { setImmediate as nextTurn } from 'node:timers/promises';

import { BadReply } from './description.js';
import { Filter } from './filter.js';
import { Tests } from './tests.js';

/** @import { Description } from './description.js' */

/** The hashes that are added in one turn of the event loop: a few milliseconds' work. */
const SLICE_BYTES = 8 * 8192;

export class Copy {
  /** @type {Buffer | null} */
  cursor = null;
  /** @type {Tests | null} */
  tests = null;
  /** @type {Filter[]} By their numbers under the cursor. */
  filters = [];
  /** @type {Map<string, Filter>} */
  #byId = new Map();

  get bytes() {
    return this.filters.reduce((sum, filter) => sum + filter.bytes, 0);
  }

  /** The numbers of the filters that are not whole, the smallest filter first. */
  get unfinished() {
    return [...this.filters.keys()]
      .filter((number) => !this.filters[number].isWhole)
      .sort((a, b) => this.filters[a].bytes - this.filters[b].bytes);
  }

  /**
   * The memory that the copy would take under a description.
   * @param {Description} description
   */
  bytesUnder({ filters }) {
    return filters.reduce((sum, filter) => sum + (filter.keep ? this.#kept(filter.id) : filter).bytes, 0);
  }

  /**
   * Takes on a description. Filters that it does not keep are freed before any is allocated.
   * @param {Description} description
   */
  adopt(description) {
    const kept = description.filters.map((filter) => (filter.keep ? this.#kept(filter.id) : null));
    this.filters = this.filters.filter((filter) => !kept.includes(filter));
    this.clear();

    this.filters = description.filters.map((filter, number) =>
      filter.keep ? /** @type {Filter} */ (kept[number]) : new Filter(filter),
    );
    this.#byId = new Map(description.filters.map(({ id }, number) => [id, this.filters[number]]));
    this.tests = new Tests(description, this.filters);
    this.cursor = Buffer.from(description.cursor, 'hex');
  }

  /**
   * Adds what a poll has brought.
   * @param {{ cursor: Buffer, hashes: Buffer[] }} reply
   */
  async advance({ cursor, hashes }) {
    for (const [number, added] of hashes.entries()) {
      for (let start = 0; start < added.length; start += SLICE_BYTES) {
        if (start > 0) await nextTurn();
        this.filters[number].addAll(added.subarray(start, start + SLICE_BYTES));
      }
    }
    this.cursor = cursor;
  }

  clear() {
    this.cursor = this.tests = null;
    for (const filter of this.filters) filter.free();
    this.filters = [];
    this.#byId.clear();
  }

  /** @param {string} id */
  #kept(id) {
    const filter = this.#byId.get(id);
    if (filter === undefined) throw new BadReply('keeps a filter that this mirror does not have');
    return filter;
  }
}
