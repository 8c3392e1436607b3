/** @import {PanelView} from "./panel_view.js" */
import { Camera } from "./camera.js";
import { createElement, resetCanvas } from "./dom.js";
import { listVisibleCells, paintCells } from "./paint_cells.js";
import { ImagePainter, paintMarkers } from "./paint_image.js";

const MAX_WIDTH = 104;
const MAX_HEIGHT = 78;

/** The whole panel in a corner, with the viewport outlined. Dragging in it pans the panel. */
export class Minimap {
  canvas = createElement("canvas", { class: "tl-minimap", "aria-hidden": "true" });
  painter = new ImagePainter();

  /** @param {PanelView} view */
  constructor(view) {
    this.view = view;
    this.canvas.addEventListener("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.panToPointer(event);
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (this.canvas.hasPointerCapture(event.pointerId)) this.panToPointer(event);
    });
  }

  createCamera() {
    const { grid } = this.view.model;
    const camera = new Camera(grid);
    camera.scale = Math.min(MAX_WIDTH / grid.columns.length, MAX_HEIGHT / grid.rows.length);
    camera.width = Math.ceil(grid.columns.length * camera.scaleX);
    camera.height = Math.ceil(grid.rows.length * camera.scaleY);
    return camera;
  }

  /** @param {PointerEvent} event */
  panToPointer(event) {
    const point = this.createCamera().toGridPoint(event.offsetX, event.offsetY);
    this.view.camera.centerOn({ ...point, width: 0, height: 0 });
    this.view.viewer.onCameraChange(this.view);
  }

  /** @param {string} textColor */
  paint(textColor) {
    const { camera: mainCamera, model, colorizer } = this.view;
    this.canvas.toggleAttribute("hidden", mainCamera.showsAll);
    if (this.canvas.hidden) return;
    const camera = this.createCamera();
    const context = resetCanvas(this.canvas, camera.width, camera.height);
    if (model.grid.data.isTable) {
      paintCells(
        context,
        listVisibleCells(model, camera, colorizer).map(({ rectangle, style }) => ({
          rectangle: { ...rectangle, width: rectangle.width + 1, height: rectangle.height + 1 },
          style: { color: style.color, opacity: style.opacity },
          lines: [],
        })),
        textColor,
      );
    } else {
      const [overview] = model.regions;
      context.drawImage(this.painter.paintRegions(camera, [overview], colorizer), 0, 0);
      paintMarkers(context, camera, model, overview, colorizer.palette.failure, 3);
    }
    const { x, y, width, height } = camera.toPixels({
      x: mainCamera.x,
      y: mainCamera.y,
      width: mainCamera.width / mainCamera.scaleX,
      height: mainCamera.height / mainCamera.scaleY,
    });
    const [boxWidth, boxHeight] = [Math.max(width, 5), Math.max(height, 5)];
    context.beginPath();
    context.rect(x + (width - boxWidth) / 2, y + (height - boxHeight) / 2, boxWidth, boxHeight);
    Object.assign(context, { strokeStyle: "#000", lineWidth: 3 }).stroke();
    Object.assign(context, { strokeStyle: "#fff", lineWidth: 1.5 }).stroke();
  }
}
