// The sign-up form: what its buttons do, and what a reply means for this visitor.

import { element } from './dom.js';
import { showFeedback, showHint } from './feedback.js';
import { language, translatePage } from './language.js';
import { count, showCost } from './layers.js';
import { attach, stateOfRequest } from './namecheck.js';
import { recall, remember, rememberAccount } from './visit.js';

/** @import { Feedback } from './feedback.js' */
/** @import { State } from './namecheck.js' */

const POST_TIMEOUT_MS = 10_000;

const form = element('signup');
const input = /** @type {HTMLInputElement} */ (element('name'));
let hasRules = false;

translatePage();
input.value = recall().lastName ?? '';
input.focus();
const field = attach(input, { onChange: showCheck, send: sendCheck });
loadRules();

input.addEventListener('input', () => count('keystrokes'));
form.addEventListener('submit', (event) => {
  event.preventDefault();
  perform(event.submitter?.id === 'hold' ? hold : signUp);
});
// A key that is held down repeats. Enter would go on from a suggestion to the field, and sign up from there.
form.addEventListener('keydown', (event) => event.key === 'Enter' && event.repeat && event.preventDefault());
// A phone's keyboard may scroll a button under the second tap of a double tap on a suggestion.
form.addEventListener('click', (event) => event.detail > 1 && event.preventDefault());

/** Fetches the rules, for the hint above the field. */
async function loadRules() {
  const rules = await fetch('/api/rules')
    .then((response) => (response.ok ? response.json() : undefined))
    .catch(() => undefined);
  hasRules = rules !== undefined;
  if (rules?.version === 1) showHint(rules);
}

function headers() {
  return { 'Namecheck-Holder': recall().holder, 'Accept-Language': language };
}

/** @type {(url: URL, init: RequestInit) => Promise<Response>} */
function sendCheck(url, init) {
  count('requests');
  if (recall().unconfirmed) url.searchParams.set('confirm', '');
  return fetch(url, { ...init, headers: headers() });
}

/**
 * Shows a step of a check, unless a hold or a sign-up is under way.
 * @param {State} state
 */
function showCheck(state) {
  if (input.readOnly) return;
  noteClaim(state);
  show(state);
}

/**
 * Holds the name, or signs up with it. A check is only advice, so no verdict stops either.
 * @param {(name: string) => Promise<Feedback>} action
 */
async function perform(action) {
  if (input.readOnly || form.dataset.status === 'created') return;
  const name = field.currentName();
  input.readOnly = true;
  field.cancel();
  remember({ lastName: name });

  const outcome = await action(name);
  field.cancel();
  input.readOnly = false;
  if (outcome.status === 'kept' || outcome.status === 'created') input.value = outcome.name;
  if (outcome.status === 'taken' || outcome.status === 'invalid') input.focus();
  show(outcome);
}

/** @type {(name: string) => Promise<Feedback>} */
async function hold(name) {
  show({ status: 'holding', name });
  const state = await post('/api/hold', name, 'held');
  if (state.status !== 'unknown') return state;
  if (state.httpStatus === 501) return { status: 'failed', name, failure: 'noHolds' };
  return { ...state, status: 'failed', failure: state.inDoubt ? 'holdInDoubt' : 'holdFailed' };
}

/** @type {(name: string) => Promise<Feedback>} */
async function signUp(name) {
  show({ status: 'submitting', name });
  // The attempt is noted first, since the person may leave the page before the reply comes.
  const { unconfirmed } = recall();
  remember({ unconfirmed: true });
  const state = await post('/api/signup', name, 'insert');
  // Before it refuses a name, the server looks for the visitor's account. So a verdict settles earlier attempts too.
  if (!state.inDoubt) remember({ unconfirmed: unconfirmed && state.answer?.name === undefined });
  return state.status === 'unknown' ? { ...state, status: 'failed', failure: 'signUpFailed' } : state;
}

/**
 * @param {string} path
 * @param {string} name
 * @param {string} layer The layer to mark as the one that decided.
 * @returns {Promise<State>}
 */
async function post(path, name, layer) {
  const request = fetch(path, {
    method: 'POST',
    headers: { ...headers(), 'Content-Type': 'application/json' },
    body: JSON.stringify({ name }),
    signal: AbortSignal.timeout(POST_TIMEOUT_MS),
  });
  const state = await stateOfRequest(name, request);
  noteClaim(state);
  return { ...state, answer: state.answer && { ...state.answer, decided_by: layer } };
}

/**
 * Remembers a hold or an account that the server has reported.
 * @param {State} state
 */
function noteClaim({ name, answer }) {
  if (answer?.signed_up) rememberAccount(name);
  if (answer?.held_seconds) remember({ hold: { name, endsAt: Date.now() + answer.held_seconds * 1000 } });
}

/**
 * Adds what only this tab knows: its own accounts, a sign-up that is unconfirmed, and a hold that has ended.
 * @param {Feedback} state
 * @returns {Feedback}
 */
function forThisVisitor(state) {
  const { status, name, answer, retryAfter } = state;
  const { accounts, unconfirmed, hold } = recall();
  if (accounts.includes(name) && (answer?.reason === 'taken' || status === 'unknown')) return { ...state, status: 'created' };
  if (unconfirmed && (status === 'unknown' || status === 'failed') && !retryAfter) return { ...state, status: 'unconfirmed' };
  if (hold?.name !== name) return state;

  const hasExpired = hold.endsAt <= Date.now();
  if (status === 'available' && hasExpired) return { ...state, status: 'expired', holdEnded: true };
  return { ...state, holdEnded: status === 'taken' || (status === 'unknown' && hasExpired) };
}

/** @param {Feedback} state */
function show(state) {
  showFeedback(forThisVisitor(state), { onChoice: choose, onTimeUp: () => field.checkNow() });
  showCost(state);
  // An answer shows that the database is there, if it was not when the page was loaded.
  if (state.answer && !hasRules) loadRules();
}

/**
 * Puts a suggestion in the field.
 * @param {string} name
 */
function choose(name) {
  input.value = name;
  input.focus();
  field.checkNow();
}
