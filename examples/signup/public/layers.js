// The panel beside the form, which shows what each check cost. A real form has no need of it.

import { element } from './dom.js';
import { digits, say } from './language.js';

/** @import { State } from './namecheck.js' */

const totals = { keystrokes: 0, requests: 0, lookups: 0 };
showTotals();

/**
 * Marks the layer that decided.
 * @param {Pick<State, 'answer' | 'ms'>} state
 */
export function showCost({ answer, ms = 0 }) {
  const decider = answer?.name === undefined ? '' : (answer.decided_by ?? '');
  for (const layer of element('layers').children) {
    const decided = layer.getAttribute('data-layers')?.split(' ').includes(decider);
    layer.setAttribute('aria-current', String(decided));
    layer.querySelector('.time')?.replaceChildren(...(decided ? say('roundTrip', { ms: Math.ceil(ms) }) : []));
  }
  // The lookups that suggestions need are not counted.
  if (decider === 'index') count('lookups');
}

/**
 * Adds one to a total.
 * @param {keyof typeof totals} id
 */
export function count(id) {
  totals[id]++;
  showTotals();
}

function showTotals() {
  for (const [id, total] of Object.entries(totals)) element(id).textContent = digits(total);
}
