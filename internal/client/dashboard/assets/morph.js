// @ts-check
// Makes an element look like its new version by changing only what differs. So the reader keeps
// their focus, selection and place, and a field that they have edited keeps its value: a browser
// follows a field's default only until then.

/**
 * Nodes with the same key stand for the same thing. Of those with none, the first of a kind stands for the first.
 * @param {Node} node
 * @returns {string}
 */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.id || node.getAttribute("data-key") || ""}` : node.nodeName;
}

/**
 * @param {Element} element
 * @param {Element} wanted
 */
function copyAttributes(element, wanted) {
  for (const name of element.getAttributeNames()) {
    // Whether details are open is the reader's choice.
    if (name !== "open" && !wanted.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

/**
 * Reports whether a form's field holds what the server gave it, even if it has been edited and put back.
 * Unless it then follows its default, saving the form would undo someone else's change.
 * @param {Element} field
 */
function isAsServed(field) {
  if (field instanceof HTMLSelectElement) return [...field.options].every((option) => option.selected === option.defaultSelected);
  if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement)) return false;
  // A filter's default is only an echo of what was typed, and may be late.
  return field.value === field.defaultValue && !field.closest("[data-filter]");
}

/** @param {Element} field */
function followDefault(field) {
  if (field instanceof HTMLSelectElement) {
    for (const option of field.options) option.selected = option.defaultSelected;
  } else if ((field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) && field.value !== field.defaultValue) {
    field.value = field.defaultValue;
  }
}

/**
 * @param {Node} node
 * @param {Node} wanted It is taken apart.
 */
export function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (!(node instanceof Element && wanted instanceof Element)) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  const asServed = isAsServed(node);
  copyAttributes(node, wanted);

  const unused = Map.groupBy([...node.childNodes].reverse(), keyOf);
  const children = [...wanted.childNodes].map((child) => {
    const present = unused.get(keyOf(child))?.pop();
    if (present) morph(present, child);
    return present ?? child;
  });
  for (const child of [...unused.values()].flat()) child.remove();

  // Moving a node loses its focus and its scrolling, so the others move around the one that has the focus.
  let next = node.firstChild;
  for (const child of children) {
    if (child.contains(document.activeElement)) next = child;
    if (child === next) next = child.nextSibling;
    else node.insertBefore(child, next);
  }
  if (asServed) followDefault(node);
}
