// Reads the settings, tries the database, and listens on 127.0.0.1.

import { once } from 'node:events';
import { createApp } from './app.js';
import { Database } from './database.js';

const { DATABASE_URL, REPLICA_URL } = process.env;
if (!DATABASE_URL) fail('Set DATABASE_URL, or run "make example" for a throwaway database.');
const port = setting('PORT', 0, 65_535) ?? 3000;
const database = new Database(DATABASE_URL, REPLICA_URL);
const app = createApp(database, {
  checksPerMinute: setting('CHECKS_PER_MINUTE', 1, 1e9),
  signUpsPerMinute: setting('SIGNUPS_PER_MINUTE', 1, 1e9),
});

await database.check('namecheck', {}).catch((error) => {
  fail(`Cannot check names: ${error.message}\nThe database must be running, and set up as in examples/signup/schema.sql.`);
});

const server = app.listen(port, '127.0.0.1');
await once(server, 'listening').catch((error) => fail(`Cannot listen: ${error.message}\nChoose another PORT.`));
const address = /** @type {import('node:net').AddressInfo} */ (server.address());
console.log(`The sign-up page is at http://127.0.0.1:${address.port}/ (Ctrl-C stops it)`);

/**
 * @param {string} name
 * @param {number} min
 * @param {number} max
 * @returns {number | undefined}
 */
function setting(name, min, max) {
  const text = process.env[name]?.trim();
  if (!text) return undefined;
  const value = Number(text);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  return fail(`${name} must be a whole number from ${min} to ${max}, not "${text}".`);
}

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(message);
  process.exit(1);
}
