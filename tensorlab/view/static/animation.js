// Moves copies of the cells from each table into the next one that shows the same tensor.

/** @import {PanelView} from "./panel_view.js" */
/** @import {Viewer} from "./viewer.js" */
import { clamp, createElement, resetCanvas } from "./dom.js";
import { listVisibleCells, paintCells } from "./paint_cells.js";

const FLIGHT_MILLISECONDS = 650;
const MAX_STAGGER_MILLISECONDS = 3200;
const CELL_STAGGER_MILLISECONDS = 70;

/** Return each storage table with the table that precedes it. @param {PanelView[]} views */
export function listTransitions(views) {
  const tables = views.filter(({ model }) => model.grid.data.isTable && !model.data.highlights);
  return tables.flatMap((destination, number) => {
    const { group, isStorage, valueName } = destination.model.data;
    const source = tables
      .slice(0, number)
      .findLast(({ model }) => model.data.group === group && model.data.valueName === valueName);
    return source && isStorage ? [{ source, destination }] : [];
  });
}

/** Return a function that converts a cell to pixels of `container`. @param {PanelView} view @param {HTMLElement} container */
function createLocator({ canvas, camera, model }, container) {
  const [inner, outer] = [canvas.getBoundingClientRect(), container.getBoundingClientRect()];
  const { leftMargin, topMargin } = model.grid.data;
  /** @param {import("./types.js").Position} position */
  return (position) => {
    const rectangle = camera.toPixels(model.grid.computeRectangle(position));
    rectangle.x += inner.left - outer.left + leftMargin;
    rectangle.y += inner.top - outer.top + topMargin;
    return rectangle;
  };
}

/** @param {Viewer} viewer @param {PanelView} source @param {PanelView} destination */
async function playTransition({ panelContainer, element }, source, destination) {
  const { model, camera, colorizer } = destination;
  const locateSource = createLocator(source, panelContainer);
  const locateDestination = createLocator(destination, panelContainer);
  // The cells arrive in memory order.
  const flights = listVisibleCells(model, camera, colorizer)
    .map((cell) => {
      const end = locateDestination(cell.position);
      const [origin] = source.findPositions(model.getTarget(cell.position));
      const offset = model.grid.evaluateQuantity("offset", cell.position);
      return { cell, offset, end, start: origin ? locateSource(origin) : end };
    })
    .sort((a, b) => a.offset - b.offset);
  const delay = Math.min(CELL_STAGGER_MILLISECONDS, MAX_STAGGER_MILLISECONDS / flights.length);
  const duration = FLIGHT_MILLISECONDS + delay * flights.length;
  const isReduced = matchMedia("(prefers-reduced-motion: reduce)").matches;
  const { color } = getComputedStyle(element);
  const overlay = createElement("canvas", { class: "tl-overlay" });
  panelContainer.append(overlay);
  destination.hidesCells = true;
  destination.viewer.repaintContent();

  const startTime = performance.now();
  for (let time = 0; time < duration && overlay.isConnected; time = performance.now() - startTime) {
    const cells = flights.flatMap(({ cell, start, end }, number) => {
      const progress = clamp((time - number * delay) / FLIGHT_MILLISECONDS, 0, 1);
      if (progress === 0 || (progress < 1 && (start === end || isReduced))) return [];
      const eased = progress * progress * (3 - 2 * progress);
      const x = start.x + (end.x - start.x) * eased;
      const y = start.y + (end.y - start.y) * eased;
      const style = progress < 1 ? { ...cell.style, opacity: 0.9, textColor: "#000" } : cell.style;
      return [{ ...cell, style, rectangle: { ...end, x, y } }];
    });
    paintCells(
      resetCanvas(overlay, panelContainer.clientWidth, panelContainer.clientHeight),
      cells,
      color,
    );
    await new Promise(requestAnimationFrame);
  }
  destination.hidesCells = false;
  destination.viewer.repaintContent();
  await new Promise(requestAnimationFrame);
  overlay.remove();
}

/** @param {Viewer} viewer */
export async function playAnimation(viewer) {
  viewer.fitPanels();
  for (const { source, destination } of listTransitions(viewer.views)) {
    await playTransition(viewer, source, destination);
  }
}
