// The host's version, and the health of its plugins.
import {show, state, table, tile} from "./dom.js";
import {decimal, some} from "./format.js";
import {get} from "./view.js";

export async function drawPlugins() {
    const [{plugins}, status] = await Promise.all([get("plugins"), get("status")]);
    const ailing = plugins.filter(each => each.health !== "ok" && each.health !== "standby");
    show("version", `version ${status.version} · ${decimal(status.seq)} events`);
    show("plugin-tiles", tile("Plugins healthy", `${plugins.length - ailing.length} of ${plugins.length}`,
                              some(ailing, 2, each => [`${each.name} `, state(each.health)])));
    show("plugins", table(
        [["Plugin", "text"], ["Kind", "extra"], ["Runs"], ["Health"], ["Events behind", "number"]],
        plugins.map(each => [each.name, each.health === "absent" ? "" : each.kind, each.machine ?? each.runs,
                             state(each.health), decimal(each.lag)])));
}
