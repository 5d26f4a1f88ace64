// The sign-up page. Names reach the document only through textContent, so markup in one stays text.

import { RULES_VERSION, attach, stateOf, stateOfResponse } from './namecheck.js';
import { count, showCost } from './layers.js';
import { holder, rememberSignUp, signUpOf } from './visit.js';

/** @import { Rules, State } from './namecheck.js' */
/** @typedef {State['status'] | 'holding' | 'kept' | 'submitting' | 'created' | 'unconfirmed' | 'failed'} Status */
/** @typedef {Omit<State, 'status'> & { status: Status, failure?: string }} PageState */
/** @typedef {{ path: string, pending: Status, done: Status, layer: string, aim: string }} Action */

/** @type {Action} */
const HOLD = { path: '/api/hold', pending: 'holding', done: 'kept', layer: 'held', aim: 'hold that name' };
/** @type {Action} */
const SIGN_UP = { path: '/api/signup', pending: 'submitting', done: 'created', layer: 'insert', aim: 'sign you up' };

/** @type {Partial<Record<Status, string>>} */
const PROGRESS = { waiting: 'Checking…', checking: 'Checking…', holding: 'Holding…', submitting: 'Signing up…' };

/** @type {Record<string, string>} What to do next, where the database's message does not say. */
const ADVICE = { reserved: 'Choose a different one.', blocked: 'Choose one without it.' };

const element = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const form = element('signup');
const input = /** @type {HTMLInputElement} */ (element('name'));
const headers = { 'Namecheck-Holder': holder };
let hasRules = false;

const field = attach(input, { onChange: showCheck, send: sendCheck });
loadRules();
input.addEventListener('input', () => count('keystrokes'));
form.addEventListener('submit', (event) => {
  event.preventDefault();
  perform(event.submitter?.id === 'hold' ? HOLD : SIGN_UP);
});
// A phone's keyboard may scroll a button under the second tap of a double tap on a suggestion.
form.addEventListener('click', (event) => event.detail > 1 && event.preventDefault());
for (const button of form.querySelectorAll('button')) button.disabled = false;

/** Fetches the rules, and shows them as a hint. Until they come, the server judges every name. */
async function loadRules() {
  /** @type {Rules | null | undefined} */
  const rules = await fetch('/api/rules')
    .then((response) => (response.ok ? response.json() : undefined))
    .catch(() => undefined);
  if (rules === undefined) return;
  hasRules = true;
  field.setRules(rules);
  if (rules?.version !== RULES_VERSION) return;
  const names = new Intl.DisplayNames('en', { type: 'language' });
  const letters = (rules.languages ?? []).map((code) => (code === 'any' ? 'any letters' : `${names.of(code)} letters`));
  const alphabet = [rules.alphabet.replace(/(.-.)(?=.)/gu, '$1, '), ...letters].join(', ');
  const separators = rules.separators && ` and ${[...rules.separators].join(' ')}`;
  element('hint').textContent = `${rules.min_length} to ${rules.max_length} characters: ${alphabet}${separators}`;
}

/** @type {(url: URL, init: RequestInit) => Promise<Response>} */
function sendCheck(url, init) {
  count('requests');
  return fetch(url, { ...init, headers });
}

/**
 * Shows a step of a check, unless a hold or a sign-up is under way.
 * @param {State} state
 */
function showCheck(state) {
  if (input.readOnly) return;
  const own = state.answer?.reason === 'taken' && signUpOf(state.name);
  show(own ? { ...state, status: own } : state);
}

/**
 * Holds the name, or signs up with it. A check is only advice, so no verdict stops either.
 * @param {Action} action
 */
async function perform(action) {
  if (input.readOnly || form.dataset.status === 'created') return;
  const name = field.currentName();
  input.readOnly = true;
  field.cancel();
  show({ status: action.pending, name });

  const state = await (action === SIGN_UP ? signUp(name) : post(action, name));
  field.cancel();
  const failure = `Could not ${action.aim}.\nTry again in a moment.`;
  show(state.status === 'unknown' ? { ...state, status: 'failed', failure } : state);
  input.readOnly = false;
  input.focus();
}

