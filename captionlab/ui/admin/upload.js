// Sends a zip to the server's own route, then hands what it became, a folder or a run, to the tab.
const input = element.querySelector("input");
const note = element.querySelector("output");
const { route } = input.dataset;

input.addEventListener("change", () => {
  const [file] = input.files;
  if (!file) return;
  const request = new XMLHttpRequest(); // fetch reports no progress
  const root = new URL(window.gradio_config.root, location.href).pathname.replace(/\/$/, "");
  request.open("PUT", `${root}/admin/${route}?name=${encodeURIComponent(file.name)}`);
  request.setRequestHeader("Authorization", `Bearer ${sessionStorage["captionlab-admin"]}`);
  request.responseType = "json";
  note.className = "";
  request.upload.onprogress = ({ loaded, total }) => {
    note.value = loaded < total ? `Uploading: ${Math.floor((100 * loaded) / total)}%` : "Checking…";
  };
  request.onloadend = () => {
    const { [route]: taken, error } = request.response ?? {};
    note.className = taken ? "" : "fault";
    note.value = taken ? "" : (error ?? "The upload was cut off, or is too large for the server.");
    input.value = "";
    if (taken) {
      props.value = taken;
      trigger("submit");
    }
  };
  request.send(file);
});
