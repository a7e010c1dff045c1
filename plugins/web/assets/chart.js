// Charts of values over time.
import {element, having} from "./dom.js";
import {when} from "./format.js";
import {dim, legend} from "./parts.js";

/**
 * The class says how it is drawn. An area with a `base` is stacked on that.
 * @typedef {{label: string, className: string, values: number[], base?: number[]}} Line
 */

const WIDTH = 1000;
const HEIGHT = 100;
const HEADROOM = 4;

/** @param {string} tag @param {Record<string, string>} attributes */
const svg = (tag, attributes) => having(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

/**
 * Each value holds until the next, and the last until now.
 * @param {string} title @param {number[]} times @param {Line[]} lines @param {(value: number) => string} format
 */
export function chart(title, times, lines, format) {
    const start = times[0];
    const end = Math.max(Date.now(), times[times.length - 1] + 1);
    const drawn = lines.map(({className, values, base}) => ({
        className,
        values: values.map((value, i) => value + (base?.[i] ?? 0)),
    }));
    const top = Math.max(...drawn.flatMap(line => line.values));
    const x = (/** @type {number} */ time) => ((WIDTH * (time - start)) / (end - start)).toFixed(1);
    const y = (/** @type {number} */ value) => (HEIGHT - ((HEIGHT - HEADROOM) * value) / (top || 1)).toFixed(1);
    const plot = svg("svg", {
        viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
        preserveAspectRatio: "none",
        role: "img",
        "aria-label": `${title}, at most ${format(top)}`,
    });
    for (const {className, values} of drawn) {
        const steps = values.map((value, i) => `H${x(times[i])}V${y(value)}`).join("");
        const d = className.includes("line")
            ? `M0 ${y(values[0])}${steps}H${WIDTH}`
            : `M0 ${HEIGHT}${steps}H${WIDTH}V${HEIGHT}Z`;
        // A stacked area reaches the axis too, behind the one that it stands on.
        plot[className.includes("line") ? "append" : "prepend"](svg("path", {class: className, d}));
    }
    const keys = lines.map(({label, className, values}) =>
        legend(className, `${label} ${format(values[values.length - 1])}`),
    );
    return element(
        "figure",
        "",
        element("figcaption", "toolbar", element("b", "", title), keys),
        dim(format(top)),
        plot,
        element("div", "axis", dim(when(start)), dim("now")),
    );
}
