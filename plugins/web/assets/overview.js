// The first page: the beginning of each list, with a link to the rest.
import {address} from "./address.js";
import {get, getIfAny} from "./api.js";
import {element} from "./dom.js";
import {decimal, isGpu, some} from "./format.js";
import {jobTable} from "./jobs.js";
import {DEVICE, WITH_MACHINE, nodeCard} from "./nodes.js";
import {link, panel, state, tile} from "./parts.js";
import {queuesPanel} from "./queues.js";
import {timelinePanel} from "./timeline.js";

const QUEUES = 12;
const JOBS = 8;
const NODES = 14;
const BOOKINGS = 5;

/** @param {string} view */
const more = view => element("span", "pages", link(`All ${view}`, address({view})));

/** @param {Berth.NodeTally[]} tallies */
function nodeTiles(tallies) {
    const live = tallies.filter(each => each.state === "ready" || each.state === "drained");
    const gpus = (/** @type {"used" | "capacity"} */ key) =>
        live
            .flatMap(each => Object.entries(each[key]))
            .reduce((sum, [name, value]) => sum + (isGpu(name) ? value / DEVICE : 0), 0);
    const [ready, ...others] = tallies;
    return [
        gpus("capacity") > 0 && tile("GPUs in use", `${decimal(gpus("used"))} of ${decimal(gpus("capacity"))}`),
        tallies.some(each => each.nodes) &&
            tile(
                "Nodes ready",
                decimal(ready.nodes),
                some(
                    others.filter(each => each.nodes),
                    3,
                    each => `${decimal(each.nodes)} ${each.state}`,
                ),
            ),
    ];
}

/** @param {Berth.PluginView[]} plugins */
function pluginTile(plugins) {
    const ailing = plugins.filter(each => !["ok", "standby", "shadow"].includes(each.health ?? ""));
    return tile(
        "Plugins healthy",
        `${plugins.length - ailing.length} of ${plugins.length}`,
        some(ailing, 2, each => [`${each.name} `, state(each.health ?? "unknown")]),
    );
}

export async function overviewPage() {
    const [queues, {jobs}, {nodes, tallies}, plugins, timeline] = await Promise.all([
        get("queues", {limit: QUEUES}),
        get("jobs", {limit: JOBS, newest_first: 1, fold_arrays: 1}),
        get("nodes", {limit: NODES, states: WITH_MACHINE}),
        getIfAny("plugins"),
        timelinePanel(BOOKINGS),
    ]);
    return {
        title: "Overview",
        content: [
            element(
                "div",
                "tiles",
                tile("Jobs admitted", decimal(queues.running)),
                tile("Jobs pending", decimal(queues.pending)),
                nodeTiles(tallies),
                plugins && pluginTile(plugins.plugins),
            ),
            queuesPanel(queues.queues, more("queues")),
            panel("jobs", "Newest jobs", jobTable(jobs, "No job waits or runs."), more("jobs")),
            timeline,
            nodes.length > 0 && panel("nodes", "Nodes", element("div", "cards", nodes.map(nodeCard)), more("nodes")),
        ],
    };
}
