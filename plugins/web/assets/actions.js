// Buttons that change something. Each is offered only to a role that may use it.
import {query} from "./address.js";
import {Refusal, may, post} from "./api.js";
import {byId, element, having, show} from "./dom.js";
import {sentence} from "./format.js";

const VERBS = {
    cancel: {label: "Cancel", topic: "request.job.cancel", done: "cancelled"},
    hold: {label: "Hold", topic: "request.job.hold", done: "held"},
    release: {label: "Release", topic: "request.job.release", done: "released"},
    requeue: {label: "Requeue", topic: "request.job.requeue", done: "requeued"},
    drain: {label: "Drain", topic: "request.node.change", done: "drained"},
    resume: {label: "Resume", topic: "request.node.change", done: "resumed"},
};
/** @typedef {keyof typeof VERBS} Verb */

const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
const reason = /** @type {HTMLInputElement} */ (byId("reason"));

/**
 * @param {Verb} verb @param {"job" | "node"} kind @param {string | number} name
 * @param {string | false} [warning]  If there is one, the reader is asked first.
 */
export const action = (verb, kind, name, warning) =>
    may(VERBS[verb].topic) &&
    having(element("button", verb === "cancel" ? "bad" : "", VERBS[verb].label), {
        "data-key": verb,
        "data-verb": verb,
        "data-kind": kind,
        "data-name": name,
        "data-warning": warning,
    });

/** @param {string} question @param {string} answer @param {boolean} asksReason @returns {Promise<boolean>} */
function confirmed(question, answer, asksReason) {
    show("question", question);
    show("confirm", answer);
    byId("asks-reason").hidden = !asksReason;
    reason.value = dialog.returnValue = "";
    dialog.showModal();
    return new Promise(resolve => {
        // The event comes late, so it may be that of the question before.
        dialog.onclose = () => dialog.open || resolve(dialog.returnValue === "yes");
    });
}

/** Does what a button of `action` stands for, and says how it went. @param {HTMLElement} button */
export async function act(button) {
    const {kind = "", name = "", warning} = button.dataset;
    const verb = /** @type {Verb} */ (button.dataset.verb);
    const {label, done} = VERBS[verb];
    const asksReason = verb === "drain";
    if (warning && !(await confirmed(`${label} ${kind} ${name}? ${warning}`, `${label} ${kind}`, asksReason))) return;
    try {
        const {warnings = []} = await post(
            `${verb}?${query({[kind]: name, reason: asksReason && reason.value.trim()})}`,
        );
        show("notice", element("span", "good", `You have ${done} ${kind} ${name}. `), warnings.map(sentence).join(" "));
    } catch (error) {
        const outcome = error instanceof Refusal ? "was not" : "may not have been";
        show(
            "notice",
            element("span", "bad", `The ${kind} ${outcome} ${done}: ${sentence(/** @type {Error} */ (error).message)}`),
        );
    }
}

byId("back").onclick = () => dialog.close();
byId("confirm").onclick = () => dialog.close("yes");
reason.onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    // Otherwise the key would go on to press the button that gets the focus back.
    event.preventDefault();
    dialog.close("yes");
};
