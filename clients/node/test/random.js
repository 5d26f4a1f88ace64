/** Choices from a seed, by the Park-Miller generator. */
export class Random {
  constructor(seed) {
    this.state = seed;
  }

  below(limit) {
    this.state = (this.state * 48271) % 2147483647;
    return this.state % limit;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }
}
