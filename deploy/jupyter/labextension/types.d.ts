/** What the server says is to be shown. */
interface View {
  phase: "warned" | "kept" | "stopping";
  id: string;
  cause: string;
  reason: string;
  secondsLeft: number;
  keepSeconds: number;
  keepsLeft: number;
}

/** Every message of the server. `save` names a save that is asked of this tab. */
interface Message {
  tab: string;
  view: View | null;
  save: string;
  ticket: string;
}

/** It is `recorded` if it comes from the hub. */
interface Stop {
  at: string;
  reason: string;
  recorded?: boolean;
}

/** What became of a document with changes. It has a `copy` if it could not go under its own name. */
interface Saved {
  path: string;
  copy?: string;
  failed?: boolean;
}

// The rest is as much of JupyterLab as the extension uses.

interface FileModel {
  last_modified: string;
  hash?: string | null;
  writable: boolean;
  type: string;
  format: string;
}

interface DocumentContext {
  path: string;
  isReady: boolean;
  contentsModel: FileModel | null;
  model: { dirty: boolean; collaborative?: boolean; toJSON(): unknown; toString(): string };
  save(): Promise<void>;
}

interface ServerSettings {
  baseUrl: string;
  wsUrl: string;
  token: string;
  appendToken: boolean;
}

interface ServerConnection {
  makeRequest(url: string, init: RequestInit, settings: ServerSettings): Promise<Response>;
}

interface PageConfig {
  getOption(name: string): string;
}

interface Application {
  shell: { node: HTMLElement; widgets(area: string): Iterable<{ context?: DocumentContext }> };
  serviceManager: {
    serverSettings: ServerSettings;
    contents: {
      get(path: string, options: object): Promise<FileModel>;
      save(path: string, options: object): Promise<FileModel>;
    };
  };
}

type SharedModules = Record<string, Record<string, { get(): Promise<() => any> }>>;

declare var _JUPYTERLAB: Record<string, { init(shared: SharedModules): void; get(): Promise<() => object> }> | undefined;
