// Nodes and their GPUs.
import {dim, element, show, state, tile, track} from "./dom.js";
import {amount, decimal, isGpu, some} from "./format.js";
import {Pager, chosen, jobLinks} from "./view.js";

const DEVICE = 1000, MOST_DEVICES = 64;
const pages = new Pager("node-pages", 60);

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
    const reply = await pages.slice("nodes", {states: chosen("nodes") || "ready,drained,lost"});
    if (!reply) return;
    const none = reply.tallies.some(each => each.nodes) ? "No node matches." : "There are none: quota alone decides.";
    show("node-tiles", nodeTiles(reply.tallies));
    show("nodes", reply.nodes.length ? element("div", "cards", reply.nodes.map(nodeCard)) : dim(none));
}
