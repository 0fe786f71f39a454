// Runs once, in the hidden component whose value is the visitor's `Choices`, as JSON.
// That value is the tab's one state. A control only changes it, and is then redrawn from it.
const KEY = "captionlab-tradeoff";
const PLOT = "#tradeoff-plot .js-plotly-plot";

function choose(changes) {
  const current = JSON.parse(props.value || "{}");
  // Curves and points belong to one sweep, and so do the axes that suit it.
  const kept = "sweep" in changes ? { layers: current.layers } : current;
  if (changes.page === "next") changes.page = (current.page ?? 0) + 1;
  props.value = JSON.stringify({ ...kept, ...changes });
  trigger("input");
}

addEventListener("captionlab:choose", ({ detail }) => choose(detail));

// A reload comes back to the same picture.
addEventListener("pagehide", () => (sessionStorage[KEY] = props.value));
if (sessionStorage[KEY]) {
  props.value = sessionStorage[KEY];
  trigger("input");
}

function choosePoint({ points }) {
  if (!points[0].customdata) return;
  const [curve, point] = points[0].customdata;
  choose({ curve, point });
  const column = document.querySelector("#point-column");
  const isBelow = column.offsetLeft <= column.previousElementSibling.offsetLeft;
  if (isBelow) column.scrollIntoView();
}

// gr.Plot reports no clicks, and may replace its Plotly element whenever the figure changes.
// So the listener is put on whichever element the pointer is over.
document.addEventListener("pointerover", ({ target }) => {
  const plot = target.closest?.(PLOT);
  plot?.removeListener?.("plotly_click", choosePoint);
  plot?.on?.("plotly_click", choosePoint);
});
