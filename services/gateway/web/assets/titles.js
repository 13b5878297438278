// What is wrong, in a few words.
/** @import { Blocker, Sandbox } from "../schema.gen.js" */
import { CAUSES } from "./causes.gen.js";
import { counted, mainCause, STEPS, wasReady } from "./words.js";

/** @type {Record<string, string | undefined>} For a blocked step of a sandbox that has been ready. */
const RECOVERY_TITLES = { request: "Waiting for a new pod", schedule: "Waiting to be scheduled again", start: "Sandbox is no longer ready" };

/** @param {Blocker} blocker Otherwise it is a note. */
export const blocks = ({ verdict }) => verdict !== "VERDICT_PROGRESSING";

/** @param {number} [restarts] */
export const restartCount = (restarts = 0) => restarts > 0 && counted(restarts, "restart");

/**
 * @param {Blocker} blocker
 * @param {Sandbox} sandbox
 */
export function blockerTitle(blocker, sandbox) {
  if (!blocks(blocker)) return "Note";
  const { step = "", container, pod, verdict } = blocker;
  const code = mainCause(blocker);
  const restarts = (CAUSES.get(code)?.endsRun && sandbox.pods?.find(({ name }) => name === pod)?.restarts) || 0;
  const title = code === "crash_loop" && restarts > 1 ? "Container {name} keeps exiting" : CAUSES.get(code)?.title;
  if (!title && step === "request" && verdict === "VERDICT_NEEDS_ACTION") return "Sandbox not admitted";
  if (!title) return (wasReady(sandbox) && RECOVERY_TITLES[step]) || STEPS[step]?.blocked;
  const name = blocker.queue?.name ?? container;
  return title.replace(" {name}", () => (name ? ` ${name}` : "")) + (restarts ? ` (${restartCount(restarts)})` : "");
}

/** @type {Record<string, string | undefined>} */
const ORDINALS = { one: "st", two: "nd", few: "rd" };

/** @param {Blocker} blocker */
export function placeInLine({ queue: { position, approximate } = {} }) {
  if (!position) return undefined;
  return `${approximate ? "about " : ""}${position}${ORDINALS[new Intl.PluralRules("en", { type: "ordinal" }).select(position)] ?? "th"} in line`;
}
