// The dashboard. Each panel is drawn from the replies of the API, and replaced if it differs. Text reaches the page
// only as text nodes, in `element` and `show`; the server's policy forbids parsing a string as HTML.
const REFRESH_MS = 2000, PATIENCE_MS = 20000, JOBS_PER_PAGE = 50, MOST_NODES = 240, HOUR = 3600e3;

const byId = id => document.getElementById(id);
const pages = [0];  // for each page up to the one shown, the job that it starts after
let lastJob = 0;

function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    for (const child of children.flat()) made.append(child ?? "");
    return made;
}

// Leaves an unchanged panel alone, which keeps the reader's selection and focus.
function show(id, ...children) {
    const panel = byId(id), fresh = element(panel.tagName, "", ...children);
    fresh.id = id;
    if (!panel.isEqualNode(fresh)) panel.replaceChildren(...fresh.childNodes);
}

const dim = text => element("span", "dim", text);
const state = word => element("span", word, word);
const decimal = value => value.toLocaleString(undefined, {maximumFractionDigits: 2});
const money = value => value.toLocaleString(undefined, {minimumFractionDigits: 2, maximumFractionDigits: 2});
const when = time => new Date(time).toLocaleString(undefined, {
    month: "short", day: "numeric", hour: "2-digit", minute: "2-digit",
});

function amount(resource, value) {
    if (/^cpu$|(^|\/)gpu$/.test(resource)) return decimal(value / 1000);
    if (!/memory|storage|^hugepages-/.test(resource) || value < 1024) return decimal(value);
    const power = Math.min(Math.floor(Math.log2(value) / 10), 6);
    return `${decimal(value / 1024 ** power)}${" KMGTPE"[power]}i`;
}

function table(heads, rows, otherwise) {
    if (!rows.length) return dim(otherwise);
    const row = (tag, cells) => element("tr", "", cells.map(cell => element(tag, "", cell)));
    return element("table", "", row("th", heads), rows.map(cells => row("td", cells)));
}

// Each span is [class, from, to], in fractions of the track.
function track(...spans) {
    return element("div", "track", spans.map(([className, from, to]) => {
        const span = element("div", className);
        span.style.left = `${100 * from}%`;
        span.style.width = to > from ? `max(2px, ${100 * (to - from)}%)` : "0";
        return span;
    }));
}

function jobLink(id) {
    const link = element("a", "", id);
    link.href = `#job=${id}`;
    return link;
}

