// What the kernel has answered, and what to ask it next.
//
// Views never wait. They `get` what they need each time they update, and update again when it has come.
// One request is under way at a time, so what a quick user has stepped past is never computed.

/** @typedef {[topic: string, ...details: unknown[]]} KernelRequest the topics are those of the `answer_` methods in Python */

const MOST_KEPT = 6000;
const LARGE_TOPICS = ["listing", "timeline"];
const MOST_LARGE = 24; // answers of each

export class Answers {
  /**
   * @param {((request: KernelRequest) => void) | undefined} send absent on a page without a kernel
   * @param {[KernelRequest, any][]} known
   */
  constructor(send, known) {
    this.send = send;
    this.known = new Map(known.map(([request, answer]) => [JSON.stringify(request), answer]));
    /** @type {KernelRequest[]} */ this.needed = [];
    /** @type {KernelRequest[]} */ this.wished = [];
    this.underWay = "";
    /** @type {string[] | undefined} if set, wishes for other topics are ignored */ this.wishable = undefined;
    this.onAnswer = () => {};
    /** What stands for an answer that cannot be asked for. */
    this.missing = LEFT_OUT;
    /** Why an input that needs the kernel is disabled, when it is. */
    this.whyNot = "This page has no kernel. Open the program in a notebook to change this.";
  }

  /** From now on there is only what has been answered. */
  loseKernel() {
    this.send = undefined;
    this.missing = KERNEL_GONE;
    this.whyNot = "The kernel has stopped. Run the cells again to change this.";
    this.onAnswer();
  }

  /** The answer if it is here. Asks for nothing. */
  peek(/** @type {KernelRequest} */ ...request) {
    return this.known.get(JSON.stringify(request)) ?? (this.send ? undefined : this.missing);
  }

  /** The answer, or undefined until it has come. One that failed has only `error`. */
  get(/** @type {KernelRequest} */ ...request) {
    return this.peek(...request) ?? void this.needed.push(request);
  }

  /** The same, but asked only when nothing is needed. */
  wish(/** @type {KernelRequest} */ ...request) {
    return this.peek(...request) ?? void (this.wishable?.includes(request[0]) !== false && this.wished.push(request));
  }

  /** Ask for the most urgent of what `update` wants. Says how busy that leaves us. */
  during(/** @type {() => void} */ update, /** @type {boolean} */ paused) {
    [this.needed, this.wished] = [[], []];
    update();
    const next = this.needed[0] ?? (paused ? undefined : this.wished[0]);
    if (next && !this.underWay) {
      this.underWay = JSON.stringify(next);
      this.send?.(next);
    }
    return this.needed.length ? "drawing" : next ? "working" : "idle";
  }

  receive(/** @type {KernelRequest} */ request, /** @type {any} */ answer) {
    const key = JSON.stringify(request);
    if (key !== this.underWay) return; // another view of the same widget asked
    this.underWay = "";
    this.known.set(key, answer);
    for (const topic of LARGE_TOPICS) {
      const large = [...this.known.keys()].filter((each) => each.startsWith(`["${topic}"`));
      if (large.length > MOST_LARGE) this.known.delete(large[0]);
    }
    if (this.known.size > MOST_KEPT) this.known.delete([...this.known.keys()].find((each) => each.startsWith("[\"graphs\"")) ?? "");
    this.onAnswer();
  }
}

export const LEFT_OUT = { error: "This page does not hold that. Open the program in a notebook to see it.", leftOut: true };
const KERNEL_GONE = { error: "The kernel has stopped. Run the cells again to see this.", leftOut: true };
