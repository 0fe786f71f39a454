// gr.Plot reports no clicks, and may replace its Plotly element whenever the figure changes.
// So the listener is put on whichever element the pointer is over.
const PLOT = "#tradeoff-plot .js-plotly-plot";
const choose = ({ points }) => {
  const { x, y } = points[0];
  // Several curves can share a point. The one that is drawn last is the one that is seen.
  const under = document
    .querySelector(PLOT)
    ._fullData.filter((trace) => trace.visible === true && trace.customdata)
    .flatMap((trace) => trace.customdata.filter((_, at) => trace.x[at] === x && trace.y[at] === y));
  if (!under.length) return;
  trigger("select", { offset: under.at(-1) });
  const column = document.querySelector("#point-column");
  const isBelow = column.offsetLeft <= column.previousElementSibling.offsetLeft;
  if (isBelow) column.scrollIntoView();
};
document.addEventListener("pointerover", (event) => {
  const plot = event.target.closest?.(PLOT);
  plot?.removeListener?.("plotly_click", choose);
  plot?.on?.("plotly_click", choose);
});
