// The tree of queues, with what each uses, owns and borrows.
import {element, show, table, tile, track} from "./dom.js";
import {amount, decimal} from "./format.js";
import {Pager, link} from "./view.js";

const pages = new Pager("queue-pages", 40);

function quotaCells({flavor, resource, quota, used, borrowed}) {
    const scale = Math.max(quota, used, 1), own = (used - borrowed) / scale, text = value => amount(resource, value);
    return [flavor, resource, track(`${text(used)} of ${text(quota)}`, ["", 0, own], ["borrowed", own, used / scale]),
            text(used), text(quota), borrowed ? element("span", "warn", text(borrowed)) : ""];
}

function queueRows({name, cohort, depth, inactive, running, pending, quotas}) {
    const label = element("div", "", cohort ? element("b", "", name) : link(name, {queue: name}),
                          inactive && element("span", "warn", ` ${inactive}`));
    label.style.paddingLeft = `${1.2 * depth}em`;
    const [first = [], ...rest] = quotas.filter(each => each.quota || each.used).map(quotaCells);
    return [[label, decimal(running), decimal(pending), ...first], ...rest.map(cells => [null, "", "", ...cells])];
}

export async function drawQueues() {
    const reply = await pages.slice("queues");
    if (!reply) return;
    show("job-tiles", tile("Jobs admitted", decimal(reply.running)), tile("Jobs pending", decimal(reply.pending)));
    show("queues", table(
        [["Queue", "text"], ["Admitted", "number extra"], ["Pending", "number extra"], ["Flavor", "extra"],
         ["Resource"], ["", "bar extra"], ["Used", "number"], ["Quota", "number"], ["Borrowed", "number"]],
        reply.queues.flatMap(queueRows), "No queue is defined."));
    show("queue-names", reply.queues.filter(each => !each.cohort).map(each => new Option(each.name)));
}
