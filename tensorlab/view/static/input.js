// Mouse, touch and keyboard input of one panel.

/** @import {PanelView} from "./panel_view.js" */

const DRAG_THRESHOLD = 4;
const KEY_PAN_DISTANCE = 60;
export const ZOOM_FACTOR = 2;

/** @type {Record<string, [number, number]>} */
const ARROW_DIRECTIONS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export const KEYBOARD_HELP =
  "Arrow keys move the selection; with Shift they pan. + and - zoom, Enter zooms to the " +
  "selection, 0 fits. N, P and W go to the next, previous and worst mismatch. Escape deselects.";

/** @param {PanelView} view */
export function listenToPointer(view) {
  const { canvas, viewer } = view;
  /** @type {Map<number, {x: number, y: number}>} The pressed pointers. */
  const pointers = new Map();
  let isDragging = false;
  let capturesWheel = false;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, view.toViewportPoint(event));
    isDragging = pointers.size > 1;
    capturesWheel = !view.model.grid.data.isTable;
  });

  canvas.addEventListener("pointermove", (event) => {
    const point = view.toViewportPoint(event);
    const previous = pointers.get(event.pointerId);
    if (!previous) {
      viewer.inspector.pointerY = event.clientY;
      viewer.setHover(view.findTarget(point));
      return;
    }
    isDragging ||= Math.hypot(point.x - previous.x, point.y - previous.y) > DRAG_THRESHOLD;
    if (!isDragging) return;
    const other = [...pointers.values()].find((pointer) => pointer !== previous);
    if (other) {
      const distance = Math.hypot(point.x - other.x, point.y - other.y);
      const previousDistance = Math.hypot(previous.x - other.x, previous.y - other.y);
      view.camera.zoomBy(distance / Math.max(previousDistance, 1), other.x, other.y);
    } else {
      view.camera.panBy(previous.x - point.x, previous.y - point.y);
    }
    pointers.set(event.pointerId, point);
    viewer.onCameraChange(view);
  });

  canvas.addEventListener("pointerup", (event) => {
    if (!pointers.delete(event.pointerId) || isDragging) return;
    viewer.select(view.findTarget(view.toViewportPoint(event)), view);
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => {
    capturesWheel = false;
    viewer.setHover(null);
  });
  canvas.addEventListener("dblclick", () => viewer.zoomToSelection());
  // A notebook moves the focus to its cell on mousedown.
  canvas.addEventListener("mousedown", (event) => {
    event.preventDefault();
    event.stopPropagation();
    canvas.focus({ preventScroll: true });
  });

  // The wheel scrolls the page, unless Ctrl is held (as in a pinch) or an image was just clicked.
  canvas.addEventListener(
    "wheel",
    (event) => {
      const isZoomingOutOfHome = event.deltaY > 0 && view.camera.isHome;
      if (!(event.ctrlKey || event.metaKey || (capturesWheel && !isZoomingOutOfHome))) return;
      event.preventDefault();
      const delta =
        event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * 30;
      const { x, y } = view.toViewportPoint(event);
      // A pinch sends small deltas, and a mouse wheel about 100 for each notch.
      const exponent =
        -Math.sign(delta) * Math.min(Math.abs(delta) / 100, Math.max(Math.abs(delta) / 250, 0.4));
      view.camera.zoomBy(Math.exp(exponent), x, y);
      viewer.onCameraChange(view);
    },
    { passive: false },
  );
}

/** Return what a key does, or undefined. @param {PanelView} view @param {KeyboardEvent} event */
function findKeyAction(view, { key, shiftKey }) {
  const { viewer, camera } = view;
  if (key in ARROW_DIRECTIONS) {
    const [deltaX, deltaY] = ARROW_DIRECTIONS[key];
    if (!shiftKey) return () => view.moveSelection(deltaX, deltaY);
    return () => {
      camera.panBy(deltaX * KEY_PAN_DISTANCE, deltaY * KEY_PAN_DISTANCE);
      viewer.onCameraChange(view);
    };
  }
  /** @type {Record<string, () => unknown>} */
  const actions = {
    "+": () => viewer.zoomBy(ZOOM_FACTOR, [view]),
    "=": () => viewer.zoomBy(ZOOM_FACTOR, [view]),
    "-": () => viewer.zoomBy(1 / ZOOM_FACTOR, [view]),
    0: () => viewer.fitPanels(),
    enter: () => viewer.zoomToSelection(),
    escape: () => viewer.select(null),
    n: () => viewer.navigator.stepToMismatch(1),
    p: () => viewer.navigator.stepToMismatch(-1),
    w: () => viewer.navigator.goToWorstMismatch(),
  };
  return shiftKey && key === "Enter" ? undefined : actions[key.toLowerCase()];
}

/** @param {PanelView} view */
export function listenToKeyboard(view) {
  view.canvas.addEventListener("keydown", (event) => {
    const action = findKeyAction(view, event);
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  });
}
