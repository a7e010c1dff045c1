// Builds and updates the page. Text reaches it only as text nodes; the server's policy forbids parsing it as HTML.
export const byId = id => document.getElementById(id);

export function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    for (const child of children.flat(Infinity)) if (child || child === 0) made.append(child);
    return made;
}

// Replaces only what differs, which keeps the reader's focus and selection, and a click that is under way.
function patch(shown, fresh) {
    const old = [...shown.childNodes], wanted = [...fresh.childNodes];
    wanted.forEach((node, i) => {
        if (!old[i]) shown.append(node);
        else if (old[i].cloneNode().isEqualNode(node.cloneNode())) patch(old[i], node);
        else old[i].replaceWith(node);
    });
    for (const node of old.slice(wanted.length)) node.remove();
}

export const show = (id, ...children) => patch(byId(id), element("div", "", children));

export const dim = (...children) => element("span", "dim", children);

const TONES = {
    good: ["running", "succeeded", "ok", "ready"],
    bad: ["failed", "lost", "silent", "absent"],
    dim: ["cancelled", "off", "standby"],
};

export const state = word =>
    element("span", Object.keys(TONES).find(tone => TONES[tone].includes(word)) ?? "warn", word);

export const tile = (label, figure, note) => element("div", "tile", dim(label), element("b", "", figure), note);

// A column is [heading, class]. A row whose first cell is null continues the one above it.
export function table(columns, rows, otherwise) {
    if (!rows.length) return dim(otherwise);
    const row = (tag, cells) => element("tr", cells[0] === null ? "continued" : "",
                                        columns.map(([, className], i) => element(tag, className, cells[i])));
    return element("table", "", row("th", columns.map(([heading]) => heading)), rows.map(cells => row("td", cells)));
}

// Each span is [class, from, to], in fractions of the track.
export function track(title, ...spans) {
    const made = element("div", "track", spans.filter(([, from, to]) => to > from).map(([className, from, to]) => {
        const span = element("div", className);
        span.style.left = `${100 * from}%`;
        span.style.width = `max(2px, ${100 * (to - from)}%)`;
        return span;
    }));
    made.title = title;
    return made;
}
