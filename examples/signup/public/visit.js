// What this tab remembers through reloads and visits to other pages. Each call reads the storage again, since the
// back/forward cache can keep an older copy of the page alive.

/**
 * @typedef {object} Visit
 * @property {string} holder The secret by which the server knows this visitor's hold and sign-up.
 * @property {string[]} accounts The names that were signed up in this tab.
 * @property {string} [lastName] The name that was last sent to be held or signed up.
 * @property {boolean} [unconfirmed] A sign-up was sent, and may or may not have gone through.
 * @property {{ name: string, endsAt: number }} [hold] The latest hold, which may have ended.
 */

const KEY = 'namecheck-visit';

/** @returns {Visit} */
export function recall() {
  return load() ?? save({ holder: newHolder(), accounts: [] });
}

/** @param {Partial<Visit>} changes */
export function remember(changes) {
  save({ ...recall(), ...changes });
}

/**
 * Notes a confirmed sign-up. A holder has at most one account, so the tab needs a new holder to sign up again.
 * @param {string} name
 */
export function rememberAccount(name) {
  save({ holder: newHolder(), accounts: [...recall().accounts, name] });
}

function newHolder() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** @returns {Visit | null} */
function load() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? 'null') ?? history.state;
  } catch {
    return history.state;
  }
}

/** @param {Visit} visit */
function save(visit) {
  try {
    sessionStorage.setItem(KEY, JSON.stringify(visit));
  } catch {
    // A browser that blocks cookies blocks storage too. The history's entry at least outlasts a reload.
    history.replaceState(visit, '');
  }
  return visit;
}
