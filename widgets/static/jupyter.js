// The workbench as an anywidget.

import { Answers } from "./answers.js";
import { Bench } from "./bench.js";
import { workbench } from "./workbench.js";

const TRAITS = ["step", "selection", "function", "panes", "inputs", "types", "height"];

/** @param {{model: any, el: HTMLElement}} context */
function render({ model, el }) {
  const traits = /** @type {any} */ (Object.fromEntries(TRAITS.map((name) => [name, model.get(name)])));
  const answers = new Answers((question) => model.send({ question }), model.get("_known"));
  const bench = new Bench(model.get("_outline"), traits, answers, (changes) => {
    for (const [name, value] of Object.entries(changes)) model.set(name, value);
    model.save_changes();
  });
  for (const name of TRAITS) {
    model.on(`change:${name}`, () => {
      traits[name] = model.get(name);
      bench.redraw();
    });
  }
  model.on("msg:custom", (/** @type {any} */ { question, answer }) => answers.receive(question, JSON.parse(answer)));
  el.classList.add("ml-host");
  el.append(workbench(bench));
  return () => (answers.onAnswer = () => {});
}

export default { render };
