// Dragging and the wheel. A plain wheel is left to the browser, which scrolls the lanes.

/** @import { Viewport } from "./viewport.js" */

const LEAST_DRAG = 4; // pixels; less is a click

/** @type {(event: MouseEvent, element: Element) => number} */
const xOf = (event, element) => event.clientX - element.getBoundingClientRect().left;

/** `start` is called on a press, and returns what to do as the pointer moves. @type {(element: Element & GlobalEventHandlers, start: (press: PointerEvent) => (move: PointerEvent) => void) => void} */
function onDrag(element, start) {
  element.onpointerdown = (press) => {
    if (press.button !== 0 || xOf(press, element) > element.clientWidth) return;
    const move = start(press);
    element.onpointermove = (event) => {
      if (!event.buttons) element.onpointermove = null;
      else if (element.hasPointerCapture(event.pointerId)) move(event);
      else if (Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY) > LEAST_DRAG) element.setPointerCapture(event.pointerId);
    };
  };
}

export function followGestures(/** @type {Viewport} */ view) {
  const { overview, scroller } = view;

  onDrag(scroller, (press) => {
    const [from, top] = [view.from, scroller.scrollTop];
    return (event) => {
      view.setWindow(from - (event.clientX - press.clientX) / view.scale.pixelsPerOp, view.width);
      scroller.scrollTop = top - (event.clientY - press.clientY);
      view.draw();
    };
  });

  // A drag moves the window or, while that is the whole function or Shift is down, marks a new one.
  onDrag(overview, (press) => {
    const timeOf = (/** @type {PointerEvent} */ event) => view.whole.timeAt(xOf(event, overview));
    const pressed = timeOf(press);
    if (press.shiftKey || view.width >= view.length) {
      return (event) => {
        view.setWindow(0, Math.abs(timeOf(event) - pressed));
        view.panTo(Math.min(timeOf(event), pressed));
      };
    }
    const grip = view.from <= pressed && pressed <= view.to ? pressed - view.from : view.width / 2;
    view.panTo(pressed - grip);
    return (event) => view.panTo(timeOf(event) - grip);
  });
  overview.addEventListener("pointermove", (event) => view.read(xOf(event, overview)));
  overview.addEventListener("pointerleave", () => view.read(undefined));

  function onWheel(/** @type {WheelEvent} */ event, /** @type {number | undefined} */ around) {
    const sideways = event.shiftKey ? event.deltaX + event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : 0;
    if (event.ctrlKey || event.metaKey) view.zoom(Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 25) / 100), around);
    else if (sideways) view.panTo(view.from + sideways / view.scale.pixelsPerOp);
    else return;
    event.preventDefault();
  }
  scroller.addEventListener("wheel", (event) => onWheel(event, view.scale.timeAt(xOf(event, scroller))), { passive: false });
  overview.addEventListener("wheel", (event) => onWheel(event, undefined), { passive: false });
}
