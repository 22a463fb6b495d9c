// What the kernel has answered, and what to ask it next.
//
// Views never wait. They `get` what they need each time they update, and update again when it has come.
// One question is under way at a time, so what a quick user has stepped past is never computed.

/** @typedef {[topic: string, ...details: unknown[]]} Question the topics are those of questions.py */

const MOST_KEPT = 6000;
const MOST_LISTINGS = 24;

export class Answers {
  /**
   * @param {((question: Question) => void) | undefined} send absent on a page without a kernel
   * @param {[Question, any][]} known
   */
  constructor(send, known) {
    this.send = send;
    this.known = new Map(known.map(([question, answer]) => [JSON.stringify(question), answer]));
    /** @type {Question[]} */ this.needed = [];
    /** @type {Question[]} */ this.wished = [];
    this.underWay = "";
    this.onAnswer = () => {};
  }

  /** The answer if it is here. Asks for nothing. */
  peek(/** @type {Question} */ ...question) {
    return this.known.get(JSON.stringify(question)) ?? (this.send ? undefined : LEFT_OUT);
  }

  /** The answer, or undefined until it has come. One that failed has only `error`. */
  get(/** @type {Question} */ ...question) {
    return this.peek(...question) ?? void this.needed.push(question);
  }

  /** The same, but asked only when nothing is needed. */
  wish(/** @type {Question} */ ...question) {
    return this.peek(...question) ?? void this.wished.push(question);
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

  receive(/** @type {Question} */ question, /** @type {any} */ answer) {
    const key = JSON.stringify(question);
    if (key !== this.underWay) return; // another view of the same widget asked
    this.underWay = "";
    this.known.set(key, answer);
    const listings = [...this.known.keys()].filter((each) => each.startsWith('["listing"'));
    if (listings.length > MOST_LISTINGS) this.known.delete(listings[0]);
    if (this.known.size > MOST_KEPT) this.known.delete([...this.known.keys()].find((each) => each.startsWith('["picture"')) ?? "");
    this.onAnswer();
  }
}

const LEFT_OUT = { error: "This page does not hold that. Open the program in a notebook to see it.", leftOut: true };
