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
  /** @type {number[]} The numbers of the filters that are not whole, the smallest filter last. */
  #unfinished = [];

  get bytes() {
    return this.filters.reduce((sum, filter) => sum + filter.bytes, 0);
  }

  /** The numbers of the filters that are not whole. */
  get unfinished() {
    return [...this.#unfinished];
  }

  get isWhole() {
    return this.#unfinished.length === 0;
  }

  /** The number of the filter to download next, unless the copy is whole. */
  get nextToDownload() {
    return this.#unfinished[this.#unfinished.length - 1];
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
    const spared = new Set(kept);
    this.filters = this.filters.filter((filter) => !spared.has(filter));
    this.clear();

    this.filters = description.filters.map((filter, number) =>
      filter.keep ? /** @type {Filter} */ (kept[number]) : new Filter(filter),
    );
    this.#byId = new Map(description.filters.map(({ id }, number) => [id, this.filters[number]]));
    this.#unfinished = [...this.filters.keys()]
      .filter((number) => !this.filters[number].isWhole)
      .sort((a, b) => this.filters[b].bytes - this.filters[a].bytes);
    this.tests = new Tests(description, this.filters);
    this.cursor = Buffer.from(description.cursor, 'hex');
  }

  /**
   * Adds a piece to the filter that is next to download.
   * @param {Uint8Array} piece
   */
  append(piece) {
    const filter = this.filters[this.nextToDownload];
    filter.append(piece);
    if (filter.isWhole) this.#unfinished.pop();
  }

  /**
   * Adds what a poll has brought.
   * @param {{ cursor: Buffer, hashes: Buffer[] }} reply
   */
  async advance({ cursor, hashes }) {
    let bytesThisTurn = 0;
    for (const [number, added] of hashes.entries()) {
      for (let start = 0; start < added.length; start += SLICE_BYTES) {
        const slice = added.subarray(start, start + SLICE_BYTES);
        bytesThisTurn += slice.length;
        if (bytesThisTurn > SLICE_BYTES) {
          await nextTurn();
          bytesThisTurn = slice.length;
        }
        this.filters[number].addAll(slice);
      }
    }
    this.cursor = cursor;
  }

  clear() {
    this.cursor = this.tests = null;
    Filter.free(this.filters);
    this.filters = [];
    this.#unfinished = [];
    this.#byId.clear();
  }

  /** @param {string} id */
  #kept(id) {
    const filter = this.#byId.get(id);
    if (filter === undefined) throw new BadReply('keeps a filter that this mirror does not have');
    return filter;
  }
}
