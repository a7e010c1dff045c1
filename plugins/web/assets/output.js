// A job's output, followed as it grows.
import {chosen} from "./address.js";
import {getIfAny, may} from "./api.js";
import {element, having, keyed} from "./dom.js";
import {decimal} from "./format.js";
import {dim, menu, panel} from "./parts.js";

const FIRST_BYTES = 64 * 1024;
const MOST_BYTES = 512 * 1024;
const MOST_CHOICES = 100;
// eslint-disable-next-line no-control-regex
const COLORS = /\u001b\[[\d;]*[mK]/g;

/** What has been read of one log: pieces by their offsets, up to `next`. */
let read = {of: "", next: 0, pieces: /** @type {{offset: number, text: string}[]} */ ([])};

/** @param {{job: number, attempt: number, rank: number}} log @param {number} size */
async function catchUp(log, size) {
    const of = JSON.stringify(log);
    if (read.of !== of || size - read.next > MOST_BYTES) read = {of, next: Math.max(0, size - FIRST_BYTES), pieces: []};
    const mine = read;
    while (mine.next < size) {
        const offset = mine.next;
        const piece = await getIfAny("log", {...log, offset});
        // The server's text has as many bytes as it stands for.
        const next = piece?.resume || offset + new TextEncoder().encode(piece?.data ?? "").length;
        if (!piece || next <= offset || mine.next !== offset) break;
        const text = piece.data
            ? piece.data.replace(COLORS, "")
            : `\n[${decimal(next - offset)} bytes were not kept]\n`;
        mine.pieces = [...mine.pieces.filter(each => each.offset > next - MOST_BYTES), {offset, text}];
        mine.next = next;
    }
    return mine.pieces;
}

/** @param {number[]} numbers @param {string} word */
const options = (numbers, word) => Object.fromEntries(numbers.map(each => [each, `${word} ${each}`]));

/** @param {Berth.JobView} job */
export async function outputPanel({id, attempts}) {
    if (!attempts || !may("request.log.read")) return null;
    const attempt = Number(chosen("attempt")) || attempts;
    const rank = Number(chosen("rank"));
    const logs = (await getIfAny("logs", {job: id, attempt}))?.logs ?? [];
    const pieces = await catchUp({job: id, attempt, rank}, logs.find(each => each.rank === rank)?.size ?? 0);
    const earlier = Array.from({length: Math.min(attempts - 1, MOST_CHOICES)}, (_, i) => attempts - 1 - i);
    const ranks = logs.map(each => each.rank).filter(Boolean);
    const text = element(
        "pre",
        "",
        pieces.map(({offset, text: each}) => keyed(`${attempt} ${rank} ${offset}`, element("span", "", each))),
    );
    return panel(
        "output",
        "Output",
        pieces.length
            ? having(text, {id: "log", tabindex: 0})
            : element("p", "dim", "The host has no output of this attempt."),
        attempts > 1 && menu("attempt", "Attempt", {"": "Latest attempt", ...options(earlier, "Attempt")}),
        (ranks.length > 0 || rank > 0) && menu("rank", "Pod", {"": "Pod 0", ...options(ranks, "Pod")}),
        pieces[0]?.offset > 0 &&
            dim("This is the end of it; ", element("code", "", `berth logs ${id}`), " prints the rest."),
    );
}

/** Output scrolls on as it grows, unless the reader has scrolled back. @param {() => void} update */
export function keepingOutputAtItsEnd(update) {
    const before = document.getElementById("log");
    const atEnd = !before || before.scrollHeight - before.scrollTop - before.clientHeight < 4;
    update();
    const after = document.getElementById("log");
    if (after && atEnd) after.scrollTop = after.scrollHeight;
}
