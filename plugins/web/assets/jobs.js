// The list of jobs, and the explanation of one.
import {dim, element, show, state, table} from "./dom.js";
import {amount, decimal, duration, some, when} from "./format.js";
import {Pager, Refusal, chosen, get, jobLink, jobLinks, link} from "./view.js";

const pages = new Pager("job-pages", 25);

function wants({pod_sets}) {
    return pod_sets.map(({count, requests}) => (count > 1 ? `${decimal(count)} × ` : "") +
        Object.entries(requests).map(([name, value]) => `${name}=${amount(name, value)}`).join(", ")).join("; ");
}

// How long it has waited, or how long its latest attempt has run.
function time({state, queued, started, ended}) {
    if (state === "pending") return duration(Date.now() - queued);
    return started ? duration((ended || Date.now()) - started) : "";
}

function whereOrWhy(job) {
    const nodes = [...new Set(job.pod_sets.flatMap(each => each.places).map(place => place.node))];
    return job.reason ?? (nodes.length ? ["on ", some(nodes, 4)] : "");
}

function refused(error) {
    if (!(error instanceof Refusal)) throw error;
    return element("p", "bad", error.message);
}

export async function drawJobs() {
    const filter = Object.fromEntries(["queue", "user", "states", "newest_first"].map(name => [name, chosen(name)]));
    try {
        const reply = await pages.get("jobs", "after", filter);
        if (!reply) return;
        pages.show(reply.more ? reply.jobs.at(-1).id : null);
        show("jobs", table(
            [["Job"], ["Name", "text"], ["Queue", "text extra"], ["User", "extra"], ["State"], ["Time", "number"],
             ["Asks for", "prose extra"], ["Where it runs, or why not", "prose extra"]],
            reply.jobs.map(job => [jobLink(job.id), job.name, job.queue, job.user, state(job.state), time(job),
                                   wants(job.spec), dim(whereOrWhy(job))]),
            filter.queue || filter.user || filter.states ? "No job matches." : "No job waits or runs."));
    } catch (error) {
        show("jobs", refused(error));
        pages.show(null);
    }
}

function verdictLines({flavor, resource, detail, holders, remedy}) {
    const holder = ({queue, amount: held, jobs}) =>
        [`${queue} with ${amount(resource, held)} (`, jobLinks(jobs, 5), ")"];
    return [[flavor ? `On ${flavor}` : "Limit", detail],
            ["Held by", resource && holders.length && some(holders, 5, holder)], ["Remedy", remedy]];
}

function explanation({job, name, state: word, reason, verdicts, estimate, start, booked, eviction, notes}) {
    const lines = [
        ["Reason", reason], ["Earlier", eviction],
        ["Start", estimate && `${estimate === "at" ? when(start) : estimate}${booked ? ", booked" : ""}`],
        ...notes.map(note => ["Note", note]), ...verdicts.flatMap(verdictLines),
    ];
    return [
        element("div", "pair", element("span", "", element("b", "", `Job ${job} ${name ?? ""}`), " ", state(word)),
                link("Close", {job: ""})),
        element("dl", "", lines.filter(([, text]) => text)
            .map(([label, text]) => [element("dt", "", label), element("dd", "", text)])),
    ];
}

export async function drawExplanation() {
    const job = chosen("job"), content = job && await get("explain", {job}).then(explanation, refused);
    if (job === chosen("job")) show("explanation", content);
}
