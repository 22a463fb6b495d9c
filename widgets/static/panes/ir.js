// The IR of the current stage, as a diff against the stage before.

import { button, changeDetector, counted, fill, h, input, number, press, problem } from "../core/dom.js";
import { conflictRoles } from "../core/places.js";
import { plainText } from "../ir/code.js";
import { Listing, MARKS, typesToggle } from "../ir/listing.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part, Row } from "../core/types.js" */

/** @type {(bench: Bench) => Part} */
export default function irPane(bench) {
  const listing = new Listing(bench);
  let changesOnly = false;
  /** @type {number[]} */ let matches = [];
  /** @type {number | undefined} the value held for comparison while the keys pick another */ let held;
  /** @type {number | undefined} the stage at which the notes last changed */ let stageOfNotes;
  const changed = {
    rows: changeDetector(),
    search: changeDetector(),
    match: changeDetector(),
    step: changeDetector(),
    selection: changeDetector(),
    function: changeDetector(),
    cursor: changeDetector(),
    notes: changeDetector(),
    answer: changeDetector(),
  };

  const found = h("span.dim.spacer");
  const search = input({
    type: "search",
    placeholder: "Search the IR",
    "aria-label": "Search the IR",
    class: "ml-search",
    oninput: () => bench.setLocal({ search: search.value, match: 0 }),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" || event.shiftKey || event.ctrlKey || event.metaKey) return;
      event.stopPropagation();
      bench.setLocal({ match: bench.local.match + 1 });
    },
  });
  const toggle = button("Changes", "Fold what this pass left alone", () => {
    changesOnly = !changesOnly;
    bench.redraw();
  });
  const types = typesToggle(bench);
  const [folded, body, legend] = [h("span.caption-text"), h("div.fill"), h("div.legend")];

  const functionAt = (/** @type {number} */ index) => [...listing.around(index), listing.rows[index]].findLast((row) => row?.function)?.function;

  function followFunction(/** @type {number} */ index) {
    const name = functionAt(index);
    if (name && name !== bench.traits.function) {
      changed.function(name);
      bench.set({ function: name });
    }
  }

  listing.element.addEventListener("click", (event) => {
    const row = /** @type {HTMLElement} */ (event.target).closest("[data-row]");
    if (!row) return;
    listing.currentIndex = Number(row.getAttribute("data-row"));
    followFunction(listing.currentIndex);
  });

  listing.element.addEventListener("keydown", (event) => {
    if (event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return;
    const { selection } = bench.traits;
    const pick = (/** @type {number | undefined} */ id) => {
      if (id === undefined) return;
      if (held !== selection[0]) held = undefined;
      followFunction(listing.currentIndex);
      bench.set({ selection: held === undefined || held === id ? [id] : [held, id] });
    };
    const current = listing.rows[listing.currentIndex];
    if (event.key === "ArrowDown") pick(listing.move(1));
    else if (event.key === "ArrowUp") pick(listing.move(-1));
    else if (event.key === "Enter") pick(listing.nextValue(selection.at(-1)));
    else if (event.key === " ") {
      held = selection.at(-1);
      bench.set({ selection: selection.slice(-1) });
    } else if (event.key === "f") current?.span && listing.toggleFold(current);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });

  function drawLegend(/** @type {Row[]} */ rows) {
    const present = Object.entries(MARKS).filter(([change]) => rows.some((row) => row.change === change));
    toggle.hidden = !present.length;
    fill(legend, folded, present.map(([change, mark]) => h("span", {}, h(`b.mark.${change}`, {}, mark), change)),
      rows.some((row) => row.made) && h("span", {}, h("b.generated", {}, "✱"), "made by a pass"));
  }

  /** Show a fault's notes. A step to its stage keeps the function being read in sight if that has one, and then gives true. */
  function revealNotes() {
    const noted = bench.shown.notes.map(({ id }) => listing.indexOf(id ?? -1));
    // The first row may be the module's.
    const read = listing.scroller.inView().slice(0, 2).map(({ position }) => functionAt(listing.items[position].index)).findLast(Boolean);
    const hasStepped = stageOfNotes !== undefined && stageOfNotes !== bench.stage;
    const near = hasStepped ? noted.filter((index) => functionAt(index) === read) : [];
    stageOfNotes = bench.stage;
    for (const index of near.length ? near : noted) listing.revealRow(index);
    return near.length > 0;
  }

  /** Each kind of news scrolls the listing; the more specific comes later and wins. */
  function scroll(/** @type {Row[]} */ rows, /** @type {number | undefined} */ match) {
    const { decision, traits, shown } = bench;
    if (changed.function(traits.function)) listing.revealRow(rows.findIndex((row) => row.function === traits.function), true);
    if (changed.step(decision) && decision) listing.revealRow(listing.indexOf(decision.ops.at(-1) ?? -1));
    const kept = changed.notes(shown.notes[0]?.id) && revealNotes();
    if (changed.cursor(shown.cursor) && shown.cursor && !kept) listing.revealRow(listing.indexOf(shown.cursor));
    const id = traits.selection.at(-1);
    if (changed.selection(id) && id !== undefined) listing.reveal(id);
    if (changed.match(bench.local.search, bench.local.match) && match !== undefined) {
      listing.currentIndex = match;
      listing.revealRow(match);
    }
  }

  function update() {
    const answer = bench.listing;
    if (!answer) return;
    if (changed.answer(answer.error)) fill(body, answer.error ? problem(answer.error) : listing.element);
    /** @type {Row[]} */ const rows = answer.rows ?? [];
    if (changed.rows(answer)) {
      drawLegend(rows);
      const current = listing.rows[listing.currentIndex];
      listing.currentIndex = current ? rows.findIndex((row) => row.id === current.id) : -1;
    }
    const query = bench.local.search.trim().toLowerCase();
    if (changed.search(answer, query))
      matches = query ? rows.flatMap((row, i) => (plainText(row.text).toLowerCase().includes(query) ? [i] : [])) : [];
    const position = bench.local.match % matches.length;
    found.textContent = !query ? "" : matches.length ? `${number(position + 1)} of ${number(matches.length)}` : "no match";
    const isLast = bench.stage === bench.outline.stages.length - 1;
    // The remedy, which follows the semicolon, is in the banner.
    const refusals = isLast ? bench.outline.refused.filter(([line]) => line).map(([line, text]) => ({ line, text: text.split("; ")[0], tone: "bad" })) : [];
    listing.show(rows, {
      decision: bench.decisionNumber,
      subjects: bench.decision?.ops,
      changesOnly: changesOnly && !toggle.hidden,
      cursor: bench.shown.cursor,
      notes: [...(bench.shown.notes.length ? bench.shown.notes : refusals), ...conflictRoles(bench.decision?.conflict).map(({ id, text, tone }) => ({ id, text, tone }))],
      place: bench.shown.place,
      match: matches[position],
    }, bench.answers.peek("verdict", "main", bench.stage)?.bounds);
    scroll(rows, matches[position]);
    press(toggle, changesOnly);
    types.update();
    folded.textContent = listing.foldedRows ? `${number(listing.foldedRows)} of ${counted(rows.length, "line")} folded` : counted(rows.length, "line");
  }

  return { element: h("section.pane", {}, h("div.toolbar", {}, search, found, toggle, types.element), body, legend), update };
}
