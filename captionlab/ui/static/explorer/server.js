// Calls to the server. On each channel only the newest answer counts.

const PAGE_SECRET = crypto.getRandomValues(new Uint32Array(4)).join("-");

export const UNREACHABLE = 0;
export const GONE = 410; // The server has lost an upload.
export const NOT_FOUND = 422; // What was to be painted out was not found in the photo.

export class Fault extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

function cutOff() {
  throw new Fault("The server cannot be reached. Is it still running?", UNREACHABLE);
}

export class Server {
  isLocal = false; // true on the static page, which lacks the tools that need Python
  asked = 0;
  newest = new Map();

  constructor(base) {
    this.base = base;
  }

  async fetch(path, options) {
    const response = await fetch(this.base + path, options).catch(cutOff);
    if (response.ok) return response;
    const { error } = await response.json().catch(() => ({}));
    throw new Fault(
      error ?? `The server failed (${response.status}). Its log says why.`,
      response.status,
    );
  }

  /** What a page needs before its first run. */
  async start() {
    return (await this.fetch("start")).json();
  }

  /** A recording as a file: "gif" or "html". */
  async export(format, recording) {
    return (await this.post(format, recording)).blob();
  }

  post(action, values) {
    const headers = { "Content-Type": "application/json" };
    return this.fetch(action, { method: "POST", headers, body: JSON.stringify(values) });
  }

  /** Resolves to null if a newer question went out on `channel` meanwhile. */
  async ask(action, values, channel = action) {
    const number = this.cancel(channel);
    const isStale = () => this.newest.get(channel) !== number;
    try {
      const response = await this.post(action, {
        ...values,
        channel: `${PAGE_SECRET}/${channel}`,
        number,
      });
      const answer = response.status === 204 ? null : await response.json().catch(cutOff);
      return isStale() ? null : answer;
    } catch (fault) {
      if (isStale()) return null;
      throw fault;
    }
  }

  /** Make any answer stale that is still to come on `channel`. */
  cancel(channel) {
    this.newest.set(channel, ++this.asked);
    return this.asked;
  }

  async send(action, file, replaces = "") {
    if (file.size > 100e6) throw new Fault(`${file.name} is over the limit of 100 MB.`);
    const path = `${action}?${new URLSearchParams({ name: file.name })}`;
    return (
      await this.fetch(path, { method: "POST", body: file, headers: { "X-Replaces": replaces } })
    ).json();
  }
}
