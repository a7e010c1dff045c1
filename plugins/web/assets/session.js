// The half of a session's secret that is not in its cookie. Unlike a cookie, the page's storage belongs to one port.
import {chosen} from "./address.js";

const KEY = "session";

/** Read for each request, since another tab may have logged in anew. */
export const sessionHeader = (half = localStorage.getItem(KEY) ?? "") => ({"X-Berth-Session": half});

/** A login leads here with it in the address, which must not keep it, since addresses are shared. */
export async function keepSession() {
    const half = chosen(KEY);
    if (!half) return;
    history.replaceState(null, "", location.pathname);
    if (!/^\w{1,64}$/.test(half)) return;
    // Any site can link to such an address, and a wrong half would log the reader out.
    const response = await fetch("api/me", {headers: sessionHeader(half)}).catch(() => null);
    if (response?.status !== 401) localStorage.setItem(KEY, half);
}
