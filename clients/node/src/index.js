export { verdictFromError } from './errors.js';
export { Namecheck } from './namecheck.js';
export { Policy } from './policy.js';
