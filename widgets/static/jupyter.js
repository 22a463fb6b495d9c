// The workbench as an anywidget.

import { Answers } from "./core/answers.js";
import { Bench } from "./core/bench.js";
import { workbench } from "./parts/workbench.js";

const TRAITS = ["step", "selection", "function", "panes", "inputs", "types", "height"];

/** @type {(panes: Bench["panes"], context: {model: any, el: HTMLElement}) => () => void} */
function render(panes, { model, el }) {
  const traits = /** @type {any} */ (Object.fromEntries(TRAITS.map((name) => [name, model.get(name)])));
  const answers = new Answers((request) => model.send({ request }), model.get("_known"));
  const bench = new Bench(panes, model.get("_outline"), traits, answers, (changes) => {
    for (const [name, value] of Object.entries(changes)) model.set(name, value);
    model.save_changes();
  });
  for (const name of TRAITS) {
    model.on(`change:${name}`, () => {
      traits[name] = model.get(name);
      bench.redraw();
    });
  }
  model.on("msg:custom", (/** @type {any} */ { request, answer }) => answers.receive(request, JSON.parse(answer)));
  el.classList.add("ml-host");
  el.append(workbench(bench));
  return () => (answers.onAnswer = () => {});
}

export default (/** @type {Bench["panes"]} */ panes) => ({ render: render.bind(null, panes) });
