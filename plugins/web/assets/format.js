// Numbers, amounts and times as a person reads them.
export const decimal = value => value.toLocaleString(undefined, {maximumFractionDigits: 2});
export const fixed = value => value.toLocaleString(undefined, {minimumFractionDigits: 2, maximumFractionDigits: 2});
export const isGpu = resource => /(^|\/)gpu$/.test(resource);

export const when = time => new Date(time).toLocaleString(undefined, {
    month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23",
});

export function amount(resource, value) {
    if (resource === "cpu" || isGpu(resource)) return (value / 1000).toLocaleString();
    if (!/memory|storage|^hugepages-/.test(resource) || value < 1024) return decimal(value);
    const power = Math.min(Math.floor(Math.log2(value) / 10), 6);
    return `${decimal(value / 1024 ** power)}${" KMGTPE"[power]}i`;
}

export function duration(milliseconds) {
    const seconds = Math.max(0, Math.floor(milliseconds / 1000));
    const minutes = Math.floor(seconds / 60), hours = Math.floor(minutes / 60);
    if (!minutes) return `${seconds}s`;
    if (!hours) return `${minutes}m`;
    return hours < 24 ? `${hours}h ${minutes % 60}m` : `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

// The first few items with commas between them, and a count of the rest.
export function some(items, most, draw = item => item) {
    return [...items.slice(0, most).map((item, i) => [i ? ", " : "", draw(item)]),
            items.length > most ? ` and ${decimal(items.length - most)} more` : ""];
}
