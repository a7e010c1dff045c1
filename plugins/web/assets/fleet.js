// Pools, and the timeline of their blocks and of booked jobs.
import {dim, element, show, table, track} from "./dom.js";
import {when} from "./format.js";
import {get, jobLink} from "./view.js";

const HOUR = 3600e3;

function blockEntry({id, phase, busy, size, start, end}) {
    return {name: id, note: `${phase}, ${busy} of ${size} machines busy`, kind: "block", start, end};
}

function bookingEntry({id, name, queue, booked, spec}) {
    return {name: [jobLink(id), " ", name], note: `booked in ${queue}`, start: booked,
            end: spec.time_limit && booked + spec.time_limit};
}

function timeline(blocks, {jobs, more}) {
    const now = Date.now();
    const entries = [...blocks.filter(block => block.end > now).map(blockEntry), ...jobs.map(bookingEntry)];
    const span = Math.max(HOUR, ...entries.map(each => (each.end || each.start + HOUR) - now));
    const at = time => Math.max(0, (time - now) / span);
    const axis = element("div", "axis", dim("now"), dim(when(now + span / 2)), dim(when(now + span)));
    const rows = entries.sort((a, b) => a.start - b.start).map(({name, note, kind, start, end}) => [
        name, dim(note), when(start), end ? when(end) : "no limit", track(note, [kind, at(start), end ? at(end) : 1]),
    ]);
    return [
        table([["Block or job", "text"], ["", "extra"], ["Start"], ["End"], [axis, "bar extra"]], rows,
              "No block lies ahead, and no job is booked."),
        blocks.filter(block => block.problem).map(block => element("p", "warn", `${block.id}: ${block.problem}`)),
        more && element("p", "dim", "Later bookings are not shown."),
    ];
}

export async function drawFleet() {
    const [{pools, blocks}, bookings] = await Promise.all([get("fleet"), get("bookings", {limit: 25})]);
    show("timeline", timeline(blocks, bookings));
    show("pools", table(
        [["Pool", "text"], ["Market", "extra"], ["Starting", "number extra"], ["Ready", "number"], ["Busy", "number"],
         ["At most", "number extra"], ["Status", "prose"]],
        pools.map(pool => [pool.name, pool.capacity_type, pool.starting, pool.ready, pool.busy, pool.max_nodes,
                           pool.problem ? element("span", "bad", pool.problem) : dim(pool.obstacle ?? "may launch")])));
}
