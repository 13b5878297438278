// What a sandbox's user needs first: whether waiting will help, the fix, and Kubernetes' own words.
/** @import { Blocker, Sandbox } from "../schema.gen.js" */
import { h } from "./dom.js";
import { usualWait } from "./estimate.js";
import { interruptionSentence } from "./interruption.js";
import { output } from "./output.js";
import { linkTo } from "./route.js";
import { blockerTitle, blocks, placeInLine } from "./titles.js";
import { activity, badge, between, dotted, recovering, shownName, stateOf, wasReady } from "./words.js";

const OUTLOOKS = {
  VERDICT_NEEDS_ACTION: "It will not start until something is changed",
  VERDICT_WAITING: "It is waiting, and can still start by itself",
  VERDICT_UNKNOWN: "It is blocked, and it is not known whether waiting will help",
  VERDICT_PROGRESSING: "It is starting, and nothing blocks it",
};
const RECOVERY_OUTLOOKS = {
  VERDICT_NEEDS_ACTION: "It was ready, and will not recover until something is changed",
  VERDICT_WAITING: "It was ready, and can still recover by itself",
  VERDICT_UNKNOWN: "It was ready, and it is not known whether it will recover",
  VERDICT_PROGRESSING: "It was ready, and is recovering",
};
const ENDINGS = {
  PHASE_COMPLETED: "It completed",
  PHASE_ERROR: "It failed",
  PHASE_STOPPED: "It was stopped",
  PHASE_DELETING: "It is being deleted",
  PHASE_DELETED: "It was deleted",
};
const ACTORS = { ACTOR_USER: "for its owner", ACTOR_OPERATOR: "for an operator" };

/**
 * @param {Sandbox} sandbox
 * @param {number} now
 */
export function facts(sandbox, now) {
  /** @param {string} name @param {Node | string | undefined} value */
  const fact = (name, value) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { class: "facts" },
    fact("Workspace", h("a", { href: linkTo({ workspace: sandbox.workspace }) }, sandbox.workspace)),
    fact("Platform", sandbox.platform),
    fact("Cluster", sandbox.cluster),
    fact("Namespace", sandbox.namespace),
    fact("Created", sandbox.created_at && `${between(sandbox.created_at, now)} ago`),
    fact("Ended", sandbox.ended_at && `${between(sandbox.ended_at, now)} ago`),
    fact("Claim", sandbox.claim),
    fact("Sandbox", shownName(sandbox) === sandbox.name ? undefined : sandbox.name),
    fact("Warm pool", sandbox.warm_pool),
    fact("Image", sandbox.image));
}

/**
 * @param {Sandbox} sandbox
 * @param {number} now
 */
export function verdict(sandbox, now) {
  const { blockers = [] } = sandbox;
  const doing = (sandbox.activity || !blockers.some(blocks)) && activity(sandbox);
  const remark = dotted(sandbox.detail, !blockers.some((one) => blockerTitle(one, sandbox) === doing) && doing, timeLeft(sandbox, now));
  const interruption = interruptionSentence(sandbox, now);
  return h("section", { class: `panel verdict ${stateOf(sandbox).tone}` },
    h("h2", { "aria-live": "polite" }, headline(sandbox)),
    interruption && h("p", { class: "interruption" }, interruption),
    remark && h("p", { class: "muted" }, remark),
    usualWait(sandbox),
    sandbox.phase === "PHASE_DELETED" && blockers.length > 0 && h("p", { class: "muted" }, "When it was deleted:"),
    blockers.map((one) => blocker(one, sandbox, now)));
}

/** @param {Sandbox} sandbox */
function headline(sandbox) {
  const { phase = "PHASE_PROVISIONING", verdict = "VERDICT_PROGRESSING", created_at, ready_at, never_ready } = sandbox;
  if (recovering(sandbox)) return RECOVERY_OUTLOOKS[verdict];
  if (phase === "PHASE_ERROR" && wasReady(sandbox)) return "It was ready, and then failed";
  if (phase === "PHASE_PROVISIONING") return OUTLOOKS[verdict];
  if (phase === "PHASE_READY") return ready_at ? `It is ready, and took ${between(created_at, ready_at)} to start` : "It is ready";
  return ENDINGS[phase] + (never_ready ? " before it was ever ready" : "");
}

/**
 * @param {Sandbox} sandbox
 * @param {number} now
 */
function timeLeft({ platform = "The platform", platform_deadline: deadline, verdict }, now) {
  if (!deadline || verdict !== "VERDICT_WAITING") return undefined;
  return Date.parse(deadline) > now ? `${platform} gives up in about ${between(new Date(now).toISOString(), deadline)}` : `${platform} may give up at any moment`;
}

/**
 * @param {Blocker} one
 * @param {Sandbox} sandbox
 * @param {number} now
 */
function blocker(one, sandbox, now) {
  const { role, pod, container, since, explanation, advice = [], reason, message, verdict } = one;
  const title = blockerTitle(one, sandbox);
  return h("div", { class: "blocker" },
    h("p", { class: "muted" },
      dotted(title, since && `for ${between(since, sandbox.ended_at ?? now)}`, placeInLine(one), pod && `${role ?? ""} pod ${pod}`, container && !title?.includes(`ontainer ${container} `) && `container ${container}`),
      " ", !sandbox.ended_at && blocks(one) && verdict !== sandbox.verdict && badge({ verdict })),
    explanation !== message && h("p", { class: "explanation" }, explanation),
    one.output && h("figure", {}, h("figcaption", { class: "muted" }, "Its last output"), output(one.output)),
    !one.output && one.output_restricted && h("p", { class: "muted" }, "Only operators see this container's output."),
    advice.map(({ text, actor }) => h("p", { class: "fix" }, text, " ", actor && h("span", { class: "actor" }, ACTORS[actor]))),
    message && h("figure", {}, h("figcaption", { class: "muted" }, dotted("Kubernetes says", reason)), h("code", { class: "message" }, message)));
}
