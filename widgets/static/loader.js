// A widget is sent as one script, so its modules travel as text and become real modules here.

/**
 * @param {Record<string, string>} sources each module's text, by file name
 * @param {string} entry
 */
function load(sources, entry) {
  /** @type {Record<string, string>} */
  const urls = {};
  /** @type {(name: string) => string} */
  const urlOf = (name) => {
    if (!urls[name]) {
      const linked = sources[name].replace(/ from "\.\/([\w.]+)";$/gm, (_, other) => ` from "${urlOf(other)}";`);
      urls[name] = URL.createObjectURL(new Blob([linked], { type: "text/javascript" }));
    }
    return urls[name];
  };
  return import(urlOf(entry)).finally(() => Object.values(urls).forEach(URL.revokeObjectURL));
}
