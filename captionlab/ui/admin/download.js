async (run) => {
  const root = new URL(window.gradio_config.root, location.href).pathname.replace(/\/$/, "");
  const response = await fetch(`${root}/admin/model?run=${encodeURIComponent(run)}`, {
    headers: { Authorization: `Bearer ${sessionStorage["captionlab-admin"]}` },
  });
  if (!response.ok) return alert((await response.json()).error);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = `${run}.zip`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
