// What the reader has chosen, and the API's answers to it. Filters live in the URL's fragment, so a view can be shared.
import {byId, dim, element, show} from "./dom.js";
import {some} from "./format.js";

const PATIENCE_MS = 30000;

const choices = () => new URLSearchParams(location.hash.slice(1));
export const chosen = name => choices().get(name) ?? "";

const query = values => new URLSearchParams(Object.entries(values).filter(([, value]) => value));

// The fragment is never empty, since a browser would then scroll to the top.
export function choose(changes) {
    location.hash = String(query({...Object.fromEntries(choices()), ...changes})) || "&";
}

// A plain click adds the link's choices to those in force.
export function link(text, changes) {
    const made = Object.assign(element("a", "", text), {href: `#${new URLSearchParams(changes)}`});
    made.onclick = event => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        choose(changes);
    };
    return made;
}

export const jobLink = job => link(job, {job});
export const jobLinks = (jobs, most) => [jobs.length > 1 ? "jobs " : "job ", some(jobs, most, jobLink)];

// The host has answered, and has said no to what was asked.
export class Refusal extends Error {}

export async function get(path, parameters = {}) {
    const response = await fetch(`api/${path}?${query(parameters)}`, {signal: AbortSignal.timeout(PATIENCE_MS)});
    const body = await response.json();
    if (!response.ok) throw new ([400, 404].includes(response.status) ? Refusal : Error)(body.message);
    return body;
}

// The pages of one list. It starts again at the first when its filter changes.
export class Pager {
    #starts = [0];  // the offset or `after` of each page, up to the one shown
    #next = null;
    #filter = "{}";

    constructor(id, size) {
        Object.assign(this, {id, size});
        byId(id).onclick = ({target}) => {
            if (target.name === "next" && this.#next !== null) this.#starts.push(this.#next);
            else if (target.name === "previous" && this.#starts.length > 1) this.#starts.pop();
            else return;
            this.#next = null;
            dispatchEvent(new Event("pageturn"));
        };
    }

    // The reply, or null if the reader has moved on meanwhile.
    async get(path, key, filter = {}) {
        if (JSON.stringify(filter) !== this.#filter) {
            this.#filter = JSON.stringify(filter);
            this.#starts = [0];
            this.#next = null;
        }
        const place = () => `${this.#filter} ${this.#starts}`, asked = place();
        try {
            const reply = await get(path, {...filter, [key]: this.#starts.at(-1), limit: this.size});
            return asked === place() ? reply : null;
        } catch (error) {
            if (asked === place()) throw error;
            return null;
        }
    }

    // `next` is where the next page starts, or null.
    show(next, total) {
        const page = this.#starts.length, pages = total ? ` of ${Math.ceil(total / this.size).toLocaleString()}` : "";
        const button = (name, text, disabled) => Object.assign(element("button", "", text), {name, disabled});
        this.#next = next;
        show(this.id, (page > 1 || next !== null) && [
            dim(`Page ${page}${pages}`),
            button("previous", "Previous", page === 1), button("next", "Next", next === null),
        ]);
    }

    // For a list that goes by offset: gets the page, or the last if the list has shrunk, and shows the buttons.
    async slice(path, filter) {
        const reply = await this.get(path, "offset", filter), next = this.#starts.at(-1) + this.size;
        if (reply && this.#starts.length > 1 && this.#starts.at(-1) >= reply.total) {
            this.#starts.pop();
            return this.slice(path, filter);
        }
        if (reply) this.show(next < reply.total ? next : null, reply.total);
        return reply;
    }
}
