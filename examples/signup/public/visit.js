// What this tab remembers. It is in the history's entry, which outlasts a reload and needs no cookies.

/** @typedef {'unconfirmed' | 'created'} SignUp */

const randomBytes = crypto.getRandomValues(new Uint8Array(16));

/** @type {{ holder: string, signUps: Map<string, SignUp | undefined> }} */
const visit = history.state ?? {
  holder: Array.from(randomBytes, (byte) => byte.toString(16).padStart(2, '0')).join(''),
  signUps: new Map(),
};
history.replaceState(visit, '');

/** The secret by which the server knows this visitor's hold, and a sign-up that is sent twice. */
export const { holder } = visit;

/**
 * Notes how far the sign-up of a name has got, so that the page never calls the person's own name taken.
 * @param {string} name
 * @param {SignUp} [progress] Left out if the name was refused.
 */
export function rememberSignUp(name, progress) {
  visit.signUps.set(name.toLowerCase(), progress);
  history.replaceState(visit, '');
}

/** @param {string} name */
export function signUpOf(name) {
  return visit.signUps.get(name.toLowerCase());
}
