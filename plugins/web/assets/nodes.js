// Lists of nodes.
import {chosen} from "./address.js";
import {get} from "./api.js";
import {element, keyed} from "./dom.js";
import {amount, decimal, isGpu, some} from "./format.js";
import {dim, field, jobLink, legend, menu, nodeLink, panel, poolLink, state, track} from "./parts.js";
import {paged, table} from "./table.js";

export const DEVICE = 1000;
export const WITH_MACHINE = "ready,drained,lost";
const MOST_DEVICES = 64;
const PAGE = 50;
const STATES = {"": "With a machine", ready: "Ready", "drained,lost": "Drained or lost", off: "Off"};

/** @param {Berth.NodeView} node */
export function nodeState({state: word, instance}) {
    const standing = [instance?.phase ?? "ready", word].filter(each => each !== "ready");
    return (standing.length ? standing : [word]).map(each => [state(each), " "]);
}

/** @param {Berth.NodeView} node */
export const gpuBars = ({devices}) =>
    devices.length > 0 &&
    element(
        "div",
        "gpus",
        devices
            .slice(0, MOST_DEVICES)
            .map((share, i) => track(`GPU ${i}: ${(100 * share) / DEVICE}% in use`, ["", 0, share / DEVICE])),
    );

/** @param {Berth.NodeView} node @returns {[resource: string, use: string][]} */
export const uses = ({capacity, used}) =>
    Object.entries(capacity)
        .filter(([, value]) => value)
        .map(([resource, value]) => [
            resource,
            `${amount(resource, used[resource] ?? 0)} of ${amount(resource, value)}`,
        ]);

/** @param {Berth.NodeView} node */
const tenants = ({jobs, other_jobs: others}) =>
    jobs.length || others
        ? [some(jobs, 3, jobLink), others > 0 && dim(jobs.length > 0 && " and ", `${decimal(others)} of others`)]
        : dim("idle");

/** @param {Berth.NodeView} node */
export const nodeCard = node =>
    keyed(
        node.name,
        element(
            "div",
            "card",
            element("div", "pair", element("b", "", nodeLink(node.name)), element("span", "", nodeState(node))),
            gpuBars(node),
            uses(node).map(([resource, use]) =>
                element("div", "pair", dim(isGpu(resource) ? "gpu" : resource), dim(use)),
            ),
            node.jobs.length > 0 && dim(node.jobs.length > 1 ? "jobs " : "job "),
            tenants(node),
        ),
    );

/** The nodes that the reader's filters select, with the controls for those. @param {string} [pool] */
export async function nodePanel(pool) {
    const sort = chosen("sort") || "name";
    const filter = {
        pool,
        sort,
        states: chosen("nodes") || WITH_MACHINE,
        search: chosen("search").trim(),
        flavor: chosen("flavor"),
    };
    const {reply, pages} = await paged("nodes", filter, PAGE);
    const none = reply.tallies.some(each => each.nodes) ? "No node matches." : "There are none: quota alone decides.";
    const quotas = pool ? [] : (await get("queues")).queues.flatMap(queue => queue.quotas);
    const named = [...quotas.map(each => each.flavor), ...reply.nodes.flatMap(node => node.flavors), chosen("flavor")];
    const flavors = [...new Set(named)].filter(Boolean).sort();
    return panel(
        "nodes",
        "Nodes",
        table(
            [
                ["Node", "", "name"],
                ["State", "", "state"],
                ["GPUs", "bar", "gpus"],
                ["In use"],
                ["Jobs", "", "jobs"],
                ["Flavor"],
                ["Pool"],
            ],
            reply.nodes.map(node => [
                node.name,
                nodeLink(node.name),
                nodeState(node),
                gpuBars(node),
                uses(node)
                    .map(([resource, use]) => `${isGpu(resource) ? "gpu" : resource} ${use}`)
                    .join(", "),
                tenants(node),
                node.flavors.join(", "),
                poolLink(node.pool ?? ""),
            ]),
            none,
            sort,
        ),
        field("search", "Name"),
        menu("nodes", "State of nodes", STATES),
        !pool && menu("flavor", "Flavor", {"": "Any flavor", ...Object.fromEntries(flavors.map(each => [each, each]))}),
        legend("", "one GPU in use"),
        pages,
    );
}
