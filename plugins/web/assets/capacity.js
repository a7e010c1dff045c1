// What there is to run jobs on: queues, the timeline, nodes and pools.
import {dim, element, show, state, table, tile, track} from "./dom.js";
import {amount, decimal, isGpu, some, when} from "./format.js";
import {Pager, chosen, get, jobLink, jobLinks, link} from "./view.js";

const HOUR = 3600e3, DEVICE = 1000, MOST_DEVICES = 64;
const queuePages = new Pager("queue-pages", 40), nodePages = new Pager("node-pages", 60);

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
    const reply = await queuePages.slice("queues");
    if (!reply) return;
    show("job-tiles", tile("Jobs admitted", decimal(reply.running)), tile("Jobs pending", decimal(reply.pending)));
    show("queues", table(
        [["Queue", "text"], ["Admitted", "number extra"], ["Pending", "number extra"], ["Flavor", "extra"],
         ["Resource"], ["", "bar extra"], ["Used", "number"], ["Quota", "number"], ["Borrowed", "number"]],
        reply.queues.flatMap(queueRows), "No queue is defined."));
    show("queue-names", reply.queues.filter(each => !each.cohort).map(each => new Option(each.name)));
}

function blockEntry({id, phase, busy, size, start, end}) {
    return {name: id, note: `${phase}, ${busy} of ${size} machines busy`, kind: "block", start, end};
}

function bookingEntry({id, name, queue, booked, spec}) {
    return {name: [jobLink(id), " ", name], note: `booked in ${queue}`, start: booked,
            end: spec.time_limit && booked + spec.time_limit};
}

function timeline(blocks, {jobs, more}) {
    const now = Date.now();
    const entries = [...blocks.filter(block => block.end > now).map(blockEntry), ...jobs.map(bookingEntry)];
    const span = Math.max(HOUR, ...entries.map(each => (each.end || each.start + HOUR) - now));
    const at = time => Math.max(0, (time - now) / span);
    const axis = element("div", "axis", dim("now"), dim(when(now + span / 2)), dim(when(now + span)));
    const rows = entries.sort((a, b) => a.start - b.start).map(({name, note, kind, start, end}) => [
        name, dim(note), when(start), end ? when(end) : "no limit", track(note, [kind, at(start), end ? at(end) : 1]),
    ]);
    return [
        table([["Block or job", "text"], ["", "extra"], ["Start"], ["End"], [axis, "bar extra"]], rows,
              "No block lies ahead, and no job is booked."),
        blocks.filter(block => block.problem).map(block => element("p", "warn", `${block.id}: ${block.problem}`)),
        more && element("p", "dim", "Later bookings are not shown."),
    ];
}

export async function drawFleet() {
    const [{pools, blocks}, bookings] = await Promise.all([get("fleet"), get("bookings", {limit: 25})]);
    show("timeline", timeline(blocks, bookings));
    show("pools", table(
        [["Pool", "text"], ["Market", "extra"], ["Starting", "number extra"], ["Ready", "number"], ["Busy", "number"],
         ["At most", "number extra"], ["Status", "prose"]],
        pools.map(pool => [pool.name, pool.capacity_type, pool.starting, pool.ready, pool.busy, pool.max_nodes,
                           pool.problem ? element("span", "bad", pool.problem) : dim(pool.obstacle ?? "may launch")])));
}

function nodeCard({name, state: word, instance, capacity, used, devices, jobs}) {
    const pair = (...sides) => element("div", "pair", sides);
    const standing = [instance?.phase, word].filter(each => each && each !== "ready");
    return element(
        "div", "card",
        pair(element("b", "", name), element("span", "", some(standing.length ? standing : [word], 2, state))),
        element("div", "gpus", devices.slice(0, MOST_DEVICES).map((share, i) =>
            track(`GPU ${i}: ${100 * share / DEVICE}% in use`, ["", 0, share / DEVICE]))),
        Object.entries(capacity).filter(([, value]) => value).map(([resource, value]) =>
            pair(dim(isGpu(resource) ? "gpu" : resource),
                 dim(`${amount(resource, used[resource] ?? 0)} of ${amount(resource, value)}`))),
        dim(jobs.length ? jobLinks(jobs, 3) : "idle"));
}

function nodeTiles(tallies) {
    const live = tallies.filter(each => each.state === "ready" || each.state === "drained");
    const gpus = key => live.flatMap(each => Object.entries(each[key]))
        .reduce((sum, [name, value]) => sum + (isGpu(name) ? value / DEVICE : 0), 0);
    const [ready, ...others] = tallies;
    return [
        gpus("capacity") > 0 && tile("GPUs in use", `${decimal(gpus("used"))} of ${decimal(gpus("capacity"))}`),
        tallies.some(each => each.nodes) && tile("Nodes ready", decimal(ready.nodes),
            some(others.filter(each => each.nodes), 3, each => [`${decimal(each.nodes)} `, state(each.state)])),
    ];
}

export async function drawNodes() {
    const reply = await nodePages.slice("nodes", {states: chosen("nodes") || "ready,drained,lost"});
    if (!reply) return;
    const none = reply.tallies.some(each => each.nodes) ? "No node matches." : "There are none: quota alone decides.";
    show("node-tiles", nodeTiles(reply.tallies));
    show("nodes", reply.nodes.length ? element("div", "cards", reply.nodes.map(nodeCard)) : dim(none));
}
