export { verdictFromError } from './errors.js';
export { Namecheck } from './namecheck.js';
