// Asks the server. The types under Berth are generated from schemas/.
import {query} from "./address.js";
import {sessionHeader} from "./session.js";

/** @typedef {import("./address.js").Choices} Choices */
/**
 * @typedef {{me: Berth.ReplyIdentity, series: Berth.ReplySamples, status: Berth.ReplyStatus, plugins: Berth.ReplyPlugins, fleet: Berth.ReplyFleet,
 *            bookings: Berth.ReplyJobs, explain: Berth.ReplyExplanation, jobs: Berth.ReplyJobs, job: Berth.ReplyJob,
 *            logs: Berth.ReplyLogs, log: Berth.ReplyLog, queues: Berth.ReplyQueues, budgets: Berth.ReplyBudgets,
 *            reservations: Berth.ReplyReservations, shadow: Berth.ReplyShadow, nodes: Berth.ReplyNodes,
 *            usage: Berth.ReplyUsage}} Replies
 */

const PATIENCE_MS = 30000;

/** The server has answered, and has said no to what was asked. */
export class Refusal extends Error {}
export class LoggedOut extends Error {}

let reads = new AbortController();
/** @type {Berth.ReplyIdentity | undefined} */
let me;
let inSession = false;

/** Gives up the reads that are under way, since a browser has only a few connections for the next. */
export function abandon() {
    reads.abort();
    reads = new AbortController();
}

/** @param {string} path @param {RequestInit} options */
async function send(path, options) {
    const response = await fetch(`api/${path}`, {...options, headers: {...options.headers, ...sessionHeader()}});
    if (response.status === 401) {
        me = undefined;
        throw new LoggedOut("you are not logged in");
    }
    if (response.ok) inSession = response.headers.get("X-Berth-Login") === "session";
    return response;
}

/** @param {Response} response */
async function read(response) {
    // A proxy's own errors are not JSON.
    if (!response.headers.get("Content-Type")?.includes("json"))
        throw new Error(`the server answers with status ${response.status}`);
    const body = await response.json();
    if (!response.ok) throw new (response.status < 500 ? Refusal : Error)(body.message);
    return body;
}

/** @param {string} path @param {RequestInit} options */
const ask = (path, options) => send(path, options).then(read);

/** A plain link would not send the session's header. @param {string} path  With its parameters. */
export async function download(path) {
    const response = await send(path, {signal: AbortSignal.timeout(PATIENCE_MS)});
    const name = response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)?.[1];
    if (!name) return read(response);
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), {href, download: name}).click();
    setTimeout(() => URL.revokeObjectURL(href), PATIENCE_MS);
}

/**
 * @template {keyof Replies} P
 * @param {P} path @param {Choices} parameters @returns {Promise<Replies[P]>}
 */
export const get = (path, parameters = {}) =>
    ask(`${path}?${query(parameters)}`, {signal: AbortSignal.any([reads.signal, AbortSignal.timeout(PATIENCE_MS)])});

/**
 * For a part that a page can do without: null if the role may not see it, or if there is none.
 * @template {keyof Replies} P
 * @param {P} path @param {Choices} parameters @returns {Promise<Replies[P] | null>}
 */
export const getIfAny = (path, parameters = {}) =>
    get(path, parameters).catch(error => {
        if (error instanceof Refusal) return null;
        throw error;
    });

/** @param {string} path  With its parameters. @returns {Promise<Partial<Berth.ReplyDone>>} */
export const post = path =>
    ask(path, {method: "POST", headers: {"X-Berth": "1"}, signal: AbortSignal.timeout(PATIENCE_MS)});

/** Another tab may have logged in as someone else, so it always asks, but waits only if it knows nobody. */
export async function identify() {
    const asked = get("me").then(found => (me = found));
    if (!me) return asked;
    asked.catch(() => "the page's own requests fail too, and report it");
    return me;
}

/** A proxy's user cannot, since the login is the proxy's. */
export const canLogOut = () => inSession;

/** Whether the reader's role may send a request. The host has the last word. @param {string} topic */
export const may = topic => Boolean(me?.may.includes(topic));
