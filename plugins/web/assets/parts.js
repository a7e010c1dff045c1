// The pieces that pages are made of.
import {address, amended} from "./address.js";
import {element, having, keyed} from "./dom.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {{title: string, content: Content}} Page */

/** @param {Content[]} children */
export const dim = (...children) => element("span", "dim", children);

/** @param {Content} text @param {string} href */
export const link = (text, href) => having(element("a", "", text), {href});

/** @param {string} kind */
const linkTo = kind => (/** @type {string | number} */ name) =>
    name ? keyed(name, link(name, address({[kind]: name}))) : "";
export const jobLink = linkTo("job");
export const queueLink = linkTo("queue");
export const nodeLink = linkTo("node");
export const poolLink = linkTo("pool");

const TONES = Object.entries({
    good: ["running", "succeeded", "ok", "ready", "open"],
    bad: ["failed", "lost", "silent", "absent", "exhausted", "unusable"],
    dim: ["cancelled", "off", "standby", "shadow"],
});

/** @param {string} word */
export const state = word =>
    element("span", `state ${TONES.find(([, words]) => words.includes(word))?.[0] ?? "warn"}`, word);

/** @param {Content} title @param {Content[]} beside */
export const heading = (title, ...beside) => element("div", "heading", element("h1", "", title), beside);

/** @param {string} id @param {string} title @param {Content} body @param {Content[]} beside  What follows the title. */
export const panel = (id, title, body, ...beside) =>
    having(element("section", "", element("div", "toolbar", element("h2", "", title), beside), body), {id});

/** Panels side by side, where there is room. @param {Content[]} panels */
export const columns = (...panels) => element("div", "columns", panels);

/** @param {string} label @param {Content} figure @param {Content} [note] */
export const tile = (label, figure, note) =>
    keyed(label, element("div", "tile", dim(label), element("b", "", figure), note));

/** @param {string} className @param {string} text */
export const legend = (className, text) => element("span", "key", element("i", className), text);

/** Labels and their values, without those that are empty. @param {[string, Content][]} lines */
export const facts = lines =>
    element(
        "dl",
        "",
        lines
            .filter(([, value]) => value)
            .map(([label, value]) => [keyed(label, element("dt", "", label)), keyed(label, element("dd", "", value))]),
    );

/** @param {string} title @param {[className: string, from: number, to: number][]} spans  In fractions of the track. */
export function track(title, ...spans) {
    const made = element(
        "div",
        "track",
        spans
            .filter(([, from, to]) => to > from)
            .map(([className, from, to]) => {
                const span = element("div", className);
                span.style.left = `min(100% - 3px, ${100 * from}%)`;
                span.style.width = `max(3px, ${100 * (to - from)}%)`;
                return span;
            }),
    );
    return having(made, {title, role: "img", "aria-label": title});
}

/** A control whose value is that of `name` in the address. @param {string} name @param {string} label */
export const field = (name, label, type = "search") =>
    having(element("input", "choice"), {
        name,
        type,
        maxlength: 200,
        placeholder: label,
        "aria-label": label,
        "data-key": name,
    });

/** @param {string} name @param {string} label @param {Record<string, string>} options  Texts by value. */
export const menu = (name, label, options) =>
    having(
        // An object puts keys that are numbers first, but the default leads a menu.
        element(
            "select",
            "choice",
            Object.entries(options)
                .sort(([a], [b]) => Number(b === "") - Number(a === ""))
                .map(([value, text]) => keyed(value, new Option(text, value))),
        ),
        {name, "aria-label": label, "data-key": name},
    );

/** A link to this page with other choices. @param {string} text @param {import("./address.js").Choices} changes */
export const variant = (text, changes) => link(text, amended(changes));
