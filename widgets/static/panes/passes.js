// Every stage in one table.

import { changeDetector, copyButton, fill, h, input } from "../core/dom.js";
import { changeCounts, COUNTS, countText, verdictBadge } from "../parts/stage_facts.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part } from "../core/types.js" */

/** @type {(bench: Bench) => Part} */
export default function passesPane(bench) {
  const filter = input({ type: "search", placeholder: "Filter passes", "aria-label": "Filter passes", oninput: () => bench.redraw() });
  const rows = bench.outline.stages.map((stage, index) => ({ stage, row: h("tr", { onclick: () => bench.goToStage(index), title: stage.about }), hasChanged: changeDetector() }));

  function update() {
    rows.forEach(({ stage, row, hasChanged }, index) => {
      const [verdict, summary] = ["verdict", "summary"].map((topic) => bench.answers.peek(topic, "main", index));
      row.hidden = bench.isHidden(index) || !stage.name.includes(filter.value.trim());
      row.setAttribute("aria-current", String(index === bench.stage));
      if (!hasChanged(verdict, summary)) return;
      fill(row, h("td", {}, stage.name, h("div.facts", {}, verdictBadge(verdict), changeCounts(summary))),
        COUNTS.map(([key]) => h("td", {}, summary?.counts ? countText(summary, key) : "")));
    });
  }

  const head = h("tr", {}, h("th", {}, "pass"), COUNTS.map(([, name, title]) => h("th", { title }, name)));
  const table = h("table.table", {}, h("thead", {}, head), h("tbody", {}, rows.map(({ row }) => row)));
  const { command } = bench.outline;
  const toolbar = h("div.toolbar", {}, filter, h("span.spacer"), command && copyButton("Copy the command", () => command));
  return { element: h("section.pane", {}, toolbar, h("div.scroller", {}, table)), update };
}
