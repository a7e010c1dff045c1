// What teams have used in a period, and what pools have cost.
import {chosen, query} from "./address.js";
import {get} from "./api.js";
import {element, having} from "./dom.js";
import {fixed, when} from "./format.js";
import {dim, field, menu, panel, poolLink, queueLink, tile, track, variant} from "./parts.js";
import {sliced, table} from "./table.js";

/** @typedef {"queue" | "user" | "flavor"} Key */

const PAGE = 50;
const LARGEST_PAGE = 1000;
const HEADINGS = {queue: "Queue", user: "User", flavor: "Flavor"};
const GROUPINGS = {"": "By queue", "queue,user": "By queue and user", "queue,user,flavor": "By queue, user and flavor"};

/** When a day begins in the page's zone, or 0 if the text is no date. @param {string} text */
function midnight(text, daysLater = 0) {
    const date = new Date(`${text}T00:00`);
    return Math.max(0, date.setDate(date.getDate() + daysLater)) || 0;
}

function periodControls() {
    const now = new Date();
    /** A day, counted from the start of this month. @param {number} months @param {number} day */
    const date = (months, day) =>
        new Date(Date.UTC(now.getFullYear(), now.getMonth() + months, day)).toISOString().slice(0, 10);
    return [
        element("label", "dim", "From ", field("from", "First day", "date")),
        element("label", "dim", "to ", field("to", "Last day", "date")),
        variant("Last 7 days", {from: date(0, now.getDate() - 6), to: ""}),
        variant("This month", {from: date(0, 1), to: ""}),
        variant("Last month", {from: date(-1, 1), to: date(0, 0)}),
        variant("All time", {from: "", to: ""}),
    ];
}

/** All pages, since totals need them. @param {{from: number, to: number}} period */
async function readUsage(period) {
    const first = await get("usage", {...period, limit: LARGEST_PAGE});
    const accounts = [...first.accounts];
    for (let offset = LARGEST_PAGE; offset < first.total; offset += LARGEST_PAGE)
        accounts.push(...(await get("usage", {...period, offset, limit: LARGEST_PAGE})).accounts);
    return {...first, accounts};
}

/** @param {Berth.Account[]} accounts */
const sums = accounts =>
    /** @type {const} */ (["gpu_hours", "cpu_hours", "cost"]).map(figure =>
        accounts.reduce((sum, each) => sum + each[figure], 0),
    );

/** The dearest first. @param {Berth.Account[]} accounts @param {Key[]} keys */
function grouped(accounts, keys) {
    /** @type {Map<string, Berth.Account[]>} */
    const groups = new Map();
    for (const account of accounts) {
        const key = JSON.stringify(keys.map(each => account[each]));
        const group = groups.get(key) ?? [];
        group.push(account);
        groups.set(key, group);
    }
    return [...groups]
        .map(([key, group]) => ({key, first: group[0], figures: sums(group)}))
        .sort((a, b) => b.figures[2] - a.figures[2] || b.figures[0] - a.figures[0]);
}

/** @param {ReturnType<typeof grouped>} groups @param {Key[]} keys @param {number[]} totals */
function accountTable(groups, keys, totals) {
    // Without prices, the bars compare what there is.
    const measure = [2, 0, 1].find(i => totals[i] > 0) ?? 0;
    /** @type {[string, ...import("./dom.js").Content[]][]} */
    const rows = groups.map(({key, first, figures}) => {
        const share = figures[measure] / (totals[measure] || 1);
        return [
            key,
            ...keys.map(each => (each === "queue" ? queueLink(first.queue) : first[each])),
            ...figures.map(fixed),
            track(`${Math.round(100 * share)}% of the total`, ["", 0, share]),
        ];
    });
    if (rows.length) rows.push(["total", ...keys.map((_, i) => (i ? "" : "Total")), ...totals.map(fixed)]);
    return table(
        [
            ...keys.map(key => /** @type {[string]} */ ([HEADINGS[key]])),
            ["GPU-hours", "number"],
            ["CPU-hours", "number"],
            ["Cost", "number"],
            ["Share", "bar"],
        ],
        rows,
        "No job ran in this period.",
    );
}

/** @param {Berth.Bill[]} bills */
const billsPanel = bills =>
    bills.length > 0 &&
    panel(
        "bills",
        "Pools, used or not",
        table(
            [["Pool"], ["Node-hours", "number"], ["Of those idle", "number"], ["Cost", "number"]],
            bills.map(bill => [
                bill.pool,
                [poolLink(bill.pool), bill.prepaid && dim(" prepaid")],
                ...[bill.node_hours, bill.idle_node_hours, bill.cost].map(fixed),
            ]),
        ),
    );

export async function costPage() {
    const period = {from: midnight(chosen("from")), to: midnight(chosen("to"), 1)};
    const by = (Object.hasOwn(GROUPINGS, chosen("by")) && chosen("by")) || "queue";
    const keys = /** @type {Key[]} */ (by.split(","));
    const controls = [menu("by", "Grouping", GROUPINGS), periodControls()];
    if (period.from > Date.now() || (period.to && period.to <= period.from))
        return {
            title: "Cost",
            content: panel(
                "cost",
                "Cost",
                element("p", "bad", "The first day lies after the last, or after today."),
                controls,
            ),
        };
    const usage = await readUsage(period);
    const totals = sums(usage.accounts);
    const groups = grouped(usage.accounts, keys);
    const {items, pages} = sliced(groups, PAGE);
    const csv = having(element("button", "", "Download CSV"), {
        "data-file": `usage.csv?${query({...period, by})}`,
        id: "csv",
    });
    return {
        title: "Cost",
        content: [
            panel(
                "cost",
                "Cost",
                [
                    element(
                        "div",
                        "tiles",
                        tile("GPU-hours", fixed(totals[0])),
                        tile("CPU-hours", fixed(totals[1])),
                        tile("Cost of jobs", fixed(totals[2])),
                        usage.bills.length > 0 &&
                            tile("Cost of pools", fixed(usage.bills.reduce((sum, bill) => sum + bill.cost, 0))),
                    ),
                    accountTable(items, keys, totals),
                    usage.dated_from > 0 &&
                        element("p", "warn", `Use before ${when(usage.dated_from)} is known only as a total.`),
                ],
                controls,
                csv,
                pages,
            ),
            billsPanel(usage.bills),
        ],
    };
}
