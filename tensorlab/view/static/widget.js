// Connects a viewer to view/widget.py through anywidget's model.

/** @import {Host, SceneData} from "./types.js" */
import { createElement } from "./dom.js";
import { Viewer } from "./viewer.js";

/**
 * @typedef {object} Model
 * @property {{kernel?: any}} [widget_manager] JupyterLab's has the kernel connection.
 * @property {(name: string) => any} get
 * @property {(name: string, value: unknown) => void} set
 * @property {() => void} save_changes
 * @property {(message: object, callbacks?: object, buffers?: ArrayBuffer[]) => void} send
 * @property {(event: string, callback: (...values: any[]) => void) => void} on
 *
 * @typedef {{version: number, header: string, footer: string, scene: SceneData | null}} Content
 */

const SAVE_DELAY_MILLISECONDS = 250;
const RELEASE_DELAY_MILLISECONDS = 5000;

/** Return a function that sends a message to Python and resolves to the reply. @param {Model} model */
function createRequester(model) {
  /** @type {Map<string, PromiseWithResolvers<any>>} */
  const pending = new Map();
  model.on("msg:custom", ({ id, result, error, paths }, /** @type {DataView[]} */ buffers) => {
    const request = pending.get(id);
    pending.delete(id);
    for (const [number, path] of (paths ?? []).entries()) {
      const parent = path
        .slice(0, -1)
        .reduce((/** @type {any} */ node, /** @type {string} */ key) => node[key], result);
      parent[path.at(-1)] = buffers[number];
    }
    if (error) request?.reject(new Error(error));
    else request?.resolve(result.value);
  });
  /** @param {object} message */
  return (message) => {
    const id = String(Math.random());
    const request = Promise.withResolvers();
    pending.set(id, request);
    model.send({ ...message, id });
    return request.promise;
  };
}

/**
 * Call `onLoss` when the kernel restarts, crashes or shuts down.
 * @param {Model} model @param {AbortSignal} signal @param {() => void} onLoss
 */
function watchKernel(model, signal, onLoss) {
  const kernel = model.widget_manager?.kernel;
  const checkStatus = () => /restarting|terminating|dead/.test(kernel.status) && onLoss();
  kernel?.statusChanged.connect(checkStatus);
  kernel?.disposed.connect(onLoss);
  signal.addEventListener("abort", () => {
    kernel?.statusChanged.disconnect(checkStatus);
    kernel?.disposed.disconnect(onLoss);
  });
}

/** Create the widget definition for one model. */
export function createWidget() {
  let viewCount = 0;

  /** @param {{model: Model, el: HTMLElement, signal: AbortSignal}} options */
  function render({ model, el, signal }) {
    if (signal.aborted) return;
    const request = createRequester(model);
    const [header, footer] = [createElement("div"), createElement("div")];
    const root = createElement(
      "div",
      { class: "tl-picture tex2jax_ignore mathjax_ignore" },
      header,
      footer,
    );
    /** @type {Viewer | null} */
    let viewer = null;
    let saveTimer = 0;
    let contentRequest = 0;

    function showContent() {
      contentRequest = 0;
      /** @type {Content} */
      const { version, scene, ...markup } = model.get("_content");
      header.innerHTML = markup.header;
      footer.innerHTML = markup.footer;
      /** @type {Host} */
      const host = {
        request: (message) => request({ ...message, version }),
        getCode: () => model.get("code"),
        getSvg: () => request({ type: "draw_svg", version }),
        onSelect(target) {
          model.set("_target", target);
          model.save_changes();
        },
      };
      const previous = viewer;
      viewer = scene && new Viewer({ ...scene, selection: model.get("_target") }, host);
      if (viewer) header.after(viewer.element);
      viewer?.start(previous);
      previous?.dispose();
    }

    // Of pictures that arrive within one frame, only the last is drawn.
    model.on("change:_content", () => {
      contentRequest ||= requestAnimationFrame(showContent);
    });
    model.on("change:_target", async () => {
      await null; // The same message may change the content too.
      const target = model.get("_target");
      if (
        viewer &&
        !contentRequest &&
        JSON.stringify(target) !== JSON.stringify(viewer.selection)
      ) {
        viewer.showSelection(target);
        viewer.zoomToSelection();
      }
    });
    model.on("change:_content change:_target", () => {
      clearTimeout(saveTimer);
      saveTimer = setTimeout(
        () => model.send({ type: "update_saved_copy" }),
        SAVE_DELAY_MILLISECONDS,
      );
    });
    // The saved copy's style sheet shows either the widget or the copy, depending on this class.
    el.classList.add("tl-connected");
    watchKernel(model, signal, () => el.classList.remove("tl-connected"));
    el.append(root);
    showContent();

    viewCount++;
    signal.addEventListener("abort", () => {
      cancelAnimationFrame(contentRequest);
      viewer?.dispose();
      viewCount--;
      setTimeout(() => viewCount || model.send({ type: "release" }), RELEASE_DELAY_MILLISECONDS);
    });
  }
  return { render };
}
