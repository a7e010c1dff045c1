// What queues have used, and what pools have cost.
import {dim, show, table} from "./dom.js";
import {fixed} from "./format.js";
import {Pager} from "./view.js";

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
