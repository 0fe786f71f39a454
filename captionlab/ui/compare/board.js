// Runs once, as the board's js_on_load. The server replaces the board's HTML at every change.
const PLAY_MS = 4000;
let frame = 0;

function show(share) {
  const board = element.querySelector(".board");
  if (!board) return;
  const now = share * Number(board.dataset.total);
  board.querySelector("input").value = 1000 * share;
  board.querySelector("output").textContent = `${now.toFixed(1)} ms`;
  for (const lane of board.querySelectorAll(".lane")) {
    lane.style.setProperty("--done", Math.min(now / Number(lane.dataset.ms), 1));
    const drafts = [...lane.querySelectorAll("p")];
    const current = drafts.findLast((draft) => Number(draft.dataset.at) <= now);
    for (const draft of drafts) draft.hidden = draft !== current;
  }
}

function play() {
  cancelAnimationFrame(frame);
  const start = performance.now();
  const tick = () => {
    const share = Math.min((performance.now() - start) / PLAY_MS, 1);
    show(share);
    if (share < 1) frame = requestAnimationFrame(tick);
  };
  tick();
}

element.addEventListener("click", (event) => {
  if (event.target.closest(".clock button")) play();
});
element.addEventListener("input", (event) => {
  cancelAnimationFrame(frame);
  show(event.target.value / 1000);
});
watch("value", () => {
  if (matchMedia("(prefers-reduced-motion: reduce)").matches) show(1);
  else play();
});
