// Keeps the page up to date, says when it is not, and ties its controls to the address.
import {act} from "./actions.js";
import {amended, chosen, place} from "./address.js";
import {abandon, download, post} from "./api.js";
import {byId, element, show} from "./dom.js";
import {keepingOutputAtItsEnd} from "./output.js";
import {currentPage} from "./pages.js";
import {keepSession} from "./session.js";

const PAUSE_MS = 2000;
const OVERDUE_MS = 3000;
const TYPING_MS = 200;

let turn = 0;
let timer = 0;
let shownPlace = "";

/** @param {string} why  Empty if the page is up to date. */
function markStale(why) {
    show("problem", why && `Not up to date: ${why}`);
    document.body.classList.toggle("stale", Boolean(why));
}

function fillControls() {
    for (const control of /** @type {NodeListOf<HTMLInputElement>} */ (document.querySelectorAll(".choice"))) {
        const value = chosen(control.name);
        if (control.value !== value) control.value = value;
    }
}

/** Another page starts at its top, and takes the focus there. @param {Awaited<ReturnType<typeof currentPage>>} page */
function present({title, content, tabs, who}) {
    const here = JSON.stringify(place());
    const arrived = here !== shownPlace;
    if (arrived) byId("page").replaceChildren();
    document.title = `${title} · Berth`;
    show("views", tabs);
    show("who", who);
    keepingOutputAtItsEnd(() => show("page", content));
    fillControls();
    if (arrived && shownPlace) {
        show("notice");
        scrollTo(0, 0);
        byId("page").focus({preventScroll: true});
    }
    shownPlace = here;
}

/** Drops a refresh that is under way, whose answers would be to an earlier choice. @param {number} delay */
function refreshIn(delay) {
    turn++;
    abandon();
    clearTimeout(timer);
    timer = setTimeout(refresh, delay);
}

// The pause starts when a refresh ends, so that a busy host is asked less often.
async function refresh() {
    if (document.hidden && shownPlace) return;
    const mine = turn;
    timer = setTimeout(markStale, OVERDUE_MS, "the host does not answer");
    try {
        const page = await currentPage();
        if (mine !== turn) return;
        present(page);
        markStale("");
    } catch (error) {
        if (mine !== turn) return;
        markStale(/** @type {Error} */ (error).message);
    }
    refreshIn(PAUSE_MS);
}

document.addEventListener("input", ({target}) => {
    if (!(target instanceof HTMLInputElement || target instanceof HTMLSelectElement) || !target.matches(".choice"))
        return;
    history.replaceState(null, "", amended({[target.name]: target.value}));
    refreshIn(target instanceof HTMLInputElement ? TYPING_MS : 0);
});

/** @param {string} what @returns {(error: Error) => void} */
const complaint = what => error => show("notice", element("span", "bad", `${what}: ${error.message}`));

document.addEventListener("click", async ({target}) => {
    if (!(target instanceof HTMLElement)) return;
    if (target.dataset.verb) await act(target);
    else if (target.dataset.file) await download(target.dataset.file).catch(complaint("Not downloaded"));
    else if (target.id === "logout") await post("logout").catch(complaint("Not logged out"));
    else return;
    refreshIn(0);
});

addEventListener("hashchange", () => refreshIn(0));
document.addEventListener("visibilitychange", () => document.hidden || refreshIn(0));
await keepSession();
refreshIn(0);
