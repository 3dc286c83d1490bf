// Saves the open documents with nobody there to answer a dialog. A file that has changed elsewhere is never overwritten.

// JupyterLab's own default, for storage whose times drift.
const MODIFIED_MARGIN = 500;

/**
 * The last copy of each document, which a stop that is tried again need not repeat.
 * @type {WeakMap<DocumentContext, {text: string, copy: string}>}
 */
const copies = new WeakMap();

/**
 * @param {Application} app
 * @param {(path: string) => Promise<boolean>} claim asks to be the one tab that writes a file
 * @returns {Promise<Saved[]>}
 */
export function saveAll(app, claim) {
  return Promise.all(
    unsaved(app).map((context) =>
      save(app, context, claim).catch((error) => {
        console.error(`Could not save ${context.path}`, error);
        return { path: context.path, failed: true };
      }),
    ),
  );
}

/**
 * Returns the documents with changes that are not on disk, under their own name or as a copy.
 * @param {Application} app
 */
export function atRisk(app) {
  return unsaved(app).filter((context) => copies.get(context)?.text !== context.model.toString());
}

/** @param {Application} app */
function unsaved(app) {
  const contexts = ["main", "left", "right", "down"].flatMap((area) => {
    try {
      return Array.from(app.shell.widgets(area), (widget) => widget.context);
    } catch {
      return []; // Not every application has every area.
    }
  });
  // The server itself saves what is edited together.
  return [...new Set(contexts)].flatMap((context) => (context?.isReady && context.model.dirty && !context.model.collaborative ? [context] : []));
}

/**
 * @param {Application} app
 * @param {DocumentContext} context
 * @param {(path: string) => Promise<boolean>} claim
 * @returns {Promise<Saved>}
 */
async function save(app, context, claim) {
  const { path, model, contentsModel: opened } = context;
  const { contents } = app.serviceManager;
  const text = model.toString();
  const last = copies.get(context);
  if (last?.text === text) {
    return { path, copy: last.copy };
  }
  const onDisk = await contents.get(path, { content: false, hash: true }).catch(() => null);
  if (opened && onDisk?.writable && isUnchanged(opened, onDisk) && (await claim(path))) {
    await context.save();
    return { path };
  }
  const copy = nameOfCopy(path);
  const notebook = opened?.type === "notebook";
  await contents.save(
    copy,
    notebook ? { type: "notebook", format: "json", content: model.toJSON() } : { type: "file", format: opened?.format === "base64" ? "base64" : "text", content: text },
  );
  copies.set(context, { text, copy });
  return { path, copy };
}

/**
 * This is the test by which JupyterLab would ask whether to overwrite.
 * @param {FileModel} opened
 * @param {FileModel} onDisk
 */
function isUnchanged(opened, onDisk) {
  if (opened.hash && onDisk.hash) {
    return opened.hash === onDisk.hash;
  }
  return Date.parse(onDisk.last_modified) - Date.parse(opened.last_modified) <= MODIFIED_MARGIN;
}

/** @param {string} path */
function nameOfCopy(path) {
  const day = new Date().toLocaleDateString("sv");
  const unique = Math.random().toString(36).slice(2, 8);
  return path.replace(/(?<=[^/])(\.[^./]+)?$/, `-unsaved-${day}-${unique}$1`);
}
