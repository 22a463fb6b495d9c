// What would lower the peak of the last stage, and the copies that bufferization added.

import { button, changeDetector, copyButton, fill, h, number, problem } from "../core/dom.js";
import { sizeInWords } from "../timeline/data.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Part } from "../core/types.js" */
/** @import { Copy } from "./source_lines.js" */

/** @type {(figure: string, ...words: Child[]) => HTMLElement} */
const entry = (figure, ...words) => h("div.entry", {}, h("b", {}, figure), h("div", {}, ...words));

/** @type {(bench: Bench) => Part} */
export default function advicePane(bench) {
  let isAsked = false;
  const [headline, trials, copies] = [h("div.headline"), h("div"), h("div")];
  const changed = { headline: changeDetector(), trials: changeDetector(), copies: changeDetector() };

  function start() {
    isAsked = true;
    bench.redraw();
  }

  function drawHeadline(/** @type {any} */ report, /** @type {any} */ summary) {
    const last = bench.outline.stages.length - 1;
    const isAtEnd = bench.twin === bench.outline.stages[last].twin && bench.decisionNumber === undefined;
    const isOther = bench.decisionNumber !== undefined || (summary?.peak && summary.peak !== report.peak);
    const notes = [
      report.caveat && `It is ${report.caveat}.`,
      report.unneeded > 0 && `Of that, ${sizeInWords(report.unneeded)} is held but no longer needed.`,
      last > 0 && isOther && `The count above is for ${isAtEnd ? `${summary.peak_of ? `@${summary.peak_of} and ` : ""}any input` : "the step on show"}.`,
    ];
    const whose = `${report.fromRun ? "a run of " : ""}@${report.function}`;
    fill(headline, h("b", {}, `${last ? "After the last pass" : "As it is"}, ${whose} peaks at ${report.peak}. `), h("span.dim", {}, notes.filter(Boolean).join(" ")));
  }

  /** @type {(advice: any, isUnderWay: boolean) => Child[]} */
  function adviceEntries(advice, isUnderWay) {
    if (advice?.error) return [h("p.dim", {}, advice.error)];
    if (!advice && isUnderWay) return [h("p.dim", { role: "status" }, "Trying each change…")];
    if (!advice) return [h("p.dim", {}, button("Try the changes", "Apply each change and measure the peak", start), " This runs the passes again for each, so it takes a while.")];
    /** @type {[saving: string, words: string, flags: string][]} */
    const helpful = advice.helpful;
    const command = (/** @type {string} */ flags) => `memlab opt FILE ${flags}`;
    return [
      ...helpful.map(([saving, words, flags]) => entry(saving, words.split("\n")[0], " ", flags && copyButton("Copy the command", () => command(flags)))),
      !helpful.length && h("p.dim", {}, "None of the changes that were tried shows a saving."),
      advice.others.length > 0 &&
      h("details.dim", helpful.length ? {} : { open: "" }, h("summary", {}, `Tried, and no help: ${advice.others.length}`),
        advice.others.map((/** @type {string} */ words) => h("p", {}, words))),
    ];
  }

  /** @type {(copy: Copy) => HTMLElement} */
  const copyEntry = ({ bytes, line, source, rule, reason, step }) =>
    entry(sizeInWords(bytes), h("span.rule-name", {}, rule), ` ${source || `line ${line}`} `,
      button("Show why", "Go to the decision that made this copy", () => bench.set({ step })), h("div.dim", {}, reason));

  function update() {
    const report = bench.answers.get("copies");
    if (!report) return;
    if (report.error) return void (changed.copies(report) && fill(headline, problem(report.error)));
    if (report.obstacle) return void (changed.copies(report) && fill(headline, h("p.empty", {}, report.obstacle)));
    const isWanted = isAsked || report.isQuick;
    const advice = isAsked ? bench.answers.get("advice") : isWanted ? bench.answers.wish("advice") : bench.answers.peek("advice");
    const summary = bench.answers.peek("summary", "main", bench.stage);
    if (changed.headline(report, summary, bench.traits.step)) drawHeadline(report, summary);
    if (changed.trials(advice, isWanted)) fill(trials, h("h4", {}, "Advice ", h("span.dim", {}, "each measured by applying it alone")), adviceEntries(advice, isWanted));
    if (!changed.copies(report) || !report.copyCount) return;
    const more = report.copyCount - report.copies.length;
    fill(copies, h("h4", {}, "Copies ", h("span.dim", {}, "that bufferization added")), report.copies.map(copyEntry), more > 0 && h("p.dim", {}, `and ${number(more)} more`));
  }

  return { element: h("section.pane.advice", {}, h("div.scroller", {}, headline, trials, copies)), update };
}
