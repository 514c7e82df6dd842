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
 * @param {Node} node
 * @param {Node} wanted It is taken apart.
 */
export function morph(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (!(node instanceof Element && wanted instanceof Element)) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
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
}
