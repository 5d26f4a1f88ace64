// Verdicts as callers get them.

/** @import { Verdict } from './index.js' */

/** What username_explain tells only moderators. Applications often connect as one, and pass verdicts on to a browser. */
const FOR_MODERATORS = ['entry', 'kind', 'similar_to'];

/**
 * Reads an object of username_explain's.
 * @param {string} json
 * @param {Verdict['decidedBy']} [decidedBy] In place of the object's own.
 * @returns {Verdict}
 */
export function parseVerdict(json, decidedBy) {
  const { available, reason, message, decided_by: layer, ...details } = JSON.parse(json);
  for (const field of FOR_MODERATORS) if (field in details) delete details[field];
  return { available, reason, message, decidedBy: decidedBy ?? layer, details };
}
