// Builds elements. Text only ever becomes a text node, so nothing that a feed sent can become markup.

/** @typedef {Node | string | false | null} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
export function html(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  fill(element, ...children);
  return element;
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children, leaving out those that are `false` or `null`.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => child !== false && child !== null));
}

/**
 * Like `fill`, but what is already so stays, with its tooltip and the text selected in it.
 * @param {Element} element
 * @param {Node[]} children
 */
export function update(element, children) {
  children.forEach((child, index) => {
    const old = element.childNodes[index];
    if (!old) element.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (element.childNodes.length > children.length) element.lastChild?.remove();
}

/**
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} selector
 * @param {new () => Kind} [kind]
 */
export function find(selector, kind) {
  const element = document.querySelector(selector);
  if (!(element instanceof (kind ?? HTMLElement))) throw new Error(`the page has no ${selector}`);
  return /** @type {Kind} */ (element);
}

/**
 * @param {string} label
 * @param {string} classes
 * @param {() => void} act
 */
export function button(label, classes, act) {
  return Object.assign(html("button", classes, label), { type: "button", onclick: act });
}

/**
 * Fills `group` with buttons of which one is pressed.
 * @template Value
 * @param {HTMLElement} group
 * @param {[string, Value][]} options
 * @param {Value} first
 * @param {(value: Value) => void} choose
 */
export function choice(group, options, first, choose) {
  const buttons = options.map(([label, value]) => {
    const own = button(label, "", () => {
      for (const other of buttons) other.ariaPressed = String(other === own);
      choose(value);
    });
    own.ariaPressed = String(value === first);
    return own;
  });
  fill(group, ...buttons);
}

/**
 * A legend's entry.
 * @param {string} tone
 * @param {string} label
 */
export function key(tone, label) {
  return html("span", "", html("i", `swatch ${tone}`), label);
}
