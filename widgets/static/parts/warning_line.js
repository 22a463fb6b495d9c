// What the check left open or warns of, under whatever panes are open. The Faults pane has it in full.

import { button, changeDetector, fill, h, number } from "../core/dom.js";
import { warningsOf } from "./stage_facts.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part } from "../core/types.js" */

/** @type {(bench: Bench) => Part} */
export function warningLine(bench) {
  const element = h("div.warnings");
  const hasChanged = changeDetector();

  function update() {
    const verdict = bench.answers.peek("verdict", "main", bench.stage);
    element.hidden = bench.traits.panes.some((pane) => pane === "faults" || pane === "compare");
    const warnings = warningsOf(verdict);
    if (!hasChanged(JSON.stringify(warnings))) return;
    fill(element,
      warnings.map(({ title, warning, notes: [[id, text]], count }) =>
        h("div", {}, h("b.undecided", {}, `${warning} ${title}`), h("span.spacer", { "data-id": id || undefined, title: text }, text),
          button(count > 1 ? `All ${number(count)}` : "More", "Open the Faults pane", () => bench.openPane("faults", !bench.outline.tabs)))
      ));
  }

  return { element, update };
}
