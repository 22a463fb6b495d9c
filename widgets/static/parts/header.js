// The top line: the program, its function, the progress of the checks, and help.

import { button, changeDetector, fill, h, number, select } from "../core/dom.js";
import { tabs } from "./pane_grid.js";
import { verdictBadge } from "./stage_facts.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Keys, Part } from "../core/types.js" */

const KEYS = [
  ["← →", "previous and next pass"],
  ["Shift ← →", "previous and next decision"],
  ["Home End", "first and last stage"],
  ["/", "search the IR; Enter finds the next match"],
  ["↑ ↓", "in the IR, select an op"],
  ["Enter", "in the IR, select the op's next value"],
  ["Space", "in the IR, hold this value and compare the next with it"],
  ["f", "in the IR, fold or unfold the op"],
  ["w s, a d", "in the timeline, zoom in and out, move left and right"],
  ["Esc", "close this, or clear the selection"],
];

/** @type {(bench: Bench, root: HTMLElement) => Part} */
export function header(bench, root) {
  const menu = select("Function", (name) => bench.set({ function: name }));
  const progress = button("", "", () => bench.setLocal({ paused: !bench.local.paused }));
  let firstBad = -1;
  const alarm = button("First fault", "Go to the first stage with a fault", () => {
    bench.goToStage(firstBad);
    if (bench.outline.tabs) bench.openPane("faults");
  });
  alarm.classList.add("ml-alarm");
  const help = h("dl.help", { hidden: "" }, KEYS.flatMap(([keys, meaning]) => [h("dt.mono", {}, keys), h("dd", {}, meaning)]));
  const viewTabs = bench.outline.tabs ? tabs(bench) : undefined;
  const verdict = h("span");
  const [hasChanged, hasNewVerdict] = [changeDetector(), changeDetector()];

  function update() {
    viewTabs?.update();
    /** @type {{functions?: string[], busiest: string}} */
    const { functions, busiest } = bench.listing ?? {};
    if (functions && hasChanged(functions.join())) fill(menu, functions.map((name) => h("option", { value: name }, `@${name}`)));
    if (functions) menu.value = functions.includes(bench.traits.function) ? bench.traits.function : busiest;
    menu.hidden = !menu.length;

    const verdicts = bench.outline.stages.map((_, stage) => bench.answers.peek("verdict", "main", stage));
    if (verdicts.length === 1 && hasNewVerdict(verdicts[0])) fill(verdict, verdicts[0] && verdictBadge(verdicts[0]));
    const done = verdicts.filter(Boolean).length;
    progress.hidden = done === verdicts.length || !bench.answers.send;
    progress.textContent = `${bench.local.paused ? "▶ Checked" : "■ Checking"} ${number(done)}/${number(verdicts.length)}`;
    progress.title = bench.local.paused ? "Go on checking the stages" : "Stop checking the stages";
    const culprit = verdicts.findLastIndex((answer) => answer?.guilt);
    firstBad = culprit < 0 ? verdicts.findIndex((answer) => answer?.verdict === "fault") : culprit;
    alarm.hidden = firstBad < 0 || verdicts[bench.stage]?.verdict === "fault";
  }

  const element = h("header.header", {}, h("b.title", { title: bench.outline.name }, bench.outline.name.split(/[\\/]/).at(-1)), menu, verdict, progress, alarm, h("span.spacer"),
    viewTabs?.element, button("⤢", "Full screen", () => (document.fullscreenElement ? document.exitFullscreen() : root.requestFullscreen())),
    button("?", "Keys", () => (help.hidden = !help.hidden)), help);
  root.addEventListener("click", ({ target }) => {
    if (!element.contains(/** @type {Node} */ (target))) help.hidden = true;
  });
  /** @type {() => Keys} */
  const keys = () => Object.fromEntries(help.hidden ? [] : [["Escape", () => (help.hidden = true)]]);
  return { element, update, keys };
}
