// Which page an address leads to, and the header above them all.
import {address, place} from "./address.js";
import {LoggedOut, Refusal, canLogOut, identify, may} from "./api.js";
import {costPage} from "./cost.js";
import {element, having} from "./dom.js";
import {ZONE, sentence} from "./format.js";
import {jobPage} from "./job.js";
import {jobsPage} from "./jobs.js";
import {nodePage} from "./node.js";
import {overviewPage} from "./overview.js";
import {dim, link, panel} from "./parts.js";
import {nodesPage, poolPage} from "./pools.js";
import {queuePage} from "./queue.js";
import {queuesPage} from "./queues.js";
import {stagesPage} from "./stages.js";
import {timelinePage} from "./timeline.js";

/** @typedef {import("./parts.js").Page} Page */
/** @typedef {import("./dom.js").Content} Content */

/**
 * A page has a tab, for the roles that may send what it `needs`, or lies `under` another's.
 * @type {{view: string, draw: (subject: string) => Promise<Page>, tab?: string, needs?: string, under?: string}[]}
 */
const PAGES = [
    {view: "overview", draw: overviewPage, tab: "Overview"},
    {view: "jobs", draw: jobsPage, tab: "Jobs"},
    {view: "queues", draw: queuesPage, tab: "Queues"},
    {view: "nodes", draw: nodesPage, tab: "Nodes"},
    {view: "timeline", draw: timelinePage, tab: "Timeline"},
    {view: "cost", draw: costPage, tab: "Cost"},
    {view: "stages", draw: stagesPage, tab: "Stages", needs: "request.plugin.list"},
    {view: "job", draw: jobPage, under: "jobs"},
    {view: "queue", draw: queuePage, under: "queues"},
    {view: "node", draw: nodePage, under: "nodes"},
    {view: "pool", draw: poolPage, under: "nodes"},
];

const loginPage = () => ({
    title: "Log in",
    content: panel("login", "Log in", [
        element("p", "", "Run this where you use Berth, and open the link that it prints. The link works once."),
        element("pre", "", "berth dashboard"),
        element("p", "dim", "You will see and do here what your role allows at the command line."),
    ]),
});

/** @param {unknown} error @returns {Page} */
function refusedPage(error) {
    if (!(error instanceof Refusal)) throw error;
    const {view} = place();
    const list = PAGES.find(each => each.view === view)?.under;
    const onward = list
        ? link(`Look among the ${list}`, address({view: list}))
        : link("Start again", address({view: PAGES.some(each => each.view === view) && view}));
    return {
        title: "Not shown",
        content: panel("refused", "This cannot be shown", [
            element("p", "bad", sentence(error.message)),
            element("p", "", onward),
        ]),
    };
}

/** @param {string | undefined} current */
const tabs = current =>
    PAGES.filter(({tab, needs}) => tab && (!needs || may(needs))).map(({view, tab}) =>
        having(link(tab, address({view})), {"aria-current": view === current && "page", "data-key": view}),
    );

/** All that the address calls for, yet to be shown. @returns {Promise<Page & {tabs?: Content, who?: Content}>} */
export async function currentPage() {
    const {view, subject} = place();
    const page = PAGES.find(each => each.view === view);
    try {
        const {user, role} = await identify();
        const drawn = await (page?.draw(subject) ?? Promise.reject(new Refusal(`there is no page "${view}"`))).catch(
            refusedPage,
        );
        return {
            ...drawn,
            tabs: tabs(page?.under ?? view),
            who: [
                having(dim(`Times in ${ZONE}`), {id: "zone"}),
                element("span", "", user, " ", dim(role)),
                canLogOut() && having(element("button", "", "Log out"), {id: "logout"}),
            ],
        };
    } catch (error) {
        if (error instanceof LoggedOut) return loginPage();
        throw error;
    }
}
