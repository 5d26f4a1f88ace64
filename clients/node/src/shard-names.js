// Knows a table's index or constraint by the name that Citus gives it on a shard.

import { hashtext } from './hashtext.js';

/** @import { Violation } from './errors.js' */

/** Citus numbers shards from 102008, so `users_name_2` is another index and no shard's. */
const SHARD_SUFFIX = /_\d{6,}$/;
export const MAX_NAME_BYTES = 63;

/**
 * Says whether an error is about a shard's copy of the named constraint. If it gives a table, that must be the shard.
 * @param {Violation} violation
 * @param {string} name
 */
export function isShardsConstraint({ constraint = '', table }, name) {
  const suffix = SHARD_SUFFIX.exec(constraint)?.[0];
  return suffix !== undefined && (table ?? suffix).endsWith(suffix) && constraint === nameOnShard(name, suffix);
}

/**
 * Appends a shard's suffix as Citus does. A name that leaves no room is cut, and gets a hash of the whole.
 * @param {string} name
 * @param {string} suffix
 */
function nameOnShard(name, suffix) {
  const bytes = Buffer.from(name);
  if (bytes.length + suffix.length <= MAX_NAME_BYTES) return name + suffix;

  const end = `_${(hashtext(bytes) >>> 0).toString(16).padStart(8, '0')}${suffix}`;
  return cutToBytes(name, MAX_NAME_BYTES - end.length) + end;
}

/**
 * Shortens a name to whole characters that fit in so many bytes.
 * @param {string} name
 * @param {number} bytes
 */
export function cutToBytes(name, bytes) {
  return name.slice(0, new TextEncoder().encodeInto(name, new Uint8Array(bytes)).read);
}
