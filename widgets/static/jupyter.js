// The workbench as an anywidget.

import { Answers } from "./core/answers.js";
import { Bench } from "./core/bench.js";
import { staleNotice, watchKernel } from "./core/kernel.js";
import { workbench } from "./parts/workbench.js";

const TRAITS = ["step", "selection", "function", "panes", "inputs", "types", "height"];
const REST_BEFORE_STILL = 2000; // ms; drawing the saved picture must not hold up a step

/** @type {(panes: Bench["panes"], context: {model: any, el: HTMLElement}) => () => void} */
function render(panes, { model, el }) {
  const traits = /** @type {any} */ (Object.fromEntries(TRAITS.map((name) => [name, model.get(name)])));
  const kernel = watchKernel(model, el, () => {
    answers.loseKernel();
    root.prepend(staleNotice());
  });
  const answers = new Answers((request) => kernel.send({ request }), JSON.parse(model.get("_known")));
  const bench = new Bench(panes, model.get("_outline"), traits, answers, (changes) => {
    if (kernel.isGone) return;
    for (const [name, value] of Object.entries(changes)) model.set(name, value);
    model.save_changes();
  });
  let stillTimer = 0;
  for (const name of TRAITS) {
    model.on(`change:${name}`, () => {
      traits[name] = model.get(name);
      bench.redraw();
      clearTimeout(stillTimer);
      stillTimer = setTimeout(() => kernel.send({ rested: true }), REST_BEFORE_STILL);
    });
  }
  model.on("msg:custom", (/** @type {any} */ { request, answer }) => answers.receive(request, JSON.parse(answer)));
  const root = workbench(bench);
  el.classList.add("ml-host");
  el.append(root);
  return () => {
    clearTimeout(stillTimer);
    answers.onAnswer = () => {};
  };
}

export default (/** @type {Bench["panes"]} */ panes) => ({ render: render.bind(null, panes) });
