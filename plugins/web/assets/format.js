// Numbers, amounts and times as a person reads them. Every time is in the browser's zone.

/** @typedef {import("./dom.js").Content} Content */

const DECIMAL = new Intl.NumberFormat(undefined, {maximumFractionDigits: 3});
const FIXED = new Intl.NumberFormat(undefined, {minimumFractionDigits: 2, maximumFractionDigits: 2});
/** @type {Intl.DateTimeFormatOptions} */
const MINUTE = {month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23"};
const THIS_YEAR = new Intl.DateTimeFormat(undefined, MINUTE);
const ANY_YEAR = new Intl.DateTimeFormat(undefined, {...MINUTE, year: "numeric"});
const HALF_YEAR_MS = 183 * 24 * 3600e3;

export const ZONE = THIS_YEAR.resolvedOptions().timeZone;
export const decimal = DECIMAL.format;
export const fixed = FIXED.format;

/** @param {string} resource */
export const isGpu = resource => /(^|\/)gpu$/.test(resource);

/** Empty for 0, which stands for no time. @param {number} time */
export function when(time) {
    if (!time || Number.isNaN(new Date(time).getTime())) return "";
    return (Math.abs(time - Date.now()) < HALF_YEAR_MS ? THIS_YEAR : ANY_YEAR).format(time);
}

/** One of the host's sentences, whose times are in UTC. @param {string | null | undefined} text */
export const sentence = text =>
    (text ?? "").replace(/\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z/g, time => when(Date.parse(time)) || time);

/** @param {string} resource @param {number} value */
export function amount(resource, value) {
    if (resource === "cpu" || isGpu(resource)) return decimal(value / 1000);
    if (!/memory|storage|^hugepages-/.test(resource) || value < 1024) return decimal(value);
    const power = Math.min(Math.floor(Math.log2(value) / 10), 6);
    return `${decimal(Math.round((100 * value) / 1024 ** power) / 100)}${" KMGTPE"[power]}i`;
}

/** @param {Record<string, number>} values */
export const amounts = values =>
    Object.entries(values)
        .map(([name, value]) => `${name}=${amount(name, value)}`)
        .join(", ");

/** @param {Record<string, string>} values */
export const pairs = values =>
    Object.entries(values)
        .map(([key, value]) => `${key}=${value}`)
        .join(", ");

/** @param {number} milliseconds */
export function duration(milliseconds) {
    const seconds = Math.max(0, Math.floor(milliseconds / 1000));
    const minutes = Math.floor(seconds / 60);
    const hours = Math.floor(minutes / 60);
    if (!minutes) return `${seconds}s`;
    if (!hours) return `${minutes}m`;
    return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** @param {number} microseconds */
export function latency(microseconds) {
    if (microseconds < 1000) return `${Math.round(microseconds)} µs`;
    const [value, unit] = microseconds < 1e6 ? [microseconds / 1e3, "ms"] : [microseconds / 1e6, "s"];
    return `${decimal(Number(value.toPrecision(3)))} ${unit}`;
}

/**
 * The first few items with commas between them, and a count of the rest.
 * @template T
 * @param {T[]} items @param {number} most @param {(item: T) => Content} draw @returns {Content}
 */
export function some(items, most, draw = String) {
    if (!items.length) return "";
    return [
        items.slice(0, most).map((item, i) => [i ? ", " : "", draw(item)]),
        items.length > most ? ` and ${decimal(items.length - most)} more` : "",
    ];
}
