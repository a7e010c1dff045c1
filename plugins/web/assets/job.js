// The page of one job, or of an array.
import {action} from "./actions.js";
import {address} from "./address.js";
import {get, getIfAny} from "./api.js";
import {element} from "./dom.js";
import {amount, decimal, duration, pairs, sentence, some, when} from "./format.js";
import {jobPanel, jobState, nodesOf, progress, wants} from "./jobs.js";
import {outputPanel} from "./output.js";
import {columns, facts, heading, jobLink, link, nodeLink, panel, queueLink, track} from "./parts.js";
import {table} from "./table.js";

/** @typedef {[string, import("./dom.js").Content]} Fact */

const ENDINGS = {success: "succeeds", failure: "fails", any: "ends"};
const ESTIMATES = new Map([["unknown", "cannot be told yet"]]);

/** @param {Berth.JobView} job */
function actions({id, state, held, array}) {
    const ended = ["succeeded", "failed", "cancelled"].includes(state);
    const admitted = state === "running" || state === "provisioning";
    const stops = "What runs of it will be stopped.";
    return element(
        "div",
        "buttons",
        !ended && (!held || array) && action("hold", "job", id, admitted && stops),
        !ended && (held || array) && action("release", "job", id),
        (array ? array.failed > 0 : admitted || state === "failed") &&
            action("requeue", "job", id, admitted && !array && stops),
        !ended && action("cancel", "job", id, "This ends it for good."),
    );
}

/** @param {Berth.Verdict} verdict @returns {Fact[]} */
function verdictFacts({flavor, resource, detail, holders, remedy}) {
    /** @param {Berth.Holder} holder */
    const holding = ({queue, amount: held, jobs}) => [
        queueLink(queue),
        ` with ${amount(resource ?? "", held)}`,
        jobs.length > 0 && [jobs.length > 1 ? " (jobs " : " (job ", some(jobs, 5, jobLink), ")"],
    ];
    return [
        [flavor ? `On ${flavor}` : "Limit", sentence(detail)],
        ["Held by", resource && some(holders, 5, holding)],
        ["Remedy", sentence(remedy)],
    ];
}

/** @param {Berth.ReplyExplanation} explanation */
function explanationPanel({reason, verdicts, estimate, start, booked, eviction, notes}) {
    const outlook = estimate === "at" ? when(start) : (ESTIMATES.get(estimate ?? "") ?? estimate);
    return panel(
        "explanation",
        "Explanation",
        facts([
            ["Reason", sentence(reason)],
            ["Earlier", sentence(eviction)],
            ["Start", outlook && `${outlook}${booked ? ", booked" : ""}`],
            ...notes.map(note => /** @type {Fact} */ (["Note", sentence(note)])),
            ...verdicts.flatMap(verdictFacts),
        ]),
    );
}

/** @param {Berth.Array} array */
function arrayPanel(array) {
    const good = array.succeeded / array.size;
    const bad = good + (array.failed + array.cancelled) / array.size;
    return panel("array", `Array of ${decimal(array.size)}`, [
        track(progress(array), ["block", 0, good], ["failure", good, bad], ["", bad, bad + array.running / array.size]),
        facts([
            ["Tasks", progress(array)],
            ["At once", array.limit > 0 && `at most ${decimal(array.limit)}`],
        ]),
    ]);
}

/** As a shell would need it, so that the arguments can be told apart. @param {string} word */
const quoted = word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {Berth.JobView} job @returns {Fact[]} */
function conditionFacts({task, conditions, retried}) {
    return [
        ["Array", task && [`task ${task.index} of array `, jobLink(task.array)]],
        ["Runs after", some(conditions?.after ?? [], 50, ({job, on}) => [jobLink(job ?? 0), ` ${ENDINGS[on]}`])],
        ["Not before", when(conditions?.begin ?? 0)],
        ["Retries", conditions?.retry && `${retried} of ${conditions.retry.most} used`],
    ];
}

/** @param {Berth.ReplyJob} reply */
function requestPanel({job, commands, directory}) {
    const {spec} = job;
    const flavors = new Set(job.pod_sets.flatMap(each => Object.values(each.flavors)));
    const labelled = (/** @type {string} */ search) => link(search, address({view: "jobs", states: "all", search}));
    return panel(
        "request",
        "Request",
        facts([
            ["Queue", queueLink(job.queue)],
            ["User", link(job.user, address({view: "jobs", user: job.user}))],
            [
                "Asks for",
                spec.pod_sets.map(pods =>
                    element("div", "", spec.pod_sets.length > 1 && `${pods.name}: `, wants(pods)),
                ),
            ],
            ["Flavor", [...flavors].join(", ")],
            ["Nodes", some(nodesOf(job), 32, nodeLink)],
            ["Priority", `${job.priority}${spec.non_preemptible ? ", never evicted" : ""}`],
            ["Time limit", spec.time_limit > 0 && duration(spec.time_limit)],
            ...conditionFacts(job),
            [
                "Command",
                some(
                    commands.filter(each => each.argv.length),
                    8,
                    each => element("code", "", each.argv.map(quoted).join(" ")),
                ),
            ],
            [
                "Image",
                some(
                    commands.flatMap(each => each.image ?? []),
                    8,
                ),
            ],
            ["Directory", directory],
            ["Executor", job.executor && [job.executor, job.origin && `, as ${job.origin}`]],
            [
                "Labels",
                some(
                    Object.entries(job.labels).map(pair => pair.join("=")),
                    64,
                    labelled,
                ),
            ],
            ["Annotations", pairs(job.annotations)],
            ["Queued", when(job.queued)],
            ["Ended", when(job.ended)],
        ]),
    );
}

/** @param {Berth.Attempt} attempt */
function outcome({message, ended, evicted_by: rival, evicted_by_user: user}) {
    if (rival)
        return [
            "evicted for job ",
            jobLink(rival),
            user && ` of ${user}`,
            message && element("div", "dim", sentence(message)),
        ];
    return sentence(message) || (ended ? "succeeded" : "under way");
}

/** @param {Berth.Attempt[]} attempts */
const attemptsPanel = attempts =>
    attempts.length > 0 &&
    panel(
        "attempts",
        "Attempts",
        table(
            [
                ["Attempt"],
                ["Started"],
                ["Ran for", "number"],
                ["Nodes", "text"],
                ["Exit status", "number"],
                ["Peak memory", "number"],
                ["Outcome", "prose"],
            ],
            attempts.map(each => [
                each.number,
                each.number,
                when(each.started),
                each.started > 0 && duration((each.ended || Date.now()) - each.started),
                some(each.nodes, 4, nodeLink),
                each.exit_code,
                each.peak_memory > 0 && amount("memory", each.peak_memory),
                outcome(each),
            ]),
        ),
    );

/** @param {string} id */
export async function jobPage(id) {
    const [reply, explanation] = await Promise.all([get("job", {job: id}), getIfAny("explain", {job: id})]);
    const {job} = reply;
    const title = `${job.array ? "Array" : "Job"} ${job.id} ${job.name}`;
    const standing = job.array ? arrayPanel(job.array) : explanation && explanationPanel(explanation);
    return {
        title,
        content: [
            heading(title, jobState(job), actions(job)),
            columns(standing, requestPanel(reply)),
            attemptsPanel(reply.attempts),
            job.array ? await jobPanel("Tasks", {array: job.id}) : await outputPanel(job),
        ],
    };
}
