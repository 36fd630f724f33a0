// Updates a list that has buttons, so that nobody presses one that they did not aim at. Items keep
// their place and their height, and a button that moves all the same is disabled for a moment.

/** Longer than it takes to see that something has moved, and to stop a finger. */
const DISABLED_MS = 1500;
/** This script sets these, so the server's copy of an element never has them. */
const OWN_ATTRIBUTES = ["disabled", "style"];

/** @type {WeakMap<HTMLButtonElement, number>} */
const timers = new WeakMap();

/**
 * What a node is, apart from its children.
 * @param {Node} node
 */
function shapeOf(node) {
  const attributes = node instanceof Element ? [...node.attributes] : [];
  const served = attributes.filter(({ name }) => !OWN_ATTRIBUTES.includes(name));
  const pairs = served.map(({ name, value }) => [name, value]);
  return JSON.stringify([node.nodeName, node.nodeValue, node.childNodes.length, pairs]);
}

/**
 * Replaces only what differs, so that a field keeps its text, its caret and a phone's keyboard.
 * @param {ChildNode} node
 * @param {ChildNode} fresh
 */
function patch(node, fresh) {
  if (shapeOf(node) !== shapeOf(fresh)) return node.replaceWith(fresh);
  const children = [...node.childNodes];
  for (const [index, freshChild] of [...fresh.childNodes].entries()) {
    const child = children[index];
    if (child) patch(child, freshChild);
  }
}

/**
 * Items are matched by id. None shrinks, and new ones go last.
 * @param {Element} list
 * @param {Element} fresh
 */
export function updateList(list, fresh) {
  const freshItems = new Map([...fresh.children].map((item) => [item.id, item]));
  const items = [...list.children].filter((item) => item instanceof HTMLElement);
  const heights = items.map((item) => item.getBoundingClientRect().height);
  for (const [index, item] of items.entries()) {
    const freshItem = freshItems.get(item.id);
    freshItems.delete(item.id);
    item.style.minHeight = `${heights[index]}px`;
    if (freshItem) patch(item, freshItem);
    else item.remove();
  }
  list.append(...freshItems.values());
}

/** Where on the screen each button that writes is. */
function buttonPlaces() {
  const buttons = [...document.querySelectorAll("main form[method=post] button")];
  return new Map(buttons.map((button) => [button, button.getBoundingClientRect()]));
}

/**
 * Makes a change, and disables for a moment each button that it moves or adds.
 * @param {() => void} change
 */
export function guardButtons(change) {
  const before = buttonPlaces();
  change();
  for (const [button, { x, y }] of buttonPlaces()) {
    const old = before.get(button);
    const isInPlace = old && Math.abs(old.x - x) < 1 && Math.abs(old.y - y) < 1;
    if (isInPlace || !(button instanceof HTMLButtonElement)) continue;
    button.disabled = true;
    clearTimeout(timers.get(button));
    const enable = () => button.removeAttribute("disabled");
    timers.set(button, setTimeout(enable, DISABLED_MS));
  }
}
