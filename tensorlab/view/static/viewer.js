/** @import {Host, SceneData, Target} from "./types.js" */
import { clamp, createElement } from "./dom.js";
import { Inspector } from "./inspector.js";
import { Navigator } from "./navigator.js";
import { PanelModel } from "./panel_model.js";
import { PanelView } from "./panel_view.js";
import { createLegend, createToolbar } from "./toolbar.js";

const PANEL_GAP = 20;
const MIN_IMAGE_WIDTH = 260;
const MIN_IMAGE_HEIGHT = 200;
const WIDE_VALUE_CELL_WIDTH = 72;

/** The linked panels of one scene, with their toolbar, inspector and legend. */
export class Viewer {
  /** @type {Target | null} */
  hover = null;
  frameRequest = 0;
  width = 0;

  /** @param {SceneData} scene @param {Host} host */
  constructor(scene, host) {
    this.scene = scene;
    this.host = host;
    this.selection = scene.selection;
    this.views = scene.panels.map(
      (data, number) => new PanelView(new PanelModel(data, number, host), this),
    );
    this.activeView = this.views[this.views.length - 1];
    this.navigator = new Navigator(this);
    this.inspector = new Inspector(this);
    this.alert = createElement("div", { class: "tl-alert", role: "alert" });
    this.panelContainer = createElement("div", { class: "tl-panels" });
    for (const { element, model } of this.views) {
      if (model.data.startsRow)
        this.panelContainer.append(createElement("div", { class: "tl-break" }));
      this.panelContainer.append(element);
    }
    // The attribute keeps JupyterLab's shortcuts from taking the viewer's keys.
    this.element = createElement("div", {
      class: "tl-viewer",
      "data-lm-suppress-shortcuts": "true",
    });
    this.element.append(
      createToolbar(this),
      this.alert,
      this.panelContainer,
      this.inspector.element,
      createLegend(this),
    );
    Object.assign(this.element, { viewer: this }); // For tests and benchmarks.
    // viewer.css gives `color` a transition, so this event follows any change of theme.
    this.element.addEventListener("transitionend", (event) => {
      if (event.target === this.element) this.repaintContent();
    });
    // JupyterLab hides the page while it switches themes, which cancels that transition.
    this.themeObserver = new MutationObserver(() => this.repaintContent());
    this.themeObserver.observe(document.body, { attributeFilter: ["style", "data-jp-theme-name"] });
    this.resizeObserver = new ResizeObserver(() => {
      if (this.element.clientWidth !== this.width) requestAnimationFrame(() => this.resizePanels());
    });
    this.resizeObserver.observe(this.element);
  }

  dispose() {
    this.themeObserver.disconnect();
    this.resizeObserver.disconnect();
    cancelAnimationFrame(this.frameRequest);
    this.element.remove();
  }

  /** Paint for the first time; `previous` gives its cameras to equal grids. @param {Viewer | null} previous */
  start(previous) {
    this.resizePanels();
    for (const { camera } of this.views) {
      const match = previous?.views.find((view) => view.camera.grid.key === camera.grid.key);
      if (match) camera.copyFrom(match.camera);
    }
    if (JSON.stringify(this.selection) !== JSON.stringify(previous?.selection)) {
      this.showSelection(this.selection);
    }
    this.paint();
  }

  resizePanels() {
    const isFirstLayout = this.width === 0;
    if (!this.element.clientWidth) return;
    this.width = this.element.clientWidth;
    const images = this.views.filter((view) => !view.baseModel.grid.data.isTable);
    const imageCount = images.length;
    const maxColumnCount = Math.max(
      Math.floor((this.width + PANEL_GAP) / (MIN_IMAGE_WIDTH + PANEL_GAP)),
      1,
    );
    const rowCount = Math.ceil(imageCount / maxColumnCount);
    const columnCount = Math.ceil(imageCount / rowCount);
    const imageWidth = Math.floor((this.width - PANEL_GAP * (columnCount - 1)) / columnCount) - 1;
    const fittingHeight = Math.max(...images.map((view) => view.measureHeight(imageWidth)));
    const imageHeight = clamp(fittingHeight, MIN_IMAGE_HEIGHT, rowCount > 1 ? 290 : 410);
    for (const view of this.views) {
      const { isTable } = view.baseModel.grid.data;
      if (!isTable) view.element.style.width = `${imageWidth}px`;
      view.resize(isTable ? this.width : imageWidth, imageHeight);
      if (isFirstLayout) view.camera.goHome();
    }
    if (isFirstLayout && this.scene.startsZoomed) this.zoomToSelection();
    this.schedulePaint();
  }