/**
 * Signs up, and notes the attempt first, since the person may reload the page before the reply comes.
 * @param {string} name
 */
async function signUp(name) {
  const before = signUpOf(name);
  rememberSignUp(name, 'unconfirmed');
  const state = await post(SIGN_UP, name);
  if (state.retryAfter) rememberSignUp(name, before);
  if (state.answer) rememberSignUp(name, state.status === 'created' ? 'created' : undefined);
  return state;
}

/**
 * @param {Action} action
 * @param {string} name
 * @returns {Promise<PageState>}
 */
async function post({ path, done, layer }, name) {
  const start = performance.now();
  try {
    const response = await fetch(path, {
      method: 'POST',
      headers: { ...headers, 'Content-Type': 'application/json' },
      body: JSON.stringify({ name }),
      signal: AbortSignal.timeout(10_000),
    });
    if (response.status === 501) return { status: 'failed', name, failure: 'This server cannot hold names.' };
    if (response.status === 201) {
      const answer = { ...(await response.json()), decided_by: layer };
      return { ...stateOf(answer.name, answer, start), status: done };
    }
    const state = await stateOfResponse(name, response, start);
    return { ...state, answer: state.answer && { ...state.answer, decided_by: layer } };
  } catch {
    return { status: 'unknown', name };
  }
}

/** @param {PageState} state */
function show(state) {
  const { status, answer } = state;
  const refused = status === 'taken' || status === 'invalid';
  const offers = refused ? offerButtons(state) : [];
  keepFeedbackHeight();
  form.dataset.status = status;
  input.setAttribute('aria-invalid', String(refused));
  element('submit').textContent = status === 'created' ? 'Signed up' : 'Sign up';
  element('progress').textContent = PROGRESS[status] ?? '';
  element('suggestions').replaceChildren(...offers);
  announce('verdict', verdictLines(state).filter(Boolean).join('\n'));
  announce('offer', offers.length > 0 ? 'Suggestions follow the field.' : '');
  showCost(state);
  // An answer shows that the database is there, if it was not when the page was loaded.
  if (answer && !hasRules) loadRules();
}

/** Stops the space under the field from shrinking, which would pull "Sign up" to where a suggestion was. */
function keepFeedbackHeight() {
  const feedback = element('feedback');
  feedback.style.minHeight = `${feedback.getBoundingClientRect().height}px`;
}

/**
 * What happened, and what to do next.
 * @param {PageState} state
 * @returns {(string | undefined)[]}
 */
function verdictLines({ status, name, answer, retryAfter, failure }) {
  const wait = `${retryAfter} ${retryAfter === 1 ? 'second' : 'seconds'}`;
  switch (status) {
    case 'available':
      return [answer?.message, name === input.value ? '' : `It will be saved as ${name}.`];
    case 'kept':
      return [`${name} is held for you for 10 minutes.`, 'Try it in a new tab, then sign up here.'];
    case 'created':
      return [`Welcome, ${name}!`, 'The name is yours.'];
    case 'unconfirmed':
      return ['Your sign-up may have gone through.', 'Press Sign up to make sure.'];
    case 'unknown':
      if (retryAfter) return ['Too many requests.', `Checking again in ${wait}. You can still sign up.`];
      return ['Could not check that name.', 'You can still sign up.'];
    case 'failed':
      return retryAfter ? ['Too many requests.', `Try again in ${wait}.`] : [failure];
    default:
      return [answer?.message, ADVICE[answer?.reason ?? '']];
  }
}

/**
 * Screen readers repeat a live region whenever it is written, so write only what is new.
 * @param {string} id
 * @param {string} text
 */
function announce(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** @param {PageState} state */
function offerButtons({ answer }) {
  if (answer?.retyped !== undefined) return [offerButton(answer.retyped, 'Remove it for me')];
  return (answer?.suggestions ?? []).map((name) => offerButton(name, name));
}

/**
 * A button that puts a name in the field.
 * @param {string} name
 * @param {string} label
 */
function offerButton(name, label) {
  const button = document.createElement('button');
  button.type = 'button';
  button.textContent = label;
  button.addEventListener('click', () => {
    input.value = name;
    input.focus();
    field.checkNow();
  });
  return button;
}
