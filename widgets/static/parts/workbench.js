// Puts the parts together, and routes clicks and keys.

import { changeDetector, fill, h } from "../core/dom.js";
import { light, selectionLine } from "../core/selection.js";
import { header } from "./header.js";
import { keepingFocus, routeClicks, routeKeys } from "./input.js";
import { paneGrid } from "./pane_grid.js";
import { stepper } from "./stepper.js";
import { warningLine } from "./warning_line.js";

/** @import { Bench } from "../core/bench.js" */

const FEW_STAGES = 12; // so few that all are fetched ahead
const STAGE_FACTS = ["summary", "verdict"];

export function workbench(/** @type {Bench} */ bench) {
  const { outline, answers } = bench;
  if (outline.isLarge) answers.wishable = STAGE_FACTS;
  // The classes keep MathJax away from "$" in names.
  const root = h("div.root", { tabindex: 0, role: "application", "aria-label": "memlab workbench" });
  root.classList.add("tex2jax_ignore", "mathjax_ignore");
  root.classList.toggle("ml-single", !outline.tabs);
  const grid = paneGrid(bench);
  const [top, steps, status] = [header(bench, root), outline.stages.length > 1 ? stepper(bench) : undefined, selectionLine(bench)];
  const warnings = warningLine(bench);
  const banner = outline.summary && h("div.banner", {}, outline.summary);
  const refusal = outline.refusal &&
    h("details.banner.refusal", {}, h("summary", {}, h("b", {}, "The pipeline stopped. "), outline.refused[0]?.[1] ?? outline.refusal.split("\n")[0]),
      h("pre", {}, outline.refusal));
  fill(root, top.element, banner, refusal, steps?.element, grid.element, warnings.element, status.element);
  const isNewDecision = changeDetector();

  /** What the user will most likely want next comes first. */
  function lookAhead() {
    const all = outline.stages.map((_, stage) => stage);
    const near = [bench.nextStage(1), bench.nextStage(-1), ...(all.length <= FEW_STAGES ? all : [])].filter((stage) => stage !== undefined);
    answers.wish("summary", "main", bench.stage);
    for (const stage of near) {
      const { listed, twin } = outline.stages[stage];
      answers.wish("listing", "main", listed);
      grid.prefetch(twin);
      if (bench.traits.selection.length) answers.wish("buffers", twin, bench.traits.function);
    }
    // The kernel then works on one thing at a time, and idle stages share that work.
    if (outline.isLarge) { for (const topic of STAGE_FACTS) for (const stage of [bench.stage, ...all]) answers.wish(topic, "main", stage); }
    for (const stage of [bench.stage, ...all]) for (const topic of STAGE_FACTS) answers.wish(topic, "main", stage);
  }

  function update() {
    const { decision } = bench;
    if (isNewDecision(decision) && decision?.function && decision.function !== bench.traits.function) bench.set({ function: decision.function });
    root.dataset.state = answers.during(() => {
      for (const part of [top, status, steps, grid, warnings]) part?.update();
      lookAhead();
    }, bench.local.paused);
    root.dataset.step = String(bench.traits.step);
    light(root, bench);
  }

  let isScheduled = false;
  bench.redraw = answers.onAnswer = () => {
    if (isScheduled) return;
    isScheduled = true;
    queueMicrotask(() => {
      isScheduled = false;
      keepingFocus(root, update);
    });
  };

  routeClicks(root, bench);
  routeKeys(root, bench, () => ({ ...grid.keys(), ...top.keys?.() }));

  update();
  return root;
}
