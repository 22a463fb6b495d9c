// The peak in words: whose it is, how far it can be trusted, and why the counts above may have another.

import { button, counted, h } from "../core/dom.js";
import { valueChip } from "../core/selection.js";
import { sizeInWords } from "./data.js";

/** @import { Snapshot } from "./data.js" */

const MOST_NAMED = 3;

/** @type {(snapshot: Snapshot) => {size: string, caveat: string}} */
export function peakInWords({ answer, bench, peak }) {
  const last = bench.outline.stages[bench.stage].decisions - 1;
  if ((bench.decisionNumber ?? last) === last) return answer.peak;
  if (bench.traits.inputs) return { ...answer.peak, caveat: answer.peak.caveat || "it runs the result of the whole pass" };
  return { size: answer.midway.sign + sizeInWords(peak), caveat: answer.midway.caveat };
}

/** Whose peak this is and whose that of the counts is, where they are not the same. @type {(snapshot: Snapshot, summary: any) => [string, string]} */
function whose({ answer, bench }, summary) {
  const other = summary?.peak_of && summary.peak_of !== answer.function && `@${summary.peak_of}`;
  if (bench.traits.inputs) return [" of this run", summary ? `the count above is for ${other || "any input"}` : ""];
  const isSame = bench.decisionNumber === undefined && summary?.peak === answer.peak.size;
  return other && !isSame ? [` of @${answer.function}`, `the count above is for ${other}`] : ["", ""];
}

/** `summary` is that of the counts, if they are on the screen. @type {(snapshot: Snapshot, summary: any, listAll: () => void) => (HTMLElement | string | false)[]} */
export function peakLine(snapshot, summary, listAll) {
  const { size, caveat } = peakInWords(snapshot);
  const [owner, aboutTheCounts] = whose(snapshot, summary);
  const alive = snapshot.lanes.filter((bar) => snapshot.isAtPeak(bar)).sort((a, b) => (b.size ?? 0) - (a.size ?? 0));
  const chips = () => alive.flatMap((bar) => [h("span.together", {}, valueChip(bar.id, bar.name), h("span.dim", {}, ` ${sizeInWords(bar.size)}`)), " "]);
  const makeUp = alive.length > MOST_NAMED ? button(counted(alive.length, "lane"), "Show only these, largest first", listAll) : chips();
  const notes = [caveat, aboutTheCounts].filter(Boolean).map((note) => `${note[0].toUpperCase()}${note.slice(1)}.`).join(" ");
  return [
    h("div", {}, h("b", {}, `Peak${owner} ${size}`), alive.length > 0 && ` at ${snapshot.place(snapshot.peakTime)}: `, makeUp),
    notes && h("div.dim.caveat", {}, notes),
    snapshot.answer.outcome && h("div.warning", {}, snapshot.answer.outcome),
  ];
}
