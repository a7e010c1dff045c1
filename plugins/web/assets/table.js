// Tables, with their order and their pages in the address.
import {amended, chosen} from "./address.js";
import {element, having, keyed} from "./dom.js";
import {decimal} from "./format.js";
import {dim, link} from "./parts.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {[heading: Content, className?: string, sort?: string]} Column */

/** @param {Column} column @param {string} order  The order in force, or empty if the reader has no say. */
function header([text, className = "", sort], order) {
    if (!sort || !order) return element("th", className, text);
    const direction = order === sort ? "ascending" : order === `-${sort}` && "descending";
    const href = amended({sort: order === sort ? `-${sort}` : sort});
    return having(element("th", className, having(link(text, href), {"data-sort": sort})), {"aria-sort": direction});
}

/**
 * No column is ever hidden or clipped: a table that is too wide scrolls.
 * @param {Column[]} columns
 * @param {[key: string | number, ...cells: Content[]][]} rows  One whose first cell is null continues the one above.
 * @param {Content} [otherwise]  What to say if there are none.
 */
export function table(columns, rows, otherwise, order = "") {
    if (!rows.length) return otherwise && element("p", "dim", otherwise);
    const body = rows.map(([key, ...cells]) =>
        keyed(
            key,
            element(
                "tr",
                cells[0] === null ? "continued" : "",
                columns.map(([, className = ""], i) => element("td", className, cells[i])),
            ),
        ),
    );
    const head = element(
        "tr",
        "",
        columns.map(column => header(column, order)),
    );
    return element("div", "scrolls", element("table", "", element("thead", "", head), element("tbody", "", body)));
}

/** @param {number} page @param {number} last @param {number} total */
function pager(page, last, total) {
    /** @param {string} text @param {string} rel @param {number} to */
    const turn = (text, rel, to) =>
        having(link(text, amended({page: Math.min(Math.max(to, 1), last)})), {
            rel,
            class: "button",
            "aria-disabled": (to < 1 || to > last) && "true",
        });
    return (
        last > 1 &&
        element(
            "span",
            "pages",
            dim(`Page ${decimal(page)} of ${decimal(last)}, ${decimal(total)} in all`),
            turn("Previous", "prev", page - 1),
            turn("Next", "next", page + 1),
        )
    );
}

/**
 * Gets the page of a list that the address names, or the last if the list has shrunk.
 * @template {{total?: number | null}} R
 * @param {number} limit @param {(slice: {offset: number, limit: number}) => Promise<R> | R} read
 */
export async function paged(limit, read) {
    const wanted = /^[1-9]\d{0,8}$/.test(chosen("page")) ? Number(chosen("page")) : 1;
    const first = await read({offset: (wanted - 1) * limit, limit});
    const last = Math.max(1, Math.ceil((first.total ?? 0) / limit));
    const page = Math.min(wanted, last);
    const reply = page === wanted ? first : await read({offset: (page - 1) * limit, limit});
    return {reply, pages: pager(page, last, reply.total ?? 0)};
}
