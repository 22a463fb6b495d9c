// Lighting the selection and its aliases in every pane, and saying what it is.

import { plainText } from "../ir/code.js";
import { changeDetector, fill, h, number } from "./dom.js";

/** @import { Bench } from "./bench.js" */
/** @import { Part, Row } from "./types.js" */

/** @typedef {{values: Record<number, [name: string, type: string, about: string, root: number, owner: number, isMemref: boolean]>, edges: [number, number][]}} Buffers */

const MOST_NAMED = 5;
/** @type {WeakMap<Bench, Map<number, string>>} the class of each lit id */
const LIT = new WeakMap();

/** @type {(starts: number[], edges: [number, number][], from: 0 | 1) => Set<number>} */
function reach(starts, edges, from) {
  const leaving = Map.groupBy(edges, (edge) => edge[from]);
  const found = new Set(starts);
  for (const id of found) for (const edge of leaving.get(id) ?? []) found.add(edge[1 - from]);
  return found;
}

/** The other names that a value's buffer certainly has, and those that it may have. */
function aliasesOf(/** @type {number} */ id, /** @type {Buffers} */ { values, edges }) {
  const others = [...reach([...reach([id], edges, 1)], edges, 0)].filter((other) => other !== id);
  const isCertain = (/** @type {number} */ other) => values[other][3] === values[id][3];
  return { certain: others.filter(isCertain), possible: others.filter((other) => !isCertain(other)) };
}

export function light(/** @type {Element} */ root, /** @type {Bench} */ bench) {
  const lit = LIT.get(bench) ?? new Map();
  for (const element of root.querySelectorAll("[data-id]")) {
    const style = lit.get(Number(element.getAttribute("data-id")));
    for (const each of ["selected", "alias", "maybe", "mentioned"]) element.classList.toggle(`ml-${each}`, style === each);
  }
  for (const arrow of root.querySelectorAll("[data-ends]")) {
    const ends = (arrow.getAttribute("data-ends") ?? "").split(" ").map(Number);
    arrow.classList.toggle("ml-lit", ends.filter((id) => lit.has(id)).length > 1 && ends.some((id) => ["selected", "alias"].includes(lit.get(id))));
  }
}

/** @type {(id: number, name: string) => HTMLElement} */
export const valueChip = (id, name) => h("span.value.mono", { "data-id": id }, name);

/** What to say about two selected things that are not two buffers of one function. */
function whyNotCompared(/** @type {number[]} */ ids, /** @type {Row[]} */ rows) {
  const [first, second] = ids.map((id) => {
    const index = rows.findIndex((row) => row.change !== "removed" && row.text.includes(id));
    if (index < 0) return undefined;
    const { text } = rows[index];
    return { chip: valueChip(id, String(text[text.indexOf(id) - 1])), home: rows.findLast((row, i) => i <= index && row.function)?.function };
  });
  if (!first || !second) return ["Only two buffers of this stage can be compared. Click one's name, then Shift-click the other's."];
  if (first.home === second.home) return [first.chip, " and ", second.chip, " · Only two buffers can be compared."];
  return [
    first.chip,
    ` in @${first.home} and `,
    second.chip,
    ` in @${second.home} · `,
    h("b", {}, "They are in different functions,"),
    " so it depends on the call. In the caller, compare with the call's operand or result.",
  ];
}

/** The line at the foot of the workbench. It also decides what `light` lights. @type {(bench: Bench) => Part} */
export function selectionLine(bench) {
  const element = h("div.status", { role: "status" });
  const hasChanged = changeDetector();

  /** @type {(words: string, ids: number[], buffers: Buffers) => (Node | string)[]} */
  const named = (words, ids, { values }) =>
    ids.length
      ? [
        ` · ${words} `,
        ...ids.slice(0, MOST_NAMED).flatMap((id) => [valueChip(id, values[id][0]), " "]),
        ids.length > MOST_NAMED ? `and ${number(ids.length - MOST_NAMED)} more` : "",
      ]
      : [];

  function describeOther(/** @type {number} */ id, /** @type {Row[]} */ rows) {
    const row = rows.find((each) => each.id === id || each.text.includes(id));
    if (!row) return ["The selection is not part of this stage."];
    const source = row.source ? ` · ${row.source}` : "";
    if (row.id !== id) return [valueChip(id, String(row.text[row.text.indexOf(id) - 1])), row.line ? ` · line ${row.line}` : "", source];
    const origin = row.made ? `made by ${row.made}${row.line ? `, for line ${row.line}` : ""}` : row.line ? `line ${row.line}` : "block";
    return [h("b", {}, origin), source, " · ", h("span.mono", {}, plainText(row.text).trim().slice(0, 200))];
  }

  function update() {
    const { selection } = bench.traits;
    const asked = selection.length ? bench.answers.get("buffers", bench.twin, bench.traits.function) : undefined;
    /** @type {Buffers} */ const buffers = asked?.values ? asked : { values: {}, edges: [] };
    const isPair = selection.length === 2 && selection.every((id) => buffers.values[id]?.[5]);
    const same = isPair ? bench.answers.get("same", bench.twin, ...selection.toSorted((a, b) => a - b)) : undefined;
    const listing = bench.listing;
    if (!hasChanged(selection.join(), asked, same, listing, bench.decision)) return;

    /** @type {Map<number, string>} */
    const lit = new Map(bench.decision?.values.map((id) => [id, "mentioned"]));
    const owned = Object.keys(buffers.values).map(Number).filter((id) => selection.includes(buffers.values[id][4]));
    const aliases = [...selection.filter((id) => buffers.values[id]), ...owned].slice(0, 16).map((id) => aliasesOf(id, buffers));
    for (const id of aliases.flatMap((each) => each.possible)) lit.set(id, "maybe");
    for (const id of [...aliases.flatMap((each) => each.certain), ...owned]) lit.set(id, "alias");
    for (const id of selection) lit.set(id, "selected");
    LIT.set(bench, lit);

    const id = selection.at(-1) ?? 0;
    if (same) {
      const [a, b] = selection.map((each) => valueChip(each, buffers.values[each][0]));
      fill(element, a, " and ", b, " · ", same.error ?? [h("b", {}, `Same allocation: ${same.verdict}.`), ` ${same.reason}.`]);
    } else if (selection.length === 2 && listing?.rows && asked) {
      fill(element, whyNotCompared(selection, listing.rows));
    } else if (buffers.values[id]) {
      const [name, type, about] = buffers.values[id];
      const { certain, possible } = aliasesOf(id, buffers);
      fill(element, valueChip(id, name), h("span.mono.dim", {}, ` : ${type}`), ` · ${about}`, named("also named", certain, buffers), named("may also be named", possible, buffers),
        h("span.dim", {}, " · Shift-click another to compare"));
    } else if (selection.length) fill(element, listing?.rows ? describeOther(id, listing.rows) : "");
    else fill(element, h("span.dim", {}, "Click a buffer to follow it through every view. Shift-click a second to ask if they are one allocation."));
  }

  return { element, update };
}
