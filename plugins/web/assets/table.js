// Tables, with their order and their pages in the address.
import {amended, chosen} from "./address.js";
import {get} from "./api.js";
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

const wantedPage = () => (/^[1-9]\d{0,8}$/.test(chosen("page")) ? Number(chosen("page")) : 1);

/**
 * The page that the address names, or the last if the list has shrunk, with the links to its neighbours.
 * @param {number} total @param {number} limit
 */
function pager(total, limit) {
    const last = Math.max(1, Math.ceil(total / limit));
    const page = Math.min(wantedPage(), last);
    /** @param {string} text @param {string} rel @param {number} to */
    const turn = (text, rel, to) =>
        having(link(text, amended({page: Math.min(Math.max(to, 1), last)})), {
            rel,
            class: "button",
            "aria-disabled": (to < 1 || to > last) && "true",
        });
    const where = dim(`Page ${decimal(page)} of ${decimal(last)}, ${decimal(total)} in all`);
    const pages =
        last > 1 && element("span", "pages", where, turn("Previous", "prev", page - 1), turn("Next", "next", page + 1));
    return {offset: (page - 1) * limit, pages};
}

/**
 * A page of one of the server's lists.
 * @template {"jobs" | "nodes" | "queues"} P
 * @param {P} path @param {import("./address.js").Choices} filter @param {number} limit
 */
export async function paged(path, filter, limit) {
    const wanted = (wantedPage() - 1) * limit;
    const reply = await get(path, {...filter, limit, offset: wanted});
    const {offset, pages} = pager(reply.total ?? 0, limit);
    return {reply: offset === wanted ? reply : await get(path, {...filter, limit, offset}), pages};
}

/**
 * A page of a list that is at hand.
 * @template T
 * @param {T[]} all @param {number} limit
 */
export function sliced(all, limit) {
    const {offset, pages} = pager(all.length, limit);
    return {items: all.slice(offset, offset + limit), pages};
}
