/**
 * A moment, by two clocks. The monotonic one cannot be set back, but it stops while the machine is suspended, and the
 * wall clock does not. So a moment's age is the greater of their two answers.
 */
export class Moment {
  #monotonic = performance.now();
  #wall = Date.now();

  get ageMs() {
    return Math.max(performance.now() - this.#monotonic, Date.now() - this.#wall);
  }
}
