// Changes a part of the page into a fresh copy of it, keeping focus, scrolling and what was typed.

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
export function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown instanceof HTMLElement && fresh instanceof HTMLElement && isSame(shown, fresh)) {
    copyAttributes(shown, fresh);
    const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
    after.forEach((child, index) => (before[index] ? morph(before[index], child) : shown.append(child)));
    before.slice(after.length).forEach((child) => child.remove());
  } else {
    shown.parentNode?.replaceChild(fresh, shown);
  }
}

/**
 * @param {HTMLElement} shown
 * @param {HTMLElement} fresh
 */
function isSame(shown, fresh) {
  return shown.tagName === fresh.tagName && shown.id === fresh.id;
}

/**
 * @param {HTMLElement} shown
 * @param {HTMLElement} fresh
 */
function copyAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames()) {
    // Whether a section is open is the reader's choice.
    if (!fresh.hasAttribute(name) && name !== "open") shown.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}
