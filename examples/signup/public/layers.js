// The panel beside the form, which shows what each check cost. A real form has no need of it.

/** @import { State } from './namecheck.js' */

/**
 * Marks the layer that decided.
 * @param {Pick<State, 'answer' | 'ms'>} state
 */
export function showCost({ answer, ms = 0 }) {
  const decider = answer?.cached ? 'cache' : answer?.decided_by;
  const time = duration(ms) + (decider === 'browser' ? '' : ' round trip');
  for (const layer of document.querySelectorAll('#layers li')) {
    const decided = layer.getAttribute('data-layers')?.split(' ').includes(decider ?? '');
    layer.setAttribute('aria-current', String(decided));
    layer.querySelector('.time')?.replaceChildren(decided ? time : '');
  }
  if (decider === 'index') count('lookups');
}

/** @param {number} ms */
function duration(ms) {
  return ms < 1 ? '< 1 ms' : `${Math.round(ms)} ms`;
}

/**
 * Adds one to a total.
 * @param {'keystrokes' | 'requests' | 'lookups'} id
 */
export function count(id) {
  const total = document.getElementById(id);
  total?.replaceChildren(String(Number(total.textContent) + 1));
}
