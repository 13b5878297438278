// The fleet's counts, and its problems by cause.
/** @import { CauseGroup, GetSummaryResponse } from "../schema.gen.js" */
import { gatewayNow } from "./clock.js";
import { h, nothing, panel } from "./dom.js";
import { inCommon } from "./factors.js";
import { only, STATE_FILTERS } from "./filters.js";
import { linkToSandbox, linkWith, query } from "./route.js";
import { badge, between, causeTitle, counted, dotted, number, recovering, shownName, stateOf, took } from "./words.js";

/** These have a tile even when there are none. */
const ALWAYS_SHOWN = ["needs-action", "waiting", "unknown", "progressing", "ready"];

/** @param {GetSummaryResponse} summary */
export function tiles({ states = [], time_to_ready: ready }) {
  const counts = [...STATE_FILTERS].map(([state, filter]) => {
    const count = states.find(({ phase, verdict }) => phase === filter.phase && verdict === filter.verdict)?.count;
    if (!ALWAYS_SHOWN.includes(state) && !(count && state === "error")) return undefined;
    const { text, tone } = stateOf(filter);
    const chosen = query().state === state;
    return h("a", { class: `tile ${count ? tone : "plain"}`, href: linkWith(only({ state: chosen ? "" : state })), "aria-current": chosen && "true" },
      h("span", { class: "label" }, text), h("strong", {}, number(count)));
  });
  /** @param {string | undefined} time @param {string} name */
  const percentile = (time, name) => [h("strong", {}, ready ? took(time) : "–"), h("span", { class: "muted" }, name)];
  return h("nav", { class: "tiles", "aria-label": "Counts" }, counts,
    h("div", { class: "tile timing", title: `Of ${counted(ready?.count, "sandbox", "sandboxes")} that became ready in the last 24 hours` },
      h("span", { class: "muted" }, "Time to ready, last 24 hours"),
      h("span", {}, percentile(ready?.median, " median "), percentile(ready?.p95, " p95"))));
}

/** @param {GetSummaryResponse} summary */
export function problems({ stuck = [], ended_before_ready: ended = [], in_common: factors, stale }) {
  return [
    inCommon(factors, ({ cause }) => linkWith(only({ state: "stuck", cause }))),
    panel("Stuck now", extent(stuck, "stuck"), stuck.length
      ? h("ul", { class: "groups" }, stuck.map(problem))
      : stale ? nothing("Nothing was stuck", "That may have changed since.") : nothing("Nothing is stuck", "No sandbox that is starting or recovering is blocked.")),
    ended.length > 0 && panel("Ended before they were ready", ["Last 24 hours · ", ...extent(ended, "never-ready")], h("ul", { class: "groups" }, ended.map(problem))),
  ];
}

/**
 * @param {CauseGroup[]} groups
 * @param {string} state Lists them all.
 */
function extent(groups, state) {
  const total = groups.reduce((sum, { count = 0 }) => sum + count, 0);
  return total > 0 ? [h("a", { href: linkWith(only({ state })) }, counted(total, "sandbox", "sandboxes")), `, ${counted(groups.length, "problem")}`] : [];
}

/** @param {CauseGroup} group */
function problem({ cause, verdict, count = 0, any_cause_count: withCause = 0, workspaces = 0, example = {}, at }) {
  const [blocker] = example.blockers ?? [];
  const state = verdict ? [...STATE_FILTERS].find(([, filter]) => filter.verdict === verdict)?.[0] : "never-ready";
  const age = between(at, gatewayNow());
  const href = linkWith(only({ state, cause }));
  return h("li", {},
    h("a", { class: `count ${verdict ? stateOf({ verdict }).tone : "plain"}`, href, title: "List the sandboxes whose main cause this is" }, number(count)),
    h("div", {},
      h("h3", {}, h("a", { href }, causeTitle(cause)), verdict && badge({ verdict })),
      h("p", { class: "muted" }, count > 1 && "Such as ", h("a", { href: linkToSandbox(example) }, `${example.workspace}/${shownName(example)}`),
        ` · ${dotted(verdict ? `for ${age}` : `${age} ago`, recovering(example) && "was ready", workspaces > 1 && counted(workspaces, "workspace"))}`),
      withCause > count && h("p", {}, h("a", { class: "any-cause", href: linkWith(only({ "any-cause": cause })), title: `As in: sandwatch sandbox list --cause ${cause}` },
        `${number(withCause)} in all have this among their causes`))),
    h("div", {},
      h("p", {}, blocker?.explanation ?? example.detail),
      blocker?.advice?.map(({ text }) => h("p", { class: "fix" }, text)),
      blocker?.message && h("code", { class: "excerpt", title: blocker.message }, blocker.message)),
  );
}
