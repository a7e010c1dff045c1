// Builds and updates the page. Text reaches it only as text nodes; the server's policy forbids parsing it as HTML.

/** @typedef {Node | string | number | false | null | undefined | Contents} Content  Only 0 is false and shown. */
/** @typedef {{[index: number]: Content, length: number}} Contents */

/** @param {string} id */
export const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Element} parent @param {Content} child */
function append(parent, child) {
    if (Array.isArray(child)) for (const each of child) append(parent, each);
    else if (child instanceof Node) parent.append(child);
    else if (child || child === 0) parent.append(String(child));
}

/** @param {string} tag @param {string} className @param {Content[]} children */
export function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    append(made, children);
    return made;
}

/**
 * @template {Element} T
 * @param {T} made
 * @param {Record<string, string | number | false | undefined>} attributes  False or undefined leaves one out.
 */
export function having(made, attributes) {
    for (const [name, value] of Object.entries(attributes))
        if (value !== false && value !== undefined) made.setAttribute(name, String(value));
    return made;
}

/**
 * A key tells an element from its siblings, so that an update keeps it even if they come and go.
 * @param {string | number} key @param {HTMLElement} made
 */
export const keyed = (key, made) => having(made, {"data-key": key});

/** @param {Node} parent @returns {Map<string, ChildNode>} */
function childrenByIdentity(parent) {
    const counts = new Map();
    const found = new Map();
    for (const node of parent.childNodes) {
        const key = node instanceof Element ? (node.getAttribute("data-key") ?? node.id) : "";
        const kind = `${node.nodeName} ${key}`;
        const count = counts.get(kind) ?? 0;
        counts.set(kind, count + 1);
        found.set(`${count} ${kind}`, node);
    }
    return found;
}

/** @param {Element} shown @param {Element} fresh */
function patchAttributes(shown, fresh) {
    for (const name of shown.getAttributeNames()) if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    for (const {name, value} of fresh.attributes) {
        if (shown.getAttribute(name) === value) continue;
        // The policy forbids setting the attribute, and allows the property.
        if (name === "style" && shown instanceof HTMLElement) shown.style.cssText = value;
        else shown.setAttribute(name, value);
    }
}

/** @param {Node} shown @param {Node} fresh */
function patch(shown, fresh) {
    if (shown instanceof Element && fresh instanceof Element) {
        patchAttributes(shown, fresh);
        patchChildren(shown, fresh);
    } else if (shown.nodeValue !== fresh.nodeValue) {
        shown.nodeValue = fresh.nodeValue;
    }
}

/** @param {Element} shown @param {Element} fresh */
function patchChildren(shown, fresh) {
    const old = childrenByIdentity(shown);
    const wanted = childrenByIdentity(fresh);
    for (const [identity, node] of old) if (!wanted.has(identity)) node.remove();
    let next = shown.firstChild;
    for (const [identity, node] of wanted) {
        const kept = old.get(identity);
        if (kept) patch(kept, node);
        if (kept === next) next = kept.nextSibling;
        else shown.insertBefore(kept ?? node, next);
    }
}

/**
 * Changes only what differs, which keeps the reader's focus, scroll, selection and typed text.
 * @param {string} id @param {Content[]} children
 */
export function show(id, ...children) {
    const focused = document.activeElement;
    patchChildren(byId(id), element("div", "", children));
    // An element that has changed places among its siblings has lost the focus on the way.
    if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({preventScroll: true});
}
