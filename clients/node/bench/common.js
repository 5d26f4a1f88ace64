// What the sections share. bench.sh has filled the tables, and set the environment.

import { readFileSync } from 'node:fs';

import pg from 'pg';

export const owner = new pg.Pool({ max: 4 });

/** Real names that are not in the table. */
export function unusedNames() {
  return readFileSync('unused.txt', 'utf8').trimEnd().split('\n');
}

/** @param {'CHECKS' | 'CAPACITY' | 'MIRRORS' | 'DURATION' | 'WRITES'} name */
export function setting(name) {
  return Number(process.env[name]);
}

/**
 * @param {number[]} values
 * @param {number} share 0.5 for the median, 1 for the greatest.
 */
export function quantile(values, share) {
  return Float64Array.from(values).sort()[Math.floor(share * (values.length - 1))];
}

/** @param {number} share */
export function percent(share) {
  return `${(100 * share).toFixed(2)}%`;
}
