// Lists of jobs.
import {address, chosen} from "./address.js";
import {element} from "./dom.js";
import {amounts, decimal, duration, sentence, some} from "./format.js";
import {dim, field, jobLink, link, menu, nodeLink, panel, queueLink, state, variant} from "./parts.js";
import {paged, table} from "./table.js";

const PAGE = 25;
const STATES = {
    "": "Not ended",
    pending: "Pending",
    "provisioning,running,stopping": "Admitted",
    failed: "Failed",
    "succeeded,failed,cancelled": "Ended",
    all: "All",
};

/** @param {Berth.JobView} job */
export const jobState = job => state(job.held && job.state === "pending" ? "held" : job.state);

/** @param {Berth.JobView} job */
export const nodesOf = job => [...new Set(job.pod_sets.flatMap(each => each.places).map(place => place.node))];

/** @param {Berth.PodSet} pods */
export const wants = ({count, requests}) => (count > 1 ? `${decimal(count)} × ` : "") + amounts(requests);

/** @param {Berth.Array} array */
export const progress = array =>
    /** @type {const} */ (["running", "pending", "succeeded", "failed", "cancelled"])
        .filter(word => array[word])
        .map(word => `${decimal(array[word])} ${word}`)
        .join(", ");

/** How long it has waited, or how long its latest attempt has run. @param {Berth.JobView} job */
function time({state: word, queued, started, ended}) {
    if (word === "pending") return duration(Date.now() - queued);
    return started ? duration((ended || Date.now()) - started) : "";
}

/** @param {Berth.JobView} job */
function whereOrWhy(job) {
    if (job.array) return progress(job.array);
    const nodes = nodesOf(job);
    return sentence(job.reason) || (nodes.length > 0 && ["on ", some(nodes, 4, nodeLink)]);
}

/** @param {Berth.JobView} job */
function kinship({array, task, conditions}) {
    const after = conditions?.after ?? [];
    return [
        array && element("span", "tag", `array of ${decimal(array.size)}`),
        task && element("span", "tag", `task ${task.index} of array `, jobLink(task.array)),
        after.length > 0 &&
            element(
                "span",
                "tag",
                "after ",
                some(after, 3, each => jobLink(each.job ?? 0)),
            ),
    ];
}

/** @param {Berth.JobView[]} jobs @param {import("./dom.js").Content} otherwise */
export const jobTable = (jobs, otherwise, order = "") =>
    table(
        [
            ["Job", "", "id"],
            ["Name", "text", "name"],
            ["State", "", "state"],
            ["Queue", "text", "queue"],
            ["User", "", "user"],
            ["Priority", "number", "priority"],
            ["Time", "number", "queued"],
            ["Asks for", "text"],
            ["Where it runs, or why not", "prose"],
        ],
        jobs.map(job => [
            job.id,
            jobLink(job.id),
            [job.name, " ", kinship(job)],
            jobState(job),
            queueLink(job.queue),
            job.user,
            job.priority,
            time(job),
            job.spec.pod_sets.map(wants).join("; "),
            dim(whereOrWhy(job)),
        ]),
        otherwise,
        order,
    );

/**
 * The jobs that the reader's filters select, with the controls for those.
 * @param {string} title
 * @param {{queue?: string, node?: string, array?: number}} scope  What the page is about, if not all jobs.
 */
export async function jobPanel(title, scope) {
    const [search, user] = [chosen("search").trim(), chosen("user").trim()];
    const queue = scope.queue ? "" : chosen("queue").trim();
    const states = chosen("states") || (scope.array ? "all" : "");
    const sort = chosen("sort") || (chosen("newest_first") ? "-id" : "id");
    const filter = {
        ...scope,

        search,
        sort,
        user_like: user,
        queue_like: queue,
        all: states === "all" && 1,
        states: states !== "all" && states,
        fold_arrays: !scope.array && !scope.node && 1,
    };
    const {reply, pages} = await paged("jobs", filter, PAGE);
    const none = [
        search || user || queue || states ? "No job matches. " : "No job waits or runs. ",
        !states && !scope.node && variant("Look among the ended jobs too.", {states: "all"}),
    ];
    const kinds = scope.array ? {"": "All", ...Object.fromEntries(Object.entries(STATES).slice(1, -1))} : STATES;
    return panel(
        "jobs",
        title,
        jobTable(reply.jobs, none, sort),
        field("search", "Name or label"),
        !scope.node && menu("states", "State of jobs", kinds),
        !scope.array && [!scope.queue && field("queue", "Queue"), field("user", "User")],
        /^[1-9]\d*$/.test(search) && link(`Go to job ${search}`, address({job: search})),
        pages,
    );
}

export const jobsPage = async () => ({title: "Jobs", content: await jobPanel("Jobs", {})});
