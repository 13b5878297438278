// The API's values in the words that the CLI uses.
/** @import { Blocker, Cause, Phase, Sandbox, Verdict } from "../schema.gen.js" */
import { CAUSES, MIN_READY_MILLISECONDS } from "./causes.gen.js";
import { h } from "./dom.js";

/** @type {Record<Phase | Verdict, [text: string, tone: string]>} */
const STATES = {
  VERDICT_NEEDS_ACTION: ["Needs action", "bad"],
  VERDICT_UNKNOWN: ["Unknown", "unsure"],
  VERDICT_WAITING: ["Waiting", "warn"],
  VERDICT_PROGRESSING: ["Progressing", "accent"],
  PHASE_PROVISIONING: ["Provisioning", "accent"],
  PHASE_READY: ["Ready", "good"],
  PHASE_COMPLETED: ["Completed", "good"],
  PHASE_ERROR: ["Error", "bad"],
  PHASE_STOPPED: ["Stopped", "plain"],
  PHASE_DELETING: ["Deleting", "plain"],
  PHASE_DELETED: ["Deleted", "plain"],
};

/** @param {Sandbox} sandbox A warm sandbox's own name was made up by its pool, so people know only the claim's. */
export const shownName = ({ claim, name }) => claim ?? name;

/**
 * The one code under which a blocker is titled and counted, as in diagnose.MainCause:
 * what stopped it on the nodes that it may use, and then whatever ruled out the most nodes.
 * @param {Blocker} blocker
 */
export function mainCause({ causes = [] }) {
  /** @param {Cause} cause */
  const otherPool = ({ code }) => Number(CAUSES.get(code)?.otherPool ?? false);
  return causes.toSorted((a, b) => otherPool(a) - otherPool(b) || (b.nodes ?? 0) - (a.nodes ?? 0))[0]?.code ?? "unknown";
}

/** @param {Sandbox} sandbox It has worked at some time. The CLI has the same rule. */
export function wasReady({ phase, ready_at, ended_at, blockers = [] }) {
  const exit = blockers.find((blocker) => CAUSES.get(mainCause(blocker))?.endsRun);
  const downAt = exit ? exit.since : phase === "PHASE_ERROR" && ended_at;
  return !!ready_at && (!downAt || Date.parse(downAt) - Date.parse(ready_at) >= MIN_READY_MILLISECONDS);
}

/** @param {Sandbox} sandbox It was ready, and is not now. */
export const recovering = (sandbox) => sandbox.phase === "PHASE_PROVISIONING" && wasReady(sandbox);

/**
 * The verdict of what is starting or recovering, and the phase of anything else.
 * @param {Sandbox} status
 */
export function stateOf(status) {
  const { phase = "PHASE_PROVISIONING", verdict } = status;
  if (recovering(status) && verdict === "VERDICT_PROGRESSING") return { text: "Recovering", tone: "accent" };
  const name = (phase === "PHASE_PROVISIONING" && verdict) || phase;
  const [text, tone] = STATES[name] ?? [name, "plain"];
  return { text, tone };
}

/** @param {Sandbox} status */
export function badge(status) {
  const { text, tone } = stateOf(status);
  return h("span", { class: `badge ${tone}` }, text);
}

/** @type {Record<string, { name: string, active: string, blocked: string, done: string } | undefined>} */
export const STEPS = {
  request: { name: "Request", active: "Requesting the sandbox", blocked: "Waiting to be admitted", done: "Sandbox requested" },
  schedule: { name: "Schedule", active: "Finding a node", blocked: "Waiting to be scheduled", done: "Sandbox allocated" },
  pull: { name: "Pull", active: "Pulling the image", blocked: "Image pull failed", done: "Image pulled" },
  start: { name: "Start", active: "Starting the sandbox", blocked: "Sandbox is not starting", done: "Sandbox started" },
};

/** @param {Sandbox} sandbox */
export function activity({ phase, activity, steps = [] }) {
  if (activity) return capital(activity);
  // A status that an earlier release wrote has none.
  const step = steps.find((step) => step.state === "STEP_STATE_ACTIVE");
  return phase === "PHASE_PROVISIONING" ? STEPS[step?.id ?? ""]?.active : undefined;
}

/** @param {string} [code] A cause's code, such as "insufficient_gpu". */
export const causeTitle = (code = "unknown") => (code === "none" ? "Nothing was blocking" : capital(CAUSES.get(code)?.label ?? code.replaceAll("_", " ")));

/** @param {string} text */
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} text */
export const sentence = (text) => capital(text).replace(/([^.?…])$/, "$1.");

/** @param {...(string | false | undefined)} parts */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {number} [count] */
export const number = (count = 0) => count.toLocaleString("en");

/**
 * @param {number | undefined} count
 * @param {string} one
 * @param {string} [many]
 */
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/**
 * In its two largest units, such as "12s", "3m 5s" or "2d 4h".
 * @param {number} milliseconds
 */
export function duration(milliseconds) {
  const seconds = Math.floor(Math.max(0, milliseconds) / 1000);
  const amounts = [Math.floor(seconds / 86400), Math.floor(seconds / 3600) % 24, Math.floor(seconds / 60) % 60, seconds % 60];
  const largest = amounts.findIndex(Boolean);
  return amounts.flatMap((amount, i) => (amount && i <= largest + 1 ? [amount + "dhms"[i]] : [])).join(" ") || "0s";
}

/** @param {string} [seconds] A protobuf duration, such as "1.5s". */
export const took = (seconds = "0s") => duration(parseFloat(seconds) * 1000);

/**
 * @param {string | undefined} start
 * @param {string | number} end
 */
export const between = (start, end) => (start ? duration(new Date(end).getTime() - Date.parse(start)) : "");

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** @param {string | number} [time] */
export const clock = (time = 0) => CLOCK.format(new Date(time));

/** @param {string | number} [time] */
export const day = (time = 0) => DAY.format(new Date(time));

/**
 * @param {string} resource
 * @param {number} value Thousandths of a core for cpu, and bytes or units for the rest.
 */
export function amount(resource, value) {
  if (resource === "cpu") return value % 1000 && value < 1000 ? `${value}m` : String(value / 1000);
  if (!/memory$|storage$|^hugepages-/.test(resource) || value < 1024) return String(value);
  const power = Math.min(Math.floor(Math.log2(value) / 10), 6);
  return `${Math.floor((value / 1024 ** power) * 10) / 10}${"KMGTPE"[power - 1]}i`;
}
