// Pools: their list, which follows that of the nodes, and the page of one.
import {Refusal, get, getIfAny} from "./api.js";
import {element} from "./dom.js";
import {amounts, fixed, sentence, when} from "./format.js";
import {nodePanel} from "./nodes.js";
import {columns, facts, heading, panel, poolLink, state} from "./parts.js";
import {table} from "./table.js";

/** @param {Berth.PoolView} pool */
function standing({problem, cannot_launch: obstacle}) {
    if (!problem && !obstacle) return element("span", "good", "may launch");
    return [
        obstacle && element("div", "warn", `cannot launch: ${sentence(obstacle)}`),
        problem && element("div", "bad", sentence(problem)),
    ];
}

/** @param {Berth.PoolView[]} pools */
const poolsPanel = pools =>
    pools.length > 0 &&
    panel(
        "pools",
        "Pools",
        table(
            [
                ["Pool"],
                ["Market"],
                ["Flavor"],
                ["Starting", "number"],
                ["Ready", "number"],
                ["Busy", "number"],
                ["At most", "number"],
                ["Status", "prose"],
            ],
            pools.map(pool => [
                pool.name,
                poolLink(pool.name),
                pool.capacity_type,
                pool.flavor,
                pool.starting,
                pool.ready,
                pool.busy,
                pool.max_nodes,
                standing(pool),
            ]),
        ),
    );

export async function nodesPage() {
    const [nodes, fleet] = await Promise.all([nodePanel(), getIfAny("fleet")]);
    return {title: "Nodes", content: [nodes, poolsPanel(fleet?.pools ?? [])]};
}

/** @param {Berth.BlockView} block */
const blockPanel = block =>
    panel(
        "block",
        `Block ${block.id}`,
        facts([
            ["Phase", state(block.phase)],
            ["Problem", sentence(block.problem)],
            ["Zone", block.zone],
            ["Machines", `${block.machines} of ${block.size} launched, ${block.busy} busy`],
            ["Starts", when(block.start)],
            ["Evicts its jobs", when(block.drain)],
            ["Ends", when(block.end)],
        ]),
    );

/** @param {string} name */
export async function poolPage(name) {
    const {pools, blocks} = await get("fleet");
    const pool = pools.find(each => each.name === name);
    if (!pool) throw new Refusal(`there is no pool "${name}"`);
    const title = `Pool ${name}`;
    const block = blocks.find(each => each.id === pool.block);
    return {
        title,
        content: [
            heading(title),
            columns(
                panel(
                    "about",
                    "About",
                    facts([
                        ["Status", standing(pool)],
                        ["Paused until", pool.paused_until > Date.now() && when(pool.paused_until)],
                        [
                            "Machines",
                            `${pool.starting} starting, ${pool.ready} ready (${pool.busy} busy), ${pool.terminating} terminating`,
                        ],
                        ["Size", `${pool.min_nodes} to ${pool.max_nodes} nodes`],
                        ["Shares the nodes of", poolLink(pool.shares ?? "")],
                        ["Market", pool.capacity_type],
                        ["Flavor", pool.flavor],
                        ["Types", pool.instance_types.join(", ")],
                        ["Each has", amounts(pool.capacity)],
                        ["Price", pool.price > 0 && `${fixed(pool.price)} a node-hour`],
                    ]),
                ),
                block && blockPanel(block),
            ),
            await nodePanel(pool.shares ?? name),
        ],
    };
}