  /** Run `task`, show its error if it fails, and repaint. @param {() => unknown} task */
  async runTask(task) {
    try {
      await task();
    } catch (error) {
      this.alert.textContent = error instanceof Error ? error.message : String(error);
    }
    this.schedulePaint();
  }

  /** @param {PanelView} view */
  setActiveView(view) {
    this.activeView = view;
  }

  /** @param {Target | null} target */
  setHover(target) {
    if (JSON.stringify(target) === JSON.stringify(this.hover)) return;
    this.hover = target;
    this.schedulePaint();
  }

  /** Select `target` and tell the host. @param {Target | null} target @param {PanelView} [origin] */
  select(target, origin) {
    this.showSelection(target, origin);
    this.host.onSelect(target);
  }

  /**
   * Outline `target`, and bring it into view in each panel but `origin`.
   * @param {Target | null} target @param {PanelView} [origin]
   */
  showSelection(target, origin) {
    this.selection = target;
    this.hover = null;
    this.alert.textContent = "";
    for (const view of this.views) {
      const { camera } = view;
      const [position] = view.findPositions(target);
      if (!position || camera.grid.key === origin?.camera.grid.key) continue;
      const rectangle = camera.grid.computeRectangle(position);
      if (camera.grid.data.isTable) {
        camera.reveal(rectangle);
      } else {
        const followsZoom = origin && !origin.camera.isHome && !origin.camera.grid.data.isTable;
        camera.centerOn(rectangle, followsZoom ? origin.camera.scale : camera.scale);
      }
      view.isContentStale ||= !camera.showsAll;
    }
    this.schedulePaint();
  }

  /** Zoom each image until the values around the selection are legible. */
  zoomToSelection() {
    for (const view of this.views) {
      const { camera } = view;
      const [position] = view.findPositions(this.selection);
      if (!position || camera.grid.data.isTable) continue;
      const { dtype } = view.model.data;
      const cellWidth = /int8|int16|bool/.test(dtype) ? 0 : WIDE_VALUE_CELL_WIDTH;
      const scale = Math.max(camera.scale, 1, cellWidth / camera.grid.columns.unit);
      camera.centerOn(camera.grid.computeRectangle(position), scale);
    }
    this.repaintContent();
  }

  /** Zoom at the selection if it is in view, else at the centre. @param {number} factor */
  zoomBy(factor, views = this.views) {
    for (const view of new Map(views.map((each) => [each.camera.grid.key, each])).values()) {
      const { camera } = view;
      const [position] = view.findPositions(this.selection);
      const cell = position && camera.toPixels(camera.grid.computeRectangle(position));
      if (cell && cell.x >= 0 && cell.y >= 0 && cell.x < camera.width && cell.y < camera.height) {
        camera.zoomBy(factor, cell.x + cell.width / 2, cell.y + cell.height / 2);
        camera.reveal(camera.grid.computeRectangle(position));
      } else {
        camera.zoomBy(factor);
      }
      this.onCameraChange(view);
    }
  }

  fitPanels() {
    for (const view of this.views) view.camera.goHome();
    this.repaintContent();
  }

  /** Move the cameras of equal grids with that of `origin`. @param {PanelView} origin */
  onCameraChange(origin) {
    for (const view of this.views) {
      if (view.camera.grid.key !== origin.camera.grid.key) continue;
      view.camera.copyFrom(origin.camera);
      view.isContentStale = true;
    }
    this.schedulePaint();
  }

  repaintContent() {
    for (const view of this.views) view.isContentStale = true;
    this.schedulePaint();
  }

  schedulePaint() {
    this.frameRequest ||= requestAnimationFrame(() => {
      this.frameRequest = 0;
      this.paint();
    });
  }

  paint() {
    if (!this.width) return;
    const { color } = getComputedStyle(this.element);
    for (const view of this.views) view.paint(color);
    this.inspector.update();
  }
}
