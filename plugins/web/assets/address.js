// What the reader has chosen. All of it lives in the URL's fragment, so that any view can be shared and reloaded.

/** @typedef {Record<string, string | number | false | undefined>} Choices */

const choices = () => new URLSearchParams(location.hash.slice(1));

/** @param {string} name */
export const chosen = name => choices().get(name) ?? "";

/** A query string, without the values that are empty. @param {Choices} values */
export const query = values =>
    String(
        new URLSearchParams(
            Object.entries(values)
                .filter(([, value]) => value)
                .map(([name, value]) => [name, String(value)]),
        ),
    );

/** @param {Choices} values */
export const address = values => `#${query(values)}`;

/** The page that the address leads to, with the name of its subject if it has one. */
export function place() {
    if (chosen("view")) return {view: chosen("view"), subject: ""};
    const kind = ["job", "node", "pool", "queue"].find(chosen);
    if (kind) return {view: kind, subject: chosen(kind)};
    // Addresses that earlier versions gave out name a filter, and no page.
    if (["user", "states", "newest_first"].some(chosen)) return {view: "jobs", subject: ""};
    return {view: chosen("nodes") ? "nodes" : "overview", subject: ""};
}

/** This page with other choices. A list starts again at its first page. @param {Choices} changes */
export function amended(changes) {
    const {view, subject} = place();
    return address({view: !subject && view, ...Object.fromEntries(choices()), page: "", ...changes});
}
