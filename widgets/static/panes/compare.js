// Two pipelines side by side, each as a diff against its input.

import { changeDetector, fill, h, problem, select } from "../core/dom.js";
import { Listing, typesToggle } from "../ir/listing.js";
import { countsLine, verdictBadge } from "../parts/stage_facts.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Outline, Part } from "../core/types.js" */

/** @type {(bench: Bench, side: "main" | "other") => Part} */
function column(bench, side) {
  const listing = new Listing(bench);
  const types = typesToggle(bench);
  let chosen = -1;
  const menu = select("Stage", (value) => {
    chosen = Number(value);
    bench.redraw();
  });
  const [label, verdict, counts, body] = [h("b"), h("span.spacer"), h("div.counts"), h("div.fill")];
  const changed = { outline: changeDetector(), body: changeDetector(), facts: changeDetector(), selection: changeDetector() };

  function update() {
    types.update();
    /** @type {(Outline & {error?: string}) | undefined} */
    const outline = side === "main" ? bench.outline : bench.answers.get("outline", side);
    if (!outline) return;
    if (changed.outline(outline)) {
      label.textContent = outline.label ?? "";
      fill(menu, outline.stages?.map((stage, i) => h("option", { value: i }, stage.name)));
      chosen = outline.stages?.length - 1;
      menu.value = String(chosen);
    }
    const error = outline.error ?? (side === "other" && chosen === outline.stages.length - 1 && outline.refusal);
    const answer = error ? { error } : bench.answers.get("total", side, chosen);
    if (!answer) return;
    if (changed.body(answer.error)) fill(body, answer.error ? problem(answer.error) : listing.element);
    if (answer.rows) listing.show(answer.rows);
    const id = bench.traits.selection.at(-1);
    if (changed.selection(id) && id !== undefined) listing.reveal(id);
    const [summary, checked] = ["summary", "verdict"].map((topic) => (answer.error ? null : bench.answers.get(topic, side, chosen)));
    if (!changed.facts(summary, checked)) return;
    fill(counts, countsLine(summary, undefined));
    fill(verdict, !answer.error && verdictBadge(checked));
  }

  return { element: h("div.pane", {}, h("div.toolbar", {}, label, verdict, menu, types.element), counts, body), update };
}

/** @type {(bench: Bench) => Part} */
export default function comparePane(bench) {
  const columns = [column(bench, "main"), column(bench, "other")];
  return {
    element: h("section.compare", {}, columns.map(({ element }) => element)),
    update: () => {
      for (const { update } of columns) update();
    },
  };
}
