// Elements are built here and never parsed from strings, so typed words and file names stay text.

function fill(element, properties, children) {
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null)
      element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** `h("p.note.small", {title}, ...children)` */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, properties, children);
}

export function svg(tag, properties = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);
}

export const icon = (d) =>
  svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d }));
export const button = (label, onclick, properties = {}) =>
  h("button", { type: "button", onclick, ...properties }, label);
export const field = (label, input) => h("label.field", {}, h("span", {}, label), input);
export const note = (...children) => h("p.note", {}, ...children);

/** `options` are [value, label] pairs. */
export const menu = (options, properties) =>
  h(
    "select",
    properties,
    options.map(([value, label]) => h("option", { value }, label)),
  );

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const upTo = (count) => Array.from({ length: count }, (_, index) => index);
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const prefersStill = () => matchMedia("(prefers-reduced-motion: reduce)").matches;

export class Emitter extends EventTarget {
  on(name, listener) {
    this.addEventListener(name, (event) => listener(event.detail));
  }

  emit(name, detail) {
    this.dispatchEvent(new CustomEvent(name, { detail }));
  }
}

/** Put `content` in a shadow root, where the page's styles cannot reach it. */
export function isolated(styles, content) {
  const host = h("div");
  host.attachShadow({ mode: "open" }).append(h("style", {}, styles), content);
  return host;
}
