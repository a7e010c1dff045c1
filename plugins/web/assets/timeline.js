// Bookings, reservations and blocks, in one chart.
import {getIfAny} from "./api.js";
import {element} from "./dom.js";
import {sentence, some, when} from "./format.js";
import {dim, jobLink, legend, nodeLink, panel, poolLink, queueLink, track} from "./parts.js";
import {table} from "./table.js";

/** @typedef {import("./dom.js").Content} Content */
/** @typedef {{key: string, name: Content, note: Content, kind: string, start: number, end: number}} Entry */

const HOUR = 3600e3;
const MOST_BOOKINGS = 200;

/** @param {Berth.BlockView} block @returns {Entry} */
const blockEntry = ({id, phase, busy, size, start, end, pools}) => ({
    key: `block ${id}`,
    name: id,
    kind: "block",
    start,
    end,
    note: [`${phase}, ${busy} of ${size} machines busy, for `, some(pools, 3, poolLink)],
});

/** @param {Berth.JobView} job @returns {Entry} */
const bookingEntry = ({id, name, queue, booked, spec}) => ({
    key: `job ${id}`,
    name: [jobLink(id), " ", name],
    note: ["booked in ", queueLink(queue)],
    kind: "",
    start: booked,
    end: spec.time_limit && booked + spec.time_limit,
});

/** @param {Berth.Reservation} reservation @returns {Entry} */
function reservationEntry({name, maintenance, queues, cohorts, users, nodes, reason, start, end}) {
    const purpose = maintenance ? "maintenance" : ["reserved for ", some([...queues, ...cohorts, ...users], 3)];
    return {
        key: `reservation ${name}`,
        name,
        kind: maintenance ? "failure" : "reserved",
        start,
        end,
        note: [purpose, nodes.length > 0 && [" on ", some(nodes, 3, nodeLink)], reason && `: ${reason}`],
    };
}

/** @param {Entry[]} entries */
function chart(entries) {
    const now = Date.now();
    const span = Math.max(HOUR, ...entries.map(each => (each.end || each.start + HOUR) - now));
    const at = (/** @type {number} */ time) => Math.max(0, (time - now) / span);
    const axis = element("div", "axis", dim("now"), dim(when(now + span / 2)), dim(when(now + span)));
    return table(
        [["What", "prose"], [axis, "bar"], ["Start"], ["End"]],
        entries
            .sort((a, b) => a.start - b.start)
            .map(({key, name, note, kind, start, end}) => [
                key,
                [name, " ", dim(note)],
                track(`from ${when(start)}`, [kind, at(start), end ? at(end) : 1]),
                when(start),
                when(end) || "no limit",
            ]),
        "No job is booked, and no reservation or block lies ahead.",
    );
}

/** @param {number} limit  The most bookings to show. */
export async function timelinePanel(limit) {
    const [fleet, bookings, reserved] = await Promise.all([
        getIfAny("fleet"),
        getIfAny("bookings", {limit}),
        getIfAny("reservations"),
    ]);
    const blocks = fleet?.blocks ?? [];
    return panel(
        "timeline",
        "Timeline",
        [
            chart([
                ...blocks.filter(block => block.end > Date.now()).map(blockEntry),
                ...(bookings?.jobs ?? []).map(bookingEntry),
                ...(reserved?.reservations ?? []).map(reservationEntry),
            ]),
            blocks.map(block => block.problem && element("p", "warn", `${block.id}: ${sentence(block.problem)}`)),
            bookings?.more && element("p", "dim", `Only the ${limit} earliest bookings are shown.`),
            !(fleet && reserved) && element("p", "dim", "Your role does not see all that is planned."),
        ],
        legend("", "booked job"),
        legend("reserved", "reservation"),
        legend("failure", "maintenance"),
        legend("block", "Capacity Block"),
    );
}

export const timelinePage = async () => ({title: "Timeline", content: await timelinePanel(MOST_BOOKINGS)});
