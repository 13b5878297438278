// Builds and updates elements. A string only ever becomes a text node, so nothing from a cluster is markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Child | Child[]} Children */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/**
 * An attribute whose name starts with "--" is a CSS variable: the page's policy forbids style attributes.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...Children} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {Children[]} children */
function present(children) {
  return children.flat().flatMap((child) => (child ? [child] : []));
}

/**
 * Gives parent these children by changing only what differs, so that a refresh keeps the focus and the selection.
 * Listeners are not carried over: use links in what is drawn this way.
 * @param {Element} parent
 * @param {...Children} children
 */
export function draw(parent, ...children) {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  wanted.forEach((node, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName) old.replaceWith(node);
    else if (old instanceof HTMLElement && node instanceof HTMLElement) update(old, node);
    else if (old.nodeValue !== node.nodeValue) old.nodeValue = node.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} wanted
 */
function update(old, wanted) {
  for (const name of old.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = wanted.style.cssText;
    else old.setAttribute(name, value);
  }
  draw(old, [...wanted.childNodes]);
}

/** @param {string} id One of index.html's. */
export function region(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} title
 * @param {Children} remark
 * @param {...Children} content
 */
export function panel(title, remark, ...content) {
  return h("section", { class: "panel" }, h("header", {}, h("h2", { tabindex: -1 }, title), h("span", { class: "muted" }, remark)), ...content);
}

/**
 * @param {string} title
 * @param {...Children} text
 */
export function nothing(title, ...text) {
  return h("div", { class: "nothing" }, h("strong", {}, title), h("p", {}, ...text));
}

/**
 * Stands in the place of a whole view.
 * @param {string} title
 * @param {...Children} text
 */
export const notice = (title, ...text) => h("div", { class: "panel" }, nothing(title, ...text));

export const loading = () => h("p", { class: "nothing" }, "Loading…");
