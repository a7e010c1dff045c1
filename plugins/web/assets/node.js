// The page of one node.
import {action} from "./actions.js";
import {Refusal, get} from "./api.js";
import {element} from "./dom.js";
import {decimal, pairs, sentence, some, when} from "./format.js";
import {jobPanel} from "./jobs.js";
import {gpuBars, nodeState, uses} from "./nodes.js";
import {columns, facts, heading, panel, poolLink} from "./parts.js";

/** @param {Berth.NodeView} node */
const aboutPanel = ({reason, flavors, pool, instance, reservation, labels, taints}) =>
    panel(
        "about",
        "About",
        facts([
            ["Reason", sentence(reason ?? instance?.reason)],
            ["Flavor", flavors.join(", ")],
            ["Pool", poolLink(pool ?? "")],
            ["Machine", [instance?.id, instance?.type, instance?.address].filter(Boolean).join(", ")],
            ["Launched", when(instance?.launched ?? 0)],
            ["Reservation", reservation],
            ["Labels", pairs(labels)],
            ["Taints", some(taints, 20, ({key, value, effect}) => `${key}${value ? `=${value}` : ""}:${effect}`)],
        ]),
    );

/** @param {string} name */
export async function nodePage(name) {
    const {
        nodes: [node],
    } = await get("nodes", {name});
    if (!node) throw new Refusal(`there is no node "${name}"`);
    const title = `Node ${name}`;
    const change =
        node.state === "ready"
            ? action("drain", "node", name, "It will keep its jobs, and take no new ones.")
            : action("resume", "node", name);
    return {
        title,
        content: [
            heading(title, element("span", "", nodeState(node)), element("div", "buttons", change)),
            columns(
                panel("use", "In use", [
                    gpuBars(node),
                    facts([...uses(node), ["Others' jobs", node.other_jobs > 0 && decimal(node.other_jobs)]]),
                ]),
                aboutPanel(node),
            ),
            await jobPanel("Jobs", {node: name}),
        ],
    };
}
