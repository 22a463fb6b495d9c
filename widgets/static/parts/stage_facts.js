// A stage's verdict and counts, as the stepper, the table of passes and the comparison show them.

import { h, number } from "../core/dom.js";

/**
 * @typedef {{title: string, warning: string, notes: [id: number, text: string][], count: number}} Section `warning` is a glyph, or ""
 *
 * @typedef {object} Verdict
 * @property {string} verdict one of GLYPHS
 * @property {string} label
 * @property {string} about
 * @property {Section[]} sections
 * @property {string[]} faults the titles of the first of `faultCount`
 * @property {number} [faultCount]
 * @property {Record<number, [status: string, text: string]>} [bounds] the result of each access, by its id
 * @property {boolean} [isFromBlame] whether it says something else than the faults do
 * @property {"culprit" | "suspect"} [guilt]
 * @property {number[]} [edits] the ops by which the culprit broke the program
 * @property {string} [error]
 */

/** @type {Record<string, string>} */
const GLYPHS = { safe: "✓", fault: "✕", undecided: "?", pending: "◌", empty: "–" };

/** Each count's key, its name and what it means. */
export const COUNTS = [
  ["allocations", "allocations", "Ops that allocate, leaving out the stack"],
  ["frees", "frees", "Buffers that ops may free"],
  ["clones", "clones", "Copies made to get a buffer that may be returned"],
  ["alias_checks", "run-time checks", "Pointer comparisons that are or will be made at run time"],
  ["peak_bytes", "peak", "The most bytes that a function and its callees hold at once, whatever the inputs"],
];

/** @type {(summary: any, key: string) => string} */
export const countText = (summary, key) => (key === "peak_bytes" ? summary.peak : number(summary.counts[key]));

/** Whether a figure says only on which side the truth lies, so that it cannot be compared with another. */
export const isOneSided = (/** @type {string} */ figure) => "≥≳≤".includes(figure[0]);

export function verdictBadge(/** @type {any} */ answer) {
  if (!answer) return h("span.verdict.dim", { title: "Not checked yet" }, "…");
  if (answer.leftOut) return h("span.verdict.dim", { title: answer.error }, "not checked");
  if (answer.error) return h("span.verdict.undecided", { title: answer.error }, "⊘ unreadable");
  const warnings = warningsOf(answer);
  const title = [answer.about, ...warnings.flatMap(({ notes }) => notes.slice(0, 3).map(([, text]) => text))].join("\n");
  const counts = warnings.map(({ warning, count }) => h("span.undecided", {}, ` ${warning === GLYPHS[answer.verdict] ? `(${number(count)})` : `${warning} ${number(count)}`}`));
  return h(`span.verdict.${answer.verdict === "empty" ? "dim" : answer.verdict}`, { title }, `${GLYPHS[answer.verdict]} ${answer.label}`, counts);
}

/** The open questions and the hazards of lowering. */
export const warningsOf = (/** @type {Verdict | undefined} */ verdict) => verdict?.sections?.filter((section) => section.warning) ?? [];

export function changeCounts(/** @type {any} */ summary) {
  if (summary?.idle) return h("span.dim", {}, "idle");
  const { added = 0, removed = 0, changed = 0, moved = 0 } = summary?.changes ?? {};
  const title = summary?.changes && `Ops: ${added} added, ${removed} removed, ${changed} changed, ${moved} moved`;
  const parts = [added && `+${number(added)}`, removed && `−${number(removed)}`];
  const other = [changed && `~${number(changed)}`, moved && `↕${number(moved)}`];
  return h("span.dim", { title }, (added || removed ? parts : other).filter(Boolean).join(" "));
}

/** A summary of the state at one decision. `series` has each of its figures for every decision. */
export function countsAt(/** @type {any} */ series, /** @type {number} */ decision) {
  return series?.counts && { ...series, counts: Object.fromEntries(COUNTS.map(([key]) => [key, series.counts[key][decision]])), peak: series.peak[decision] };
}

/** A count that the pass changed has an arrow. */
export function countsLine(/** @type {any} */ summary, /** @type {any} */ before) {
  if (!summary?.counts) return [];
  return COUNTS.map(([key, name, meaning]) => {
    const isComparable = before?.counts && ![summary, before].some((each) => isOneSided(countText(each, key)));
    const trend = isComparable ? Math.sign(summary.counts[key] - before.counts[key]) : 0;
    const isPeak = key === "peak_bytes";
    const title = meaning + (isPeak && summary.peak_caveat ? `; ${summary.peak_caveat}` : "") + (trend ? `; ${countText(before, key)} before this pass` : "");
    const noun = summary.counts[key] === 1 ? name.replace(/s$/, "") : name;
    return h("span", { title }, h("b", {}, ["↓", "", "↑"][trend + 1], countText(summary, key)), ` ${noun}`,
      isPeak && summary.peak_of && h("span.peak-of", {}, ` of @${summary.peak_of}`));
  });
}
