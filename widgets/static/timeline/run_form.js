// The timeline's switch from program order to one run, whose inputs the user can change.

import { button, changeDetector, fill, h, input, press } from "../core/dom.js";

/** @import { Bench } from "../core/bench.js" */
/** @typedef {{key: string, hint: string, kind: "checkbox" | "number" | "text", value: string}} Field */

export function runForm(/** @type {Bench} */ bench) {
  const modes = [
    button("Program order", "All paths at once, in the order of the text", () => bench.set({ inputs: null })),
    button("One run", "Run the function with inputs of your choice", () => bench.set({ inputs: bench.traits.inputs ?? {} })),
  ];
  const form = h("div.form");
  const hasChanged = changeDetector();
  /** @type {[Field, HTMLInputElement][]} */ let controls = [];

  function control(/** @type {Field} */ { key, kind, hint }) {
    const box = input({ type: kind, title: hint, placeholder: hint, step: "any" });
    box.oninput = () => bench.set({ inputs: { ...bench.traits.inputs, [key]: kind === "checkbox" ? String(box.checked) : box.value } });
    return box;
  }

  function update() {
    const { inputs } = bench.traits;
    press(modes[0], !inputs);
    press(modes[1], Boolean(inputs));
    const answer = inputs && bench.answers.get("inputs", bench.twin, bench.traits.function);
    if (answer === undefined) return;
    /** @type {Field[]} */ const fields = answer?.fields ?? [];
    const isFixed = !bench.answers.send;
    if (hasChanged(JSON.stringify(fields), isFixed)) {
      controls = fields.map((field) => [field, control(field)]);
      fill(form, controls.map(([field, box]) => h("label", {}, h("span.mono", {}, field.key), box)), isFixed && fields.length > 0 && h("span.dim", {}, bench.answers.whyNot));
    }
    for (const [field, box] of controls) {
      const value = String(inputs?.[field.key] ?? field.value);
      box.disabled = isFixed;
      box.checked = value === "true";
      if (field.kind !== "checkbox" && box !== document.activeElement) box.value = value;
    }
  }

  return { tools: h("span.switch", {}, modes), form, update };
}
