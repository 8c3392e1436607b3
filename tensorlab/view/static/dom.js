/**
 * Create an element. Strings among `children` become text nodes, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** @param {string} text @param {string} name @param {() => unknown} onClick */
export function createButton(text, name, onClick) {
  const button = createElement("button", { type: "button", title: name, "aria-label": name }, text);
  button.addEventListener("click", onClick);
  return button;
}

/** @param {string} name @param {string[]} options @param {(index: number) => void} onChange */
export function createSelect(name, options, onChange) {
  const children = options.map((option) => createElement("option", {}, option));
  const select = createElement("select", { title: name, "aria-label": name }, ...children);
  select.addEventListener("change", () => onChange(select.selectedIndex));
  return select;
}

/** @param {string} text @param {string | undefined} color */
export function createColoredText(text, color) {
  return color ? createElement("span", { style: `color:${color}` }, text) : text;
}

/**
 * Give `parent` these children. Where only text differs, the nodes stay, and so do their styles.
 * @param {ParentNode} parent @param {ChildNode[]} children
 */
export function updateChildren(parent, children) {
  if (parent.childNodes.length !== children.length) {
    parent.replaceChildren(...children);
    return;
  }
  for (const [number, current] of [...parent.childNodes].entries()) {
    const child = children[number];
    if (current instanceof Text && child instanceof Text) {
      if (current.data !== child.data) current.data = child.data;
    } else if (current instanceof Element && current.cloneNode().isEqualNode(child.cloneNode())) {
      updateChildren(current, [...child.childNodes]);
    } else {
      current.replaceWith(child);
    }
  }
}

/**
 * Size a canvas in CSS pixels, and return its cleared context in those units.
 * @param {HTMLCanvasElement} canvas @param {number} width @param {number} height
 */
export function resetCanvas(canvas, width, height, ratio = devicePixelRatio) {
  const [pixelWidth, pixelHeight] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== pixelWidth || canvas.height !== pixelHeight) {
    Object.assign(canvas, { width: pixelWidth, height: pixelHeight });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  }
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.reset();
  context.scale(ratio, ratio);
  return context;
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

export const MONOSPACE = "'DejaVu Sans Mono', Menlo, Consolas, monospace";
