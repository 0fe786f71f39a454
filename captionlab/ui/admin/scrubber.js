// The same few photos' captions at each checkpoint, under a slider. The value is `samples_json`'s.
// It lives in a shadow root, which Gradio leaves alone when the value changes in mid-drag.
const root = element.shadowRoot ?? element.attachShadow({ mode: "open" });
root.innerHTML = `<style>
  [hidden] { display: none !important; }
  h3 { margin: 6px 0 0; font-size: 16px; }
  p { margin: 0; font-size: 13px; color: var(--body-text-color-subdued); overflow-wrap: anywhere; }
  label { display: flex; align-items: center; gap: 12px; margin: 8px 0; font-size: 14px; }
  input { flex: 1; min-width: 0; accent-color: var(--slider-color); }
  output { min-width: 6em; font-variant-numeric: tabular-nums; }
  .samples { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)); gap: 0 16px; }
  .sample { display: flex; gap: 12px; padding: 10px 0; border-top: 1px solid var(--border-color-primary); }
  img { flex: none; width: 104px; height: 104px; object-fit: contain; border-radius: 8px; }
  .caption { font-size: 14px; font-weight: 600; color: var(--body-text-color); }
  .start { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden; }
</style>
<section hidden>
  <h3>Sample captions</h3><p>Validation photos, which training never sees.</p>
  <label>Checkpoint <input type="range" min="0" value="0" max="0"><output></output></label>
  <div class="samples"></div>
</section>`;
const [section, slider, step, list] = ["section", "input", "output", ".samples"].map((selector) =>
  root.querySelector(selector),
);
const make = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};
let shown = { photos: [], checkpoints: [] };

function draw() {
  const [first] = shown.checkpoints;
  const now = shown.checkpoints[slider.value];
  const at = (checkpoint, id) => checkpoint.samples.find((sample) => sample.id === id) ?? {};
  step.value = now.step ? `step ${now.step.toLocaleString("en")}` : "the start";
  slider.setAttribute("aria-valuetext", step.value);
  const rows = shown.photos.map(({ id, image, reference }) => {
    const { caption, right } = at(now, id);
    const start = first.step === 0 && `At the start: ${at(first, id).caption || "(empty)"}`;
    const lines = [
      make("p", { className: "caption" }, caption || "(empty)"),
      right && make("p", { className: "right" }, `${right} claims agree with its references.`),
      start && make("p", { className: "start", title: start }, start),
      make("p", {}, `A reference: ${reference}`),
    ];
    const picture = image ? [make("img", { src: image, alt: id })] : [];
    const text = make("div", {}, ...lines.filter(Boolean));
    return make("div", { className: "sample" }, ...picture, text);
  });
  list.replaceChildren(...rows);
}

function load() {
  const next = JSON.parse(props.value || '{"checkpoints": []}');
  // It follows the newest checkpoint, unless the person has gone back to an earlier one.
  const follows = slider.value === slider.max || next.run !== shown.run;
  shown = next;
  section.hidden = !shown.checkpoints.length;
  if (section.hidden) return;
  slider.max = shown.checkpoints.length - 1;
  if (follows) slider.value = slider.max;
  draw();
}

slider.addEventListener("input", draw);
watch("value", load);
load();
