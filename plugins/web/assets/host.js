// What the cluster has cost, and how the host's plugins are doing.
import {dim, show, state, table, tile} from "./dom.js";
import {decimal, fixed, some} from "./format.js";
import {Pager, get} from "./view.js";

const pages = new Pager("cost-pages", 20);

export async function drawCost() {
    const reply = await pages.slice("usage");
    if (!reply) return;
    show("cost",
         table([["Queue", "text"], ["User"], ["Flavor", "extra"], ["GPU-hours", "number"], ["CPU-hours", "number extra"],
                ["Cost", "number"]],
               reply.accounts.map(each => [each.queue, each.user, each.flavor,
                                           ...[each.gpu_hours, each.cpu_hours, each.cost].map(fixed)]),
               "No job has run yet."),
         table([["Pool", "text"], ["Node-hours", "number"], ["Of those idle", "number"], ["Cost", "number"]],
               reply.bills.map(bill => [[bill.pool, bill.prepaid && dim(" prepaid")],
                                        ...[bill.node_hours, bill.idle_node_hours, bill.cost].map(fixed)])));
}

export async function drawPlugins() {
    const [{plugins}, status] = await Promise.all([get("plugins"), get("status")]);
    const ailing = plugins.filter(each => each.health !== "ok" && each.health !== "standby");
    show("version", `version ${status.version} · ${decimal(status.seq)} events`);
    show("plugin-tiles", tile("Plugins healthy", `${plugins.length - ailing.length} of ${plugins.length}`,
                              some(ailing, 2, each => [`${each.name} `, state(each.health)])));
    show("plugins", table(
        [["Plugin", "text"], ["Kind", "extra"], ["Runs"], ["Health"], ["Events behind", "number"]],
        plugins.map(each => [each.name, each.health === "absent" ? "" : each.kind, each.machine ?? each.runs,
                             state(each.health), decimal(each.lag)])));
}
