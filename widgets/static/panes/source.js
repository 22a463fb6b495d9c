// The program's own source with the bytes of each line, and the peak as an icicle chart.

import { LEFT_OUT } from "../core/answers.js";
import { button, changeDetector, fill, h, press, problem, select } from "../core/dom.js";
import { conflictRoles, isSamePlace, placeOf, placeOfId } from "../core/places.js";
import { sizeInWords } from "../timeline/data.js";
import { icicle } from "./icicle.js";
import { SourceLines } from "./source_lines.js";

/** @import { Bench } from "../core/bench.js" */
/** @import { Part, Place, Row } from "../core/types.js" */
/** @import { LineUsage } from "./source_lines.js" */

/** @typedef {{name: string, lines: LineUsage[], text: [string, number, string]}} File `text` is the request for that */

const LONG_FILE = 150; // lines; a longer one opens folded
const NOT_EMBEDDED = "This page holds no source text. For that, set view.embed_source before saving, or give memlab report --embed-source.";

/** @type {(bench: Bench) => Part} */
export default function sourcePane(bench) {
  /** @type {any} */ let usage;
  /** @type {string | undefined} the one that the user went to */ let fileName;
  /** @type {Place | undefined} the line that is lit */ let current;
  /** @type {Place | undefined} the line to scroll to once it is there */ let wanted;
  /** @type {boolean | undefined} */ let isFolded;
  const changed = { usage: changeDetector(), selection: changeDetector(), decision: changeDetector(), notes: changeDetector(), file: changeDetector() };
  /** @type {() => File | undefined} */
  const file = () => usage.files.find((/** @type {File} */ each) => each.name === fileName) ?? usage.files[0];
  /** @type {() => Row[]} */
  const rows = () => bench.listing?.rows ?? [];

  const lines = new SourceLines(bench, (line) => pick([file()?.name ?? "", line]));
  const chart = icicle(bench, goTo);
  const menu = select("File", (name) => {
    fileName = name;
    bench.redraw();
  });
  const fold = button("Fold", "Show only the lines that allocate or hold memory", () => {
    isFolded = fold.ariaPressed !== "true";
    wanted = current;
    bench.redraw();
  });
  const [peak, notes, notice] = [h("b.spacer"), h("div.peak-line.dim"), h("div")];
  const heading = h("div.source-line.columns", {}, h("span", { title: "Each op that allocates counts once, even in a loop" }, "allocates"),
    h("span", { title: "What is alive at the peak" }, "at peak"), h("span"), h("span.text", {}, "(in brackets: by what the line calls)"));
  const body = h("div.source-body", {}, h("div.fill", {}, heading, lines.element), chart.element);
  const toolbar = h("div.toolbar", {}, menu, peak, fold);

  function goTo(/** @type {Place | undefined} */ place) {
    current = wanted = place;
    if (usage.files.some((/** @type {File} */ each) => each.name === place?.[0])) fileName = place?.[0];
  }

  /** Light a line, and select its largest buffer or else its first op. */
  function pick(/** @type {Place} */ place) {
    const id = lines.usage.get(place[1])?.buffers[0]?.[0] ?? rows().find((row) => row.change !== "removed" && isSamePlace(placeOf(row), place))?.id;
    goTo(place);
    changed.selection(id);
    bench.set({ selection: id === undefined ? [] : [id] });
  }

  lines.element.addEventListener("keydown", (event) => {
    if (!["ArrowDown", "ArrowUp"].includes(event.key) || event.shiftKey || event.ctrlKey || event.metaKey || event.altKey) return;
    const [all, from] = [[...lines.usage.keys()], lines.options.current ?? 0];
    const line = event.key === "ArrowDown" ? all.find((each) => each > from) : all.findLast((each) => each < from);
    if (line !== undefined) pick([file()?.name ?? "", line]);
    event.preventDefault();
    event.stopPropagation();
  });

  /** Go to the line of a new decision or selection. */
  function follow() {
    const { decision, listing } = bench;
    if (!listing) return;
    const id = bench.traits.selection.at(-1);
    if (changed.decision(decision)) goTo(placeOfId(decision?.ops.at(-1) ?? id ?? -1, rows()));
    if (changed.selection(id)) goTo(placeOfId(id ?? decision?.ops.at(-1) ?? -1, rows()));
  }

  /** What the reader must know of the figures, and why the counts above may have another peak. */
  function remarks(/** @type {any} */ summary, /** @type {any} */ text) {
    const last = bench.outline.stages.length - 1;
    const isPastTheEnd = text?.lines?.length && (file()?.lines.at(-1)?.line ?? 0) > text.lines.length;
    const isOtherPeak = summary?.peak && summary.peak !== usage.peak;
    return [
      usage.caveat && `${usage.caveat[0].toUpperCase()}${usage.caveat.slice(1)}.`,
      usage.hasUnsized && "To count dynamic sizes, choose One run in the Timeline.",
      usage.unlisted > 0 && `Of the peak, ${sizeInWords(usage.unlisted)} is on no line, such as what earlier calls left allocated.`,
      isOtherPeak && `The count above is for ${summary.peak_of && summary.peak_of !== usage.function ? `@${summary.peak_of}` : "any input"}.`,
      bench.decisionNumber !== undefined && "The figures are those of the whole pass.",
      usage.freesNothing && bench.stage < last &&
      h("span", {}, "Nothing is freed yet: ", button("see the last stage", "Go to the last stage (End)", () => bench.goToStage(last)), "."),
      file()?.name === "" && `${usage.files.length > 1 ? "These buffers have" : "The program has"} no source places, so these are the lines of the MLIR.`,
      (text?.problem || text?.error) && h("span.undecided", {}, text === LEFT_OUT ? NOT_EMBEDDED : text.problem || text.error),
      isPastTheEnd && h("span.undecided", {}, "This file is shorter than the one that was compiled."),
    ].filter(Boolean).flatMap((each) => [each, " "]);
  }

  function takeIn() {
    const isEmpty = !usage.files?.length;
    body.hidden = toolbar.hidden = notes.hidden = isEmpty;
    fill(notice, usage.error ? problem(usage.error) : isEmpty && h("p.empty", {}, `@${usage.function} allocates no buffers at this stage.`));
    if (isEmpty) return;
    const label = (/** @type {string} */ name) => (name || bench.outline.name).split(/[\\/]/).slice(name ? -2 : -1).join("/");
    fill(menu, usage.files.map((/** @type {File} */ { name }) => h("option", { value: name, title: name }, label(name))));
    peak.textContent = `Peak of ${usage.fromRun ? "this run of " : ""}@${usage.function} ${usage.peak}`;
  }

  function update() {
    const answer = bench.answers.get("usage", bench.twin, bench.traits.function, bench.traits.inputs);
    if (!answer) return;
    usage = answer;
    if (changed.usage(usage)) takeIn();
    if (body.hidden) return;
    follow();
    const { name, lines: figures, text: request } = /** @type {File} */ (file());
    const text = bench.answers.get(...request);
    const summary = bench.outline.stages.length > 1 ? bench.answers.peek("summary", "main", bench.stage) : undefined;
    if (changed.notes(usage, name, text, summary, bench.stage, bench.decisionNumber === undefined)) fill(notes, remarks(summary, text));
    menu.value = name;
    fold.hidden = !text?.lines?.length;
    const options = {
      isFolded: isFolded ?? text?.lines?.length > LONG_FILE,
      namesBuffers: bench.traits.selection.length > 0,
      current: current?.[0] === name ? current[1] : undefined,
      notes: conflictRoles(bench.decision?.conflict).flatMap((op) => (placeOf(op)?.[0] === name ? [{ ...op, line: placeOf(op)?.[1] ?? 0 }] : [])),
    };
    press(fold, options.isFolded);
    lines.show(figures, text?.lines, options);
    chart.show(usage.charts);
    bench.shown.place = current;
    if (!text) return;
    if (changed.file(name) && wanted?.[0] !== name) wanted = [name, figures.reduce((most, each) => (each.held > most.held ? each : most)).line];
    if (wanted?.[0] === name) lines.reveal(wanted[1]);
    wanted = undefined;
  }

  const prefetch = (/** @type {number} */ stage) => void bench.answers.wish("usage", stage, bench.traits.function, bench.traits.inputs);

  return { element: h("section.pane.source", {}, toolbar, notes, notice, body), update, prefetch };
}
