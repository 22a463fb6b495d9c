// At a conflict of bufferization: the definition, the write, and the read that needs the old contents.

import { changeDetector, fill, h } from "../core/dom.js";
import { conflictRoles } from "../core/places.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part } from "../core/types.js" */

/** @type {(bench: Bench) => Part} */
export function conflictPicture(bench) {
  const element = h("div.conflict", { role: "group", "aria-label": "The conflict" });
  const hasChanged = changeDetector();

  function update() {
    const { decision } = bench;
    if (!hasChanged(decision)) return;
    const ops = conflictRoles(decision?.conflict);
    element.hidden = !ops.length;
    const cards = ops.map(({ id, text, tone, name, line, source }) => {
      const where = [`${name}, line ${line}`, source].filter((words) => words !== undefined);
      return h(`button.conflicting.${tone}`, { type: "button", "data-id": id, title: where.join("\n") }, h("b", {}, text), where.map((words) => h("span", {}, words)));
    });
    fill(element, h("div.old-contents", {}, h("span", {}, `the old contents of ${ops[0]?.tensor} are needed all this way`)),
      cards.flatMap((card, i) => (i ? [h("span.then", { "aria-hidden": "true" }, "→"), card] : [card])));
  }

  return { element, update };
}
