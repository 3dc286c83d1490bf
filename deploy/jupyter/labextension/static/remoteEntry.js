// JupyterLab loads an extension as a container of webpack's module federation. That is only these two functions, so nothing is built.
{
  /** @type {SharedModules} */
  let shared;
  /** @param {string} name */
  const borrow = async (name) => (await Object.values(shared[name])[0].get())();

  (globalThis._JUPYTERLAB ??= {})["tidemark-jupyter"] = {
    init(modules) {
      shared = modules;
    },
    async get() {
      const [{ activate }, { ServerConnection }, { PageConfig }] = await Promise.all([
        import("./notices.js"),
        borrow("@jupyterlab/services"),
        borrow("@jupyterlab/coreutils"),
      ]);
      return () => ({
        id: "tidemark-jupyter:notices",
        description: "Says when and why Tidemark stops the server, and saves open documents first.",
        autoStart: true,
        activate: (/** @type {Application} */ app) => activate(app, ServerConnection, PageConfig),
      });
    },
  };
}
