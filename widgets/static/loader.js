// A widget is sent as one script, so its modules travel as text and become real modules here.

/**
 * Calls the default export of `entry` with the panes. A pane's `make` is the default export of its script.
 * @param {Record<string, string>} sources each module's text, by its path under static/
 * @param {string} entry
 * @param {[name: string, label: string, about: string, script: string][]} panes
 */
export async function load(sources, entry, panes) {
  /** @type {Record<string, string>} */ const urls = {};
  /** @type {(path: string) => string} */
  const urlOf = (path) => {
    const link = (/** @type {string} */ _, /** @type {string} */ other) => ` from "${urlOf(new URL(other, `file:///${path}`).pathname.slice(1))}";`;
    urls[path] ??= URL.createObjectURL(new Blob([sources[path].replace(/ from "(\.[\w./]+)";$/gm, link)], { type: "text/javascript" }));
    return urls[path];
  };
  const [main, ...scripts] = await Promise.all([entry, ...panes.map((pane) => pane[3])].map((path) => import(urlOf(path))));
  Object.values(urls).forEach(URL.revokeObjectURL);
  return main.default(Object.fromEntries(panes.map(([name, label, about], i) => [name, { label, about, make: scripts[i].default }])));
}

/**
 * An anywidget that starts to load once its module has been imported.
 * If the import takes over 2 s, anywidget drops every message from the kernel, so the import must not wait.
 * @param {Parameters<typeof load>} parts
 */
export function widget(...parts) {
  const loaded = new Promise((resolve) => setTimeout(resolve)).then(() => load(...parts));
  return { render: async (/** @type {unknown} */ context) => (await loaded).render(context) };
}
