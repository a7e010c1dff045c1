// The page of one queue or cohort.
import {Refusal, get, getIfAny} from "./api.js";
import {chart} from "./chart.js";
import {element} from "./dom.js";
import {amount, decimal, duration, fixed, isGpu, sentence, when} from "./format.js";
import {jobPanel} from "./jobs.js";
import {columns, dim, heading, panel, queueLink, state, track} from "./parts.js";
import {QUOTA_COLUMNS, quotaCells, quotaLegend} from "./queues.js";
import {table} from "./table.js";

/** @typedef {Berth.QueueSample} Sample */

/** @param {Sample[]} samples */
function historyPanel(samples) {
    const times = samples.map(each => each.time);
    /** @param {string} label @param {string} className @param {(sample: Sample) => number | undefined} read */
    const line = (label, className, read) => ({label, className, values: samples.map(each => read(each) ?? 0)});
    /** @param {string} name */
    const useOf = name => {
        const own = line("within quota", "own", each => (each.used[name] ?? 0) - (each.borrowed[name] ?? 0));
        const borrowed = {...line("borrowed", "borrowed", each => each.borrowed[name]), base: own.values};
        return chart(name, times, [own, borrowed, line("quota", "line", each => each.quota[name])], value =>
            amount(name, value),
        );
    };
    const resources = new Set(samples.flatMap(each => [...Object.keys(each.quota), ...Object.keys(each.used)]));
    const jobs = [line("admitted", "own", each => each.running), line("pending", "line", each => each.pending)];
    const waits = [line("mean", "own", each => each.mean_wait), line("longest", "line", each => each.longest_wait)];
    const charts = [
        [...resources].sort((a, b) => Number(isGpu(b)) - Number(isGpu(a))).map(useOf),
        chart("Jobs", times, jobs, decimal),
        chart("Waits", times, waits, duration),
    ];
    return panel("history", "Over time", element("div", "charts", charts));
}

/** @param {Berth.BudgetView[]} budgets */
const budgetPanel = budgets =>
    budgets.length > 0 &&
    panel(
        "budgets",
        "Budget",
        table(
            [
                ["Of"],
                ["Counts"],
                ["Standing"],
                ["Spent", "number"],
                ["Held", "number"],
                ["Left", "number"],
                ["Amount", "number"],
                ["", "bar"],
                ["Period"],
            ],
            budgets.map(({owner, unit, grant, standing, spent, held, left, amount: whole, renews, stops}) => {
                const scale = Math.max(whole, spent + held) || 1;
                return [
                    `${owner} ${unit} ${grant}`,
                    queueLink(owner),
                    unit,
                    state(standing),
                    ...[spent, held, left, whole].map(fixed),
                    track(
                        `${fixed(spent)} of ${fixed(whole)}`,
                        ["", 0, spent / scale],
                        ["faint", spent / scale, (spent + held) / scale],
                    ),
                    [
                        grant ? `grant ${grant}` : `renews ${when(renews)}`,
                        stops > 0 && element("div", "warn", `stops jobs ${when(stops)}`),
                    ],
                ];
            }),
        ),
    );

/** @param {Berth.Taking[]} takings */
const takingsPanel = takings =>
    panel(
        "takings",
        "Who took from whom",
        table(
            [["Taken by", "text"], ["From", "text"], ["Evictions", "number"], ["Last"]],
            takings.map(({by, from, evictions, last}) => [
                `${by} ${from}`,
                queueLink(by),
                queueLink(from),
                decimal(evictions),
                when(last),
            ]),
            "No eviction has been recorded.",
        ),
    );

/** @param {string} name */
export async function queuePage(name) {
    const [{queues}, series] = await Promise.all([get("queues", {name}), getIfAny("series", {queue: name})]);
    const queue = queues.find(each => each.name === name && !each.cohort) ?? queues.find(each => each.name === name);
    if (!queue) throw new Refusal(`there is no queue "${name}"`);
    const title = `${queue.cohort ? "Cohort" : "Queue"} ${name}`;
    const budgets = (await getIfAny("budgets", {queue: !queue.cohort && name}))?.budgets ?? [];
    const binding = budgets.filter(each => !queue.cohort || (each.is_cohort && each.owner === name));
    const quotas = table(
        QUOTA_COLUMNS,
        queue.quotas.map(each => [`${each.flavor} ${each.resource}`, ...quotaCells(each)]),
        "It has none.",
    );
    return {
        title,
        content: [
            heading(
                title,
                dim(
                    queue.parent && ["in ", queueLink(queue.parent), " · "],
                    `${decimal(queue.running)} admitted · ${decimal(queue.pending)} pending`,
                ),
                queue.inactive && element("span", "warn", sentence(queue.inactive)),
            ),
            columns(panel("quota", "Quota", quotas, quotaLegend()), series && takingsPanel(series.takings)),
            budgetPanel(binding),
            series && series.samples.length > 0 && historyPanel(series.samples),
            !queue.cohort && (await jobPanel("Jobs", {queue: name})),
        ],
    };
}
