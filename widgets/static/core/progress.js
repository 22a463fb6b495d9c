// What holds at the current decision. widgets/session/progress.py gives each thing its span of decisions.

/** @import { Bench } from "./bench.js" */
/** @typedef {[since: number, until: number | null]} Span */

/** When the whole pass is shown, every decision has been made. */
export function holds(/** @type {Span} */ [since, until], /** @type {Bench} */ bench) {
  const now = bench.decisionNumber ?? Infinity;
  return since <= now && (until === null || now < until);
}
