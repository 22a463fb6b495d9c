// Whether the kernel that made a widget is still there.

import { h } from "./dom.js";

export const staleNotice = () => h("div.banner.stale-notice", { role: "alert" }, h("b", {}, "Last picture."), " Its kernel has stopped. Run the cells again to go on.");

/**
 * Calls `onGone` once: when the kernel restarts, dies or is shut down, or straight away if there is none.
 * @param {any} model anywidget's
 * @param {HTMLElement} el the element that anywidget gave to draw in
 * @param {() => void} onGone
 */
export function watchKernel(model, el, onGone) {
  const kernel = {
    isGone: false,
    send(/** @type {unknown} */ content) {
      try {
        if (!kernel.isGone) model.send(content);
      } catch {
        lose(); // the connection closed before this view was there to hear of it
      }
    },
  };
  function lose() {
    if (kernel.isGone) return;
    kernel.isGone = true;
    el.classList.add("ml-stale");
    queueMicrotask(onGone); // the view may still be being built
  }
  // ipywidgets tells of a restart, but not of a shutdown, which disposes of the connection.
  model.on("comm_live_update", lose);
  model.widget_manager?.kernel?.disposed?.connect(lose);
  if (el.classList.contains("jupyter-widgets-disconnected")) lose();
  return kernel;
}