async function get(path, parameters = {}) {
    const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`,
                                 {signal: AbortSignal.timeout(PATIENCE_MS)});
    const body = await response.json();
    if (!response.ok) throw new Error(body.message);
    return body;
}

function quotaCells({flavor, resource, quota, used, borrowed}) {
    const scale = Math.max(quota, used, 1), own = (used - borrowed) / scale;
    return [flavor, resource, track(["", 0, own], ["borrowed", own, used / scale]), amount(resource, used),
            amount(resource, quota), borrowed ? element("span", "borrowed", amount(resource, borrowed)) : ""];
}

function queueRows(queue) {
    const name = element("div", queue.cohort ? "cohort" : "", queue.name, dim(queue.inactive && ` ${queue.inactive}`));
    name.style.paddingLeft = `${1.4 * queue.depth}em`;
    const quotas = queue.quotas.filter(each => each.quota || each.used).map(quotaCells);
    return (quotas.length ? quotas : [Array(6).fill("")]).map((cells, i) =>
        [...(i ? ["", "", ""] : [name, decimal(queue.running), decimal(queue.pending)]), ...cells]);
}

async function drawQueues() {
    const {queues} = await get("queues");
    show("queues", table(["Queue", "Running", "Pending", "Flavor", "Resource", "", "Used", "Quota", "Borrowed"],
                         queues.flatMap(queueRows), "No queue is defined."));
    const chosen = byId("queue").value, names = queues.filter(each => !each.cohort).map(each => each.name);
    show("queue", new Option("all", ""), names.map(name => new Option(name, name)));
    byId("queue").value = names.includes(chosen) ? chosen : "";
}

async function drawTimeline() {
    const [{blocks}, {jobs}] = await Promise.all([get("fleet"), get("bookings")]);
    const now = Date.now();
    const entries = [
        ...blocks.filter(block => block.end > now).map(block => ({
            name: block.id, note: `${block.phase}, ${block.busy} of ${block.size} busy`, kind: "block",
            start: block.start, end: block.end,
        })),
        ...jobs.filter(job => job.booked).map(job => ({
            name: [jobLink(job.id), " ", job.name], note: `booked in ${job.queue}`, kind: "",
            start: job.booked, end: job.spec.time_limit && job.booked + job.spec.time_limit,
        })),
    ].sort((a, b) => a.start - b.start);
    const span = Math.max(HOUR, ...entries.map(each => (each.end || each.start + HOUR) - now));
    const at = time => Math.max(0, (time - now) / span);
    const axis = element("div", "axis", dim("now"), dim(when(now + span / 2)), dim(when(now + span)));
    show("timeline", table(["", "", "Start", "End", axis], entries.map(each => [
        each.name, dim(each.note), when(each.start), each.end ? when(each.end) : "no limit",
        track([each.kind, at(each.start), each.end ? at(each.end) : 1]),
    ]), "No block lies ahead, and no job is booked."));
}

function wants({pod_sets}) {
    return pod_sets.map(({count, requests}) => (count > 1 ? `${count} × ` : "") +
        Object.entries(requests).map(([name, value]) => `${name}=${amount(name, value)}`).join(", ")).join("; ");
}

const jobQuery = () => ({
    after: pages.at(-1), limit: JOBS_PER_PAGE, all: Number(byId("ended").checked),
    ...(byId("queue").value && {queue: byId("queue").value}),
});

async function drawJobs() {
    const query = jobQuery(), {jobs, more} = await get("jobs", query);
    if (JSON.stringify(query) !== JSON.stringify(jobQuery())) return;
    lastJob = jobs.at(-1)?.id;
    byId("previous").disabled = pages.length === 1;
    byId("next").disabled = !more;
    show("jobs", table(["Job", "Name", "Queue", "User", "State", "Asks for", "Why"], jobs.map(job => [
        jobLink(job.id), job.name, job.queue, job.user, state(job.state), wants(job.spec), dim(job.reason),
    ]), "No jobs."));
}

function explanation({job, name, reason, verdicts, estimate, start, booked, eviction, notes}) {
    const lines = [
        ...verdicts.map(each => [each.flavor, each.detail].filter(Boolean).join(": ") +
                                (each.remedy ? `. Remedy: ${each.remedy}` : "")),
        estimate && `Start: ${estimate === "at" ? when(start) : estimate}${booked ? " (booked)" : ""}`,
        eviction && `Last evicted: ${eviction}`,
        ...notes,
    ];
    return [element("p", "", element("b", "", `Job ${job} ${name ?? ""}: `), reason),
            ...lines.filter(Boolean).map(line => element("p", "", line))];
}

async function drawExplanation() {
    const hash = location.hash, job = new URLSearchParams(hash.slice(1)).get("job");
    const content = job ? await get("explain", {job}).then(explanation, error => dim(error.message)) : [];
    if (hash === location.hash) show("explanation", content);
}

function nodeCard(node) {
    const phase = node.instance && node.instance.phase !== "ready" ? node.instance.phase : node.state;
    const use = Object.entries(node.capacity).map(([name, value]) =>
        element("div", "dim", `${name} ${amount(name, node.used[name] ?? 0)} of ${amount(name, value)}`));
    return element("div", "card", element("b", "", node.name), " ", state(phase), use,
                   element("div", "gpus", node.devices.map(used => track(["", 0, used / 1000]))));
}

async function drawNodes() {
    const {nodes} = await get("nodes");
    const live = nodes.filter(node => node.instance?.phase !== "off" || node.jobs.length);
    live.sort((a, b) => (a.state === "ready") - (b.state === "ready"));
    const shown = live.slice(0, MOST_NODES);
    show("nodes", element("div", "cards", shown.map(nodeCard)), element("p", "dim",
         `${shown.length} of ${nodes.length} nodes shown; ${nodes.length - live.length} have no machine.`));
}

async function drawCost() {
    const {accounts, bills} = await get("usage");
    const queues = new Map();
    for (const {queue, gpu_hours, cpu_hours, cost} of accounts) {
        const [gpu, cpu, sum] = queues.get(queue) ?? [0, 0, 0];
        queues.set(queue, [gpu + gpu_hours, cpu + cpu_hours, sum + cost]);
    }
    show("cost",
         table(["Queue", "GPU-hours", "CPU-hours", "Cost"],
               [...queues].map(([name, [gpu, cpu, cost]]) => [name, decimal(gpu), decimal(cpu), money(cost)]),
               "No job has run yet."),
         table(["Pool", "Node-hours", "Idle", "Cost"], bills.map(bill => [
             [bill.pool, dim(bill.prepaid ? " prepaid" : "")], decimal(bill.node_hours),
             decimal(bill.idle_node_hours), money(bill.cost),
         ]), ""));
}

async function drawPlugins() {
    const [{plugins}, status] = await Promise.all([get("plugins"), get("status")]);
    show("status", `version ${status.version} · ${decimal(status.seq)} events`);
    show("plugins", table(["Plugin", "Kind", "Runs", "Health", "Lag"],
                          plugins.map(each => [each.name, each.kind, each.runs, state(each.health), each.lag]), ""));
}

async function draw(...panels) {
    const failure = (await Promise.allSettled(panels.map(panel => panel()))).find(each => each.reason);
    show("problem", failure ? `Not up to date: ${failure.reason.message}` : "");
}

// The next refresh is timed from the end of this one, so a busy host is never asked twice at once.
async function refresh() {
    if (!document.hidden)
        await draw(drawQueues, drawTimeline, drawJobs, drawExplanation, drawNodes, drawCost, drawPlugins);
    setTimeout(refresh, REFRESH_MS);
}

function turn(change) {
    return () => {
        change();
        byId("previous").disabled = byId("next").disabled = true;
        draw(drawJobs);
    };
}

byId("next").onclick = turn(() => pages.push(lastJob));
byId("previous").onclick = turn(() => pages.pop());
byId("queue").onchange = byId("ended").onchange = turn(() => pages.splice(1));
window.onhashchange = () => draw(drawExplanation).then(() => byId("explanation").scrollIntoView({block: "nearest"}));
refresh();
