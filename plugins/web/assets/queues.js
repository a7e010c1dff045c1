// The tree of queues, with what each uses, owns and borrows.
import {element} from "./dom.js";
import {amount, decimal, sentence} from "./format.js";
import {legend, panel, queueLink, track} from "./parts.js";
import {paged, table} from "./table.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {[string, ...Content[]]} Row */

const PAGE = 40;

/** @type {import("./table.js").Column[]} */
export const QUOTA_COLUMNS = [
    ["Flavor"],
    ["Resource"],
    ["Used", "number"],
    ["Quota", "number"],
    ["Borrowed", "number"],
    ["", "bar"],
];

export const quotaLegend = () => [legend("", "within quota"), legend("borrowed", "borrowed")];

/** @param {Berth.QuotaView} view */
export function quotaCells({flavor, resource, quota, used, borrowed}) {
    const scale = Math.max(quota, used, 1);
    const own = (used - borrowed) / scale;
    const text = (/** @type {number} */ value) => amount(resource, value);
    return [
        flavor,
        resource,
        text(used),
        text(quota),
        borrowed > 0 && element("span", "warn", text(borrowed)),
        track(`${text(used)} of ${text(quota)}`, ["", 0, own], ["borrowed", own, used / scale]),
    ];
}

/** @param {Berth.QueueView} queue @returns {Row[]} */
function queueRows({name, cohort, depth, inactive, running, pending, quotas}) {
    const label = element(
        "div",
        cohort ? "cohort" : "",
        queueLink(name),
        inactive && element("span", "warn", ` ${sentence(inactive)}`),
    );
    label.style.paddingLeft = `${1.2 * depth}em`;
    const [first = [], ...rest] = quotas.filter(each => each.quota || each.used).map(quotaCells);
    const key = `${cohort} ${name}`;
    return [
        [key, label, decimal(running), decimal(pending), ...first],
        ...rest.map(cells => /** @type {Row} */ ([key, null, "", "", ...cells])),
    ];
}

/** @param {Berth.QueueView[]} queues @param {Content} beside */
export const queuesPanel = (queues, beside) =>
    panel(
        "queues",
        "Queues",
        table(
            [["Queue", "text"], ["Admitted", "number"], ["Pending", "number"], ...QUOTA_COLUMNS],
            queues.flatMap(queueRows),
            "No queue is defined.",
        ),
        quotaLegend(),
        beside,
    );

export async function queuesPage() {
    const {reply, pages} = await paged("queues", {}, PAGE);
    return {title: "Queues", content: queuesPanel(reply.queues, pages)};
}
