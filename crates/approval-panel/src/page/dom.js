// Builds the page from text nodes alone. Nothing here, or anywhere else, parses a string as HTML.

/** @typedef {Node | string | null | undefined | false} Child */

/** @param {Child[]} children */
const filterPresent = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
export function createElement(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...filterPresent(children));
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function getControl(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return element;
}

/** @param {string} id */
export const getElement = (id) => getControl(id, HTMLElement);

/**
 * Replaces the children of `parent`, unless they are the same, so that selections and hovers persist.
 * Focus moves to the new element with the same `data-key`.
 * @param {HTMLElement} parent
 * @param {Child[]} children
 */
export function replaceContent(parent, ...children) {
  const next = createElement('div', '', ...children).childNodes;
  const current = parent.childNodes;
  if (next.length === current.length && [...next].every((node, index) => node.isEqualNode(current[index]))) return;
  const focused = document.activeElement;
  const key = focused instanceof HTMLElement && parent.contains(focused) && focused.dataset.key;
  parent.replaceChildren(...next);
  if (key) [...parent.querySelectorAll('button')].find((button) => button.dataset.key === key)?.focus({ preventScroll: true });
}

/**
 * @param {string} classes
 * @param {string} key what the button acts on
 * @param {Child} label
 * @param {() => void} callback
 */
export function createButton(classes, key, label, callback) {
  const element = createElement('button', classes, label);
  element.type = 'button';
  element.dataset.key = key;
  onSingleClick(element, callback);
  return element;
}

/**
 * Ignores the second click of a double click: by then another control may be under the pointer.
 * @param {HTMLElement} element
 * @param {() => void} callback
 */
export function onSingleClick(element, callback) {
  element.addEventListener('click', (event) => event.detail <= 1 && callback());
}

/**
 * Makes `elements` the children of `parent`, in order, without moving those already in position.
 * @param {HTMLElement} parent
 * @param {HTMLElement[]} elements
 */
export function syncChildren(parent, elements) {
  const kept = new Set(/** @type {Element[]} */ (elements));
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  elements.forEach((element, index) => {
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
  });
}

/**
 * An agent's or a model's text, with the escaped invisible characters highlighted.
 * @param {string} text
 */
export function highlightEscapes(text) {
  const fragment = new DocumentFragment();
  text.split(/((?:\\u\{[0-9a-f]+\})+)/).forEach((piece, index) => fragment.append(index % 2 ? createElement('mark', '', piece) : piece));
  return text && fragment;
}

/**
 * One line of such text, cut to fit.
 * @param {'code' | 'span'} tag
 * @param {string} classes
 * @param {string} text
 */
export const createLine = (tag, classes, text) =>
  Object.assign(createElement(tag, `line ${classes}`, highlightEscapes(text.replaceAll('\n', ' ↵ '))), { title: text });

/**
 * A term and its description, or nothing if there is no description.
 * @param {string} term
 * @param {Child[]} description
 */
export const createField = (term, ...description) =>
  filterPresent(description).length > 0 && createElement('div', '', createElement('dt', '', term), createElement('dd', '', ...description));
