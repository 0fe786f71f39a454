// gr.Plot reports no clicks, and may replace its Plotly element whenever the figure changes.
// So the listener is put on whichever element the pointer is over.
const choose = ({ points }) => {
  const offset = points.find((point) => point.customdata !== undefined)?.customdata;
  if (offset !== undefined) trigger("select", { offset });
};
document.addEventListener("pointerover", (event) => {
  const plot = event.target.closest?.("#tradeoff-plot .js-plotly-plot");
  plot?.removeListener?.("plotly_click", choose);
  plot?.on?.("plotly_click", choose);
});
