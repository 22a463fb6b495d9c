// Routes clicks and keys, and keeps the focus in the workbench so that the keys go on working.

/** @import { Bench } from "../core/bench.js" */
/** @import { Keys } from "../core/types.js" */

const MOST_CLICK_TRAVEL = 4; // pixels; a pointer that moves further is panning, or selecting text

export function routeClicks(/** @type {HTMLElement} */ root, /** @type {Bench} */ bench) {
  let pressedAt = [0, 0];
  root.addEventListener("mousedown", (event) => {
    pressedAt = [event.clientX, event.clientY];
    if (!event.shiftKey || /** @type {Element} */ (event.target).matches("input, select")) return;
    // A Shift-click would otherwise select text, and in JupyterLab cells too.
    event.preventDefault();
    event.stopPropagation();
    /** @type {HTMLElement} */ (/** @type {Element} */ (event.target).closest("[tabindex]")).focus({ preventScroll: true });
  });
  root.addEventListener("click", (event) => {
    const target = /** @type {Element} */ (event.target);
    const id = target.closest("[data-id]")?.getAttribute("data-id");
    const wasDragged = event.detail > 0 && Math.hypot(event.clientX - pressedAt[0], event.clientY - pressedAt[1]) > MOST_CLICK_TRAVEL;
    if (id && !wasDragged && !target.closest(".ml-fold, .ml-ellipsis")) bench.select(Number(id), event.shiftKey);
  });
}

/** Only these keys are taken, and only while the focus is inside; all others go on to Jupyter. `overrides` are those of the parts. */
export function routeKeys(/** @type {HTMLElement} */ root, /** @type {Bench} */ bench, /** @type {() => Keys} */ overrides) {
  root.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const keys = { ...commonKeys(event, bench, root), ...overrides() };
    if (target.matches("input, select")) keys.Escape = () => root.focus({ preventScroll: true });
    const isNeeded = isNeededBy(target, event.key);
    // JupyterLab would take these from a slider or a menu, to move between cells.
    if (isNeeded && /^(Arrow|Home|End|Page)/.test(event.key)) event.stopPropagation();
    const action = !isNeeded && keys[event.key];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action(event);
  });
}

/** A text box needs every key but Esc, and a menu all but ← and → too. */
function isNeededBy(/** @type {HTMLElement} */ control, /** @type {string} */ key) {
  if (key === "Escape") return false;
  if (control.matches("select")) return key !== "ArrowLeft" && key !== "ArrowRight";
  return control.matches("input:not([type=checkbox], .ml-step)");
}

/** @type {(event: KeyboardEvent, bench: Bench, root: HTMLElement) => Keys} */
function commonKeys(event, bench, root) {
  const target = /** @type {HTMLElement} */ (event.target);
  const step = (/** @type {1 | -1} */ direction) => () => (event.shiftKey ? bench.stepByDecision(direction) : bench.stepByPass(direction));
  return {
    ArrowLeft: step(-1),
    ArrowRight: step(1),
    Home: () => bench.goToStage(0),
    End: () => bench.goToStage(bench.outline.stages.length - 1),
    "/": () => {
      if (bench.outline.tabs && !root.querySelector("[data-pane=ir]:not([hidden])")) bench.openPane("ir");
      queueMicrotask(() => /** @type {HTMLElement | null} */ (root.querySelector(".ml-search"))?.focus());
    },
    Escape: bench.traits.selection.length > 0 && (() => bench.set({ selection: [] })),
    Enter: target.matches("button") && !(event.shiftKey && !target.dataset.tab) && (() => target.dispatchEvent(new MouseEvent("click", { shiftKey: event.shiftKey }))),
  };
}

/** Runs `redraw`. If that hides or removes the control that has the focus, the workbench takes it. */
export function keepingFocus(/** @type {HTMLElement} */ root, /** @type {() => void} */ redraw) {
  const focused = root.contains(document.activeElement) ? document.activeElement : null;
  redraw();
  if (focused && (!focused.isConnected || focused.closest("[hidden], :disabled"))) root.focus({ preventScroll: true });
}
