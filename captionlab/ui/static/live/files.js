// Downloads, and the exported graphs as functions. `SITE` is the manifest that `site/live.py` writes.

import { Fault } from "../explorer/server.js";

const progress = { done: 0, total: 0 };
const SMALL_FILE = 1e6; // It comes too fast to need a progress bar.

function advance(done, total = 0) {
  progress.done += done;
  progress.total += total;
  postMessage({ progress });
  if (progress.done === progress.total) progress.done = progress.total = 0;
}

/** Only a page on HTTPS or on this machine has a store. Others have the browser's usual cache. */
const store = (async () => caches.open(`captionlab ${location.pathname}`))().catch(() => null);

/** Drop what an earlier version of this site left. */
export async function tidyStore() {
  const [kept, manifest] = [await store, JSON.stringify(SITE)];
  for (const request of (await kept?.keys()) ?? [])
    if (!manifest.includes(request.url.split("/").at(-1))) kept.delete(request);
}

/** A file's bytes. Its address holds a digest, so a stored copy is never out of date. */
export async function download({ url, size }) {
  const kept = await store;
  const stored = await kept?.match(url);
  if (stored) return new Uint8Array(await stored.arrayBuffer());
  const [bytes, tell] = [new Uint8Array(size), size < SMALL_FILE ? () => {} : advance];
  let filled = 0;
  tell(0, size);
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    const reader = response.body.getReader();
    for (let chunk; (chunk = (await reader.read()).value); filled += chunk.length) {
      if (filled + chunk.length > size) throw new Error("it is not the file that was published");
      bytes.set(chunk, filled);
      tell(chunk.length);
    }
    if (filled < size) throw new Error("it was cut off");
  } catch (error) {
    tell(size - filled);
    throw new Fault(
      `The page could not download ${url.split("?")[0]} (${error.message}). ` +
        "Check your connection and try again, or reload the page.",
    );
  }
  await kept?.put(url, new Response(bytes)).catch(() => {}); // A full disk only means no copy.
  return bytes;
}

/** `make(key)` once for each key. A failure is forgotten, so that the next call tries again. */
export function remembered(make) {
  const known = new Map();
  return (key) => {
    if (!known.has(key)) {
      known.set(key, make(key));
      known.get(key).catch(() => known.delete(key));
    }
    return known.get(key);
  };
}

const runtime = remembered(async () => {
  const { script, wasm } = SITE.runtime;
  const [source, wasmBinary] = await Promise.all([script, wasm].map(download));
  // A browser never tries a failed import again, so the script is imported only once it has come.
  const ort = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  Object.assign(ort.env.wasm, { wasmBinary, numThreads: 1, wasmPaths: { wasm: location.href } });
  return ort;
});

/**
 * The graphs of one download. `call(name, values)` takes and gives flat arrays and numbers by name.
 * A graph takes only the values that it has inputs for.
 */
export const graphsOf = remembered(async ({ parts, graphs }) => {
  const [ort, ...pieces] = await Promise.all([runtime(), ...parts.map(download)]);
  const joined = new Blob(pieces);
  const sessionOf = remembered(async (name) => {
    const bytes = await joined.slice(...graphs[name]).arrayBuffer();
    return ort.InferenceSession.create(bytes, { logSeverityLevel: 3 });
  });
  const arrays = {
    float32: (flat) => (flat instanceof Float32Array ? flat : new Float32Array(flat)),
    bool: (flat) => new Uint8Array(flat),
    int64: (flat) => BigInt64Array.from(flat, BigInt),
  };
  return {
    open: sessionOf,
    async call(name, values) {
      const session = await sessionOf(name);
      const feeds = session.inputMetadata.map(({ name, type, shape }) => {
        const flat = shape.length ? values[name] : [values[name]];
        return [name, new ort.Tensor(type, arrays[type](flat), shape)];
      });
      const outputs = Object.entries(await session.run(Object.fromEntries(feeds)));
      return Object.fromEntries(
        outputs.map(([key, { type, data }]) => [key, type === "int64" ? Array.from(data, Number) : data]),
      );
    },
  };
});
