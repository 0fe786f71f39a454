// The same few photos' captions at each checkpoint, under a slider. The value is `samples_json`'s.
// It lives in a shadow root, which Gradio leaves alone when the value changes in mid-drag.
const root = element.shadowRoot ?? element.attachShadow({ mode: "open" });
root.innerHTML = `<style>
  [hidden] { display: none !important; }
  h3 { margin: 6px 0 0; font-size: 16px; }
  p { margin: 0; font-size: 13px; color: var(--body-text-color-subdued); overflow-wrap: anywhere; }
  label { display: flex; align-items: center; gap: 12px; margin: 8px 0 16px; font-size: 14px; }
  .track { position: relative; flex: 1; min-width: 0; }
  input { width: 100%; margin: 0; accent-color: var(--slider-color); }
  .best { position: absolute; top: 100%; translate: -50%; font-size: 12px; line-height: 1; white-space: nowrap; }
  output { min-width: 12em; font-variant-numeric: tabular-nums; }
  .samples { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(340px, 100%), 1fr)); gap: 0 16px; }
  .sample { display: flex; gap: 12px; padding: 10px 0; border-top: 1px solid var(--border-color-primary); }
  img { flex: none; width: 104px; height: 104px; object-fit: contain; border-radius: 8px; }
  .caption { font-size: 14px; font-weight: 600; color: var(--body-text-color); }
  .start { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; overflow: hidden; }
</style>
<section hidden>
  <h3>Sample captions</h3><p>Validation photos, which training never sees.</p>
  <label>Checkpoint <span class="track">
    <input type="range" min="0" value="0" max="0" aria-label="Checkpoint"><span class="best">▲ best</span>
  </span><output></output></label>
  <div class="samples"></div>
</section>`;
const parts = ["section", "input", "output", ".samples", ".best"];
const [section, slider, step, list, mark] = parts.map((selector) => root.querySelector(selector));
const make = (tag, properties, ...children) => {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
};
let shown = { photos: [], checkpoints: [] };
let resting = 0;

// Download and Open in Explore take the checkpoint that is shown.
function tell(checkpoint) {
  if (element.dataset.shown === checkpoint) return;
  element.dataset.shown = checkpoint;
  trigger("input");
}

function draw() {
  const [first] = shown.checkpoints;
  const now = shown.checkpoints[slider.value];
  const at = (checkpoint, id) => checkpoint.samples?.find((sample) => sample.id === id) ?? {};
  const kept = ["best", "last"].find((name) => shown.kept[name] === now.step);
  const which = !kept ? "not kept" : shown.has_best ? `the ${kept}` : "kept";
  step.value = now.step ? `step ${now.step.toLocaleString("en")}, ${which}` : "the start";
  tell(`${now.step} ${shown.run}`);
  slider.setAttribute("aria-valuetext", step.value);
  const rows = shown.photos.map(({ id, image, reference }) => {
    const caption = now.samples ? at(now, id).caption : "(This step was not validated.)";
    const start = first.step === 0 && `At the start: ${at(first, id).caption || "(empty)"}`;
    const lines = [
      make("p", { className: "caption" }, caption || "(empty)"),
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
  // It follows the newest checkpoint and rests on the best at the end, unless the person moves it.
  const follows = next.run !== shown.run || Number(slider.value) === resting;
  shown = next;
  section.hidden = !shown.checkpoints.length;
  if (section.hidden) return tell("");
  const last = shown.checkpoints.length - 1;
  const best = shown.checkpoints.findIndex((checkpoint) => checkpoint.step === shown.kept.best);
  resting = shown.active || best < 0 ? last : best;
  slider.max = last;
  if (follows) slider.value = resting;
  mark.hidden = best < 0 || !shown.has_best;
  mark.style.left = `calc(8px + (100% - 16px) * ${last ? best / last : 0})`;
  draw();
}

slider.addEventListener("input", draw);
watch("value", load);
load();
