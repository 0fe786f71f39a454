// The live page: Explore, with a worker in the server's place. `WORKER` is the worker's address.

import { h } from "../player/dom.js";
import { createExplorer } from "../explorer/main.js";
import { Fault, Server } from "../explorer/server.js";

const BROKEN = "The model could not be started in this browser. Reload the page, or try a newer one.";

class LocalServer extends Server {
  isLocal = true;
  worker = new Worker(new URL(WORKER, import.meta.url), { type: "module" });
  waiting = new Map();
  calls = 0;

  constructor(onProgress) {
    super();
    this.stopped = new Promise((resolve) => (this.worker.onerror = () => resolve({ error: BROKEN })));
    this.worker.onmessage = ({ data }) => {
      if (data.progress) return onProgress(data.progress);
      this.waiting.get(data.call)(data);
      this.waiting.delete(data.call);
    };
  }

  async fetch(path, { body = "{}", headers = {} } = {}) {
    const [call, action] = [++this.calls, path.split("?")[0]];
    const values = typeof body === "string" ? JSON.parse(body) : { file: body };
    const answered = new Promise((resolve) => this.waiting.set(call, resolve));
    this.worker.postMessage({ call, action, values: { ...values, replaces: headers["X-Replaces"] } });
    const { answer, error, status } = await Promise.race([answered, this.stopped]);
    if (error) throw new Fault(error, status);
    return { json: async () => answer };
  }
}

function showProgress({ done, total }) {
  const box = document.querySelector("#loading");
  const megabytes = (bytes) => Math.round(bytes / 1e6);
  box.hidden = done >= total;
  box.firstChild.textContent = `Loading the models: ${megabytes(done)} of ${megabytes(total)} MB`;
  box.lastChild.value = total ? done / total : 0;
}

/** Tests and `captionlab bench` ask it directly. */
export const localServer = new LocalServer(showProgress);

createExplorer(localServer).then(
  ({ host }) => document.querySelector("main").append(host),
  (fault) => {
    const instead = h("a", { href: "precomputed.html" }, "The precomputed runs still play.");
    document.querySelector("main").append(h("p", { role: "alert" }, `${fault.message} `, instead));
  },
);
