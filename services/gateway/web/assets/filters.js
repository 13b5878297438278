// The fleet's search and filters, which live in the URL.
/** @import { Filter } from "../schema.gen.js" */
/** @import { Query } from "./route.js" */
import { gatewayNow } from "./clock.js";
import { h } from "./dom.js";
import { bindToQuery, searchBox } from "./fields.js";
import { stateOf } from "./words.js";

const DAY_MS = 24 * 60 * 60 * 1000;

export const dayAgo = () => new Date(gatewayNow() - DAY_MS).toISOString();

/** @type {Map<string, Filter>} The values of ?state= that are one verdict or phase. */
export const STATE_FILTERS = new Map([
  ["needs-action", { phase: "PHASE_PROVISIONING", verdict: "VERDICT_NEEDS_ACTION" }],
  ["waiting", { phase: "PHASE_PROVISIONING", verdict: "VERDICT_WAITING" }],
  ["unknown", { phase: "PHASE_PROVISIONING", verdict: "VERDICT_UNKNOWN" }],
  ["progressing", { phase: "PHASE_PROVISIONING", verdict: "VERDICT_PROGRESSING" }],
  ["ready", { phase: "PHASE_READY" }],
  ["error", { phase: "PHASE_ERROR" }],
  ["completed", { phase: "PHASE_COMPLETED" }],
  ["stopped", { phase: "PHASE_STOPPED" }],
  ["deleting", { phase: "PHASE_DELETING" }],
  ["deleted", { phase: "PHASE_DELETED", include_deleted: true }],
]);

/** @type {Map<string, string>} Every value of ?state=, with its name in the menu. */
export const STATE_NAMES = new Map([
  ["stuck", "Stuck"],
  ...[...STATE_FILTERS].map(([value, filter]) => /** @type {const} */ ([value, stateOf(filter).text])),
  ["never-ready", "Ended before ready"],
]);

/**
 * What narrows the whole view, counts included.
 * @param {Query} asked
 * @returns {Filter}
 */
export const scopeFilter = ({ q, workspace, cluster, namespace, selector }) => ({ query: q, workspace, cluster, namespace, selector });

/**
 * @param {Query} asked
 * @returns {Filter}
 */
export function listFilter(asked) {
  const { state = "", cause, q } = asked;
  return {
    ...scopeFilter(asked),
    main_cause: cause,
    cause: asked["any-cause"],
    // Whoever searches by name may be looking for one that has gone.
    include_deleted: Boolean(q),
    ...STATE_FILTERS.get(state),
    ...(state === "stuck" && { phase: "PHASE_PROVISIONING", blocked: true }),
    ...(state === "never-ready" && { ended_before_ready_since: dayAgo() }),
  };
}

/**
 * @param {Query} changes
 * @returns {Query} The same, and an end to whatever else chose among the sandboxes in scope.
 */
export const only = (changes) => ({ state: "", cause: "", "any-cause": "", page: "", ...changes });

/**
 * @param {() => void} onChange Is called once the query has the new filters.
 * @param {AbortSignal} signal
 */
export function filterForm(onChange, signal) {
  const search = searchBox("q", "Search by name, workspace/name or pod", "Name, workspace/name or pod");
  search.ariaKeyShortcuts = "/";
  const state = h("select", { name: "state", "aria-label": "State" },
    h("option", { value: "" }, "Any state"),
    [...STATE_NAMES].map(([value, name]) => h("option", { value }, name)),
  );
  const fields = [search, searchBox("workspace", "Workspace", "Workspace"), searchBox("selector", "Label selector", "Labels: team=a"), state];
  bindToQuery(fields, (values, edited) => (edited === state ? only(values) : { ...values, page: "" }), onChange, signal);
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.select();
    search.focus();
  }, { signal });
  return h("form", { class: "filters", role: "search" }, fields);
}
