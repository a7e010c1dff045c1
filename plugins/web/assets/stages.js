// The stages of a round, each with its replicas, latency and shadow, and then all plugins.
import {get, getIfAny} from "./api.js";
import {element} from "./dom.js";
import {decimal, latency, sentence, some} from "./format.js";
import {dim, facts, jobLink, panel, state} from "./parts.js";
import {table} from "./table.js";

const SHADOW = "-shadow";
const MOST_DIFFERENCES = 20;
// Any plugin can serve as a stage, so one is known by the message that it answers.
const QUESTIONS = new Map([
    ["order", "round.open"],
    ["assignment", "round.heads"],
    ["preemption", "round.search"],
    ["placement", "round.decisions"],
]);

/** @param {Berth.StageLatency} stage @param {number} count @param {number} fraction */
function quantile({bounds_us: bounds, counts}, count, fraction) {
    let seen = 0;
    const bucket = counts.findIndex(each => (seen += each) >= fraction * count);
    return bucket < bounds.length ? `≤ ${latency(bounds[bucket])}` : `> ${latency(bounds[bounds.length - 1])}`;
}

/** @param {Berth.StageLatency[]} stages @param {Berth.PluginView[]} plugins */
const stagesPanel = (stages, plugins) =>
    panel(
        "stages",
        "Stages",
        table(
            [
                ["Stage"],
                ["Replicas", "prose"],
                ["Answers", "number"],
                ["Mean", "number"],
                ["Median", "number"],
                ["99th percentile", "number"],
            ],
            stages.map(stage => {
                const count = stage.counts.reduce((sum, each) => sum + each, 0);
                const question = QUESTIONS.get(stage.stage);
                const replicas = plugins.filter(
                    ({name, topics}) =>
                        !name.endsWith(SHADOW) &&
                        (question ? topics.includes(question) : name.startsWith("fleet-manager")),
                );
                return [
                    stage.stage,
                    stage.stage,
                    some(replicas, 16, each => [`${each.name} `, state(each.health ?? "unknown")]) || dim("none"),
                    decimal(count),
                    ...(count
                        ? [latency(stage.sum_us / count), quantile(stage, count, 0.5), quantile(stage, count, 0.99)]
                        : []),
                ];
            }),
        ),
        dim("since the host started"),
    );

/** @param {string} stage */
async function shadowPanel(stage) {
    const report = await getIfAny("shadow", {stage});
    return (
        report &&
        panel(`shadow-${stage}`, `Shadow of ${stage}`, [
            facts([
                ["Candidate", report.path],
                [
                    "Answers",
                    `${decimal(report.answers)} compared, ${decimal(report.differing)} differ, ${decimal(report.skipped)} skipped`,
                ],
                ["Mean time", `${latency(report.mean_us)}, against the stage's ${latency(report.live_mean_us)}`],
                ["Slowest", latency(report.slowest_us)],
                ["Faults", report.faults > 0 && `${decimal(report.faults)}: ${report.fault}`],
            ]),
            table(
                [["Round", "number"], ["Job"], ["The stage said", "prose"], ["The shadow said", "prose"]],
                report.differences
                    .slice(-MOST_DIFFERENCES)
                    .reverse()
                    .map(({round, job, live, shadow}) => [
                        `${round} ${job}`,
                        round,
                        jobLink(job ?? 0),
                        ...[live, shadow].map(text => (text ? element("code", "", text) : dim("nothing"))),
                    ]),
            ),
        ])
    );
}

/** @param {Berth.PluginView[]} plugins @param {Berth.ReplyStatus} status */
const pluginsPanel = (plugins, status) =>
    panel(
        "plugins",
        "Plugins",
        table(
            [
                ["Plugin"],
                ["Kind"],
                ["Runs"],
                ["Health"],
                ["Events behind", "number"],
                ["Asked", "number"],
                ["Fault", "text"],
            ],
            plugins.map(each => [
                each.name,
                each.name,
                each.health !== "absent" && each.kind,
                each.machine ?? each.runs,
                state(each.health ?? "unknown"),
                decimal(each.lag),
                decimal(each.asked),
                element("span", "bad", sentence(each.fault)),
            ]),
        ),
        dim(`Berth ${status.version} · ${decimal(status.seq)} events · ${decimal(status.rounds)} rounds`),
    );

export async function stagesPage() {
    const [{plugins, stages}, status] = await Promise.all([get("plugins"), get("status")]);
    const shadowed = plugins.filter(({name}) => name.endsWith(SHADOW)).map(({name}) => name.slice(0, -SHADOW.length));
    const shadows = await Promise.all(shadowed.map(shadowPanel));
    return {title: "Stages", content: [stagesPanel(stages, plugins), shadows, pluginsPanel(plugins, status)]};
}
