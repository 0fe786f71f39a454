// Sends a zip to the server's own route, then hands the unpacked folder to the form.
const input = element.querySelector("input");
const note = element.querySelector("output");

input.addEventListener("change", () => {
  const [file] = input.files;
  if (!file) return;
  const request = new XMLHttpRequest(); // fetch reports no progress
  const root = new URL(window.gradio_config.root, location.href).pathname.replace(/\/$/, "");
  request.open("PUT", `${root}/admin/dataset?name=${encodeURIComponent(file.name)}`);
  request.setRequestHeader("Authorization", `Bearer ${sessionStorage["captionlab-admin"]}`);
  request.responseType = "json";
  request.upload.onprogress = ({ loaded, total }) => {
    note.value = loaded < total ? `Uploading: ${Math.floor((100 * loaded) / total)}%` : "Unpacking…";
  };
  request.onloadend = () => {
    const { dataset, error } = request.response ?? {};
    note.value = dataset ? "" : (error ?? "The upload was cut off, or is too large for the server.");
    input.value = "";
    if (dataset) {
      props.value = dataset;
      trigger("submit");
    }
  };
  request.send(file);
});
