// Keeps the panels up to date, and ties the controls to the URL.
import {drawCost} from "./cost.js";
import {byId, show} from "./dom.js";
import {drawFleet} from "./fleet.js";
import {drawExplanation, drawJobs} from "./jobs.js";
import {drawNodes} from "./nodes.js";
import {drawPlugins} from "./plugins.js";
import {drawQueues} from "./queues.js";
import {choose, chosen} from "./view.js";

const PAUSE_MS = 2000, LONGEST_PAUSE_MS = 20000, PAUSE_PER_WORK = 10;
const controls = document.querySelectorAll("input, select");
let shown = {};

async function draw() {
    const panels = [drawQueues, drawFleet, drawJobs, drawExplanation, drawNodes, drawCost, drawPlugins];
    const failure = (await Promise.allSettled(panels.map(panel => panel()))).find(each => each.reason);
    show("problem", failure && `Not up to date: ${failure.reason.message}`);
    document.body.classList.toggle("stale", Boolean(failure));
}

// The pause starts when a refresh ends and grows with its length, so that a busy host is asked less often.
async function refresh() {
    const start = performance.now();
    if (!document.hidden) await draw();
    setTimeout(refresh, Math.min(LONGEST_PAUSE_MS, Math.max(PAUSE_MS, PAUSE_PER_WORK * (performance.now() - start))));
}

function fillControls() {
    for (const control of controls)
        if (shown[control.name] !== chosen(control.name)) control.value = chosen(control.name);
    shown = Object.fromEntries([...controls].map(({name}) => [name, chosen(name)]));
}

async function follow() {
    const before = shown;
    fillControls();
    const target = ["job", "queue"].find(name => shown[name] && shown[name] !== before[name]);
    await draw();
    if (target) byId(target === "job" ? "explanation" : "jobs").scrollIntoView({block: "nearest"});
}

for (const control of controls) {
    control.onchange = () => choose({[control.name]: control.value});
    control.oninput = () => control.type === "search" && !control.value && control.onchange();
}
addEventListener("hashchange", follow);
addEventListener("pageturn", draw);
document.onvisibilitychange = () => document.hidden || draw();
fillControls();
refresh();
