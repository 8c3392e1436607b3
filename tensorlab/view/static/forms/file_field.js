// A path field with an upload button. The other half is view/debugger_upload.py.

/** @import {Model} from "../widget.js" */

// Jupyter drops a message of more than 10 MiB, and closes the connection.
const CHUNK_BYTES = 4 << 20;

/** @typedef {{send(message: object, callbacks: undefined, buffers: ArrayBuffer[]): void}} Sender */

/** @param {{model: Model & Sender, el: HTMLElement}} options */
function render({ model, el }) {
  el.classList.add("tl-file-field", "jupyter-widgets");
  el.innerHTML = `
    <label><b></b><input type="text" spellcheck="false"
      placeholder="type a path and press Enter, or drop a file here"></label>
    <button type="button" class="jupyter-button">Upload…</button>
    <input type="file" hidden>
    <progress hidden></progress>
    <span role="status"></span>`;
  const [text, picker] = el.querySelectorAll("input");
  const button = /** @type {HTMLButtonElement} */ (el.querySelector("button"));
  const progress = /** @type {HTMLProgressElement} */ (el.querySelector("progress"));
  const status = /** @type {HTMLElement} */ (el.querySelector("span"));
  const label = /** @type {HTMLElement} */ (el.querySelector("b"));
  label.textContent = model.get("description");
  button.classList.add(`tl-${model.get("description")}_upload`);

  /** @type {{id: string, file: File} | null} */
  let upload = null;

  function showState() {
    text.value = model.get("value");
    status.textContent = model.get("status");
  }

  /** @param {File | undefined} file */
  function startUpload(file) {
    if (!file) return;
    upload = { id: String(Math.random()), file };
    status.textContent = "waiting for the kernel";
    model.send({ type: "start", id: upload.id, name: file.name, size: file.size });
  }

  // Python asks for each chunk in turn, so that no more than one is ever in flight.
  model.on("msg:custom", async ({ type, id, offset }) => {
    if (!upload || upload.id !== id) return;
    const { file } = upload;
    progress.hidden = type !== "request_chunk";
    if (progress.hidden) return showState();
    progress.value = offset / file.size;
    status.textContent = `${(offset / 1e6).toFixed(0)} of ${(file.size / 1e6).toFixed(0)} MB`;
    try {
      const chunk = await file.slice(offset, offset + CHUNK_BYTES).arrayBuffer();
      model.send({ type: "chunk", id }, undefined, [chunk]);
    } catch (error) {
      model.send({ type: "fail", id, reason: String(error) });
    }
  });

  const submit = () => model.send({ type: "submit", value: text.value });
  text.addEventListener("keydown", (event) => {
    event.stopPropagation();
    if (event.key === "Enter") submit();
  });
  text.addEventListener("blur", () => text.value !== model.get("value") && submit());
  button.addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    startUpload(picker.files?.[0]);
    picker.value = ""; // Choosing the same file again must upload it again.
  });
  el.addEventListener("dragover", (event) => event.preventDefault());
  el.addEventListener("drop", (event) => {
    event.preventDefault();
    event.stopPropagation();
    startUpload(event.dataTransfer?.files[0]);
  });
  model.on("change:value", showState);
  model.on("change:status", () => {
    status.textContent = model.get("status");
  });
  showState();
}

export default { render };
