// The sandboxes behind a report: those of one row, or those that were blocked at one moment.
/** @import { Filter, ListSandboxesResponse, Sandbox, Waited } from "../schema.gen.js" */
/** @import { Query } from "./route.js" */
import { call } from "./api.js";
import { gatewayNow } from "./clock.js";
import { h, nothing, notice, panel } from "./dom.js";
import { pages } from "./fleet.js";
import { linkToSandbox, linkWith } from "./route.js";
import { sandboxTable } from "./table.js";
import { causeTitle, clock, counted, day, dotted, number } from "./words.js";
import { noSuchWorkspace } from "./workspace.js";

const PAGE_SIZE = 50;
/** A moment shows so many sandboxes of each cause. */
const EXAMPLES = 8;
/** The row of the waits that have no node, or no image. */
const NONE = "(none)";

/** @typedef {{ panels: HTMLElement[], freshness: import("./live.js").Freshness }} Answer */

/** @param {Query} asked */
const workspaceOf = ({ by, row, workspace }) => (by === "workspace" ? row : workspace);

/**
 * @param {Query} asked
 * @param {Waited} window
 * @param {number} size
 * @param {AbortSignal} signal
 */
function list(asked, window, size, signal) {
  const { by = "cause", row, "row-cause": cause, moment, cluster, namespace, selector, page } = asked;
  const waited = { ...(moment ? { since: new Date(moment).toISOString(), until: new Date(moment).toISOString() } : window), cause, ...(by !== "workspace" && { [by]: row }) };
  /** @type {Filter} */
  const filter = { workspace: workspaceOf(asked), cluster: asked["row-cluster"] ?? cluster, namespace, selector, waited };
  return call("SandboxService/ListSandboxes", { filter, page_size: size, page_token: page, include_page_info: true }, signal);
}

/**
 * At a moment, each sandbox opens as it was at the end of that second.
 * @param {ListSandboxesResponse} found
 * @param {string | undefined} moment
 */
function tableOf({ sandboxes = [] }, moment) {
  const at = moment && new Date(Math.min(Date.parse(moment) + 999, gatewayNow())).toISOString();
  return sandboxTable(sandboxes, (/** @type {Sandbox} */ sandbox) => linkToSandbox(sandbox, at ? { at, attempt: "" } : {}));
}

/** @param {string | undefined} time */
const when = (time) => `${day(time)}, ${clock(time)}`;

/**
 * @param {Query} asked
 * @param {Waited} window
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export async function rowSandboxes(asked, window, signal) {
  const { by = "cause", row = "", "row-cause": cause, moment } = asked;
  if (!["cause", "workspace", "image", "node"].includes(by)) return { panels: [notice("That is not valid", "Rows are by cause, workspace, image or node.")], freshness: {} };
  const found = await list(asked, window, PAGE_SIZE, signal);
  if (found.no_such_workspace) return { panels: [noSuchWorkspace(workspaceOf(asked), found)], freshness: found };
  const extent = moment ? `at ${when(moment)}` : window.until ? `from ${when(window.since)} to ${when(window.until)}` : `since ${when(window.since)}`;
  const remark = `${counted(found.page_info?.total, "sandbox", "sandboxes")} waited ${extent}. This is how they are now.`;
  const title = by === "cause" ? causeTitle(row) : dotted(row === NONE ? `No ${by}` : `The ${by} ${row}`, cause && causeTitle(cause));
  return { panels: [panel(title, remark, found.sandboxes ? tableOf(found, moment) : nothing("No sandbox matches"), pages(found))], freshness: found };
}

/**
 * @param {Query} asked
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export async function blockedAt(asked, signal) {
  const { moment = "", workspace, cluster, namespace, selector } = asked;
  const since = new Date(Date.parse(moment) - 1000).toISOString();
  const report = await call("SandboxService/GetReport", { since, until: new Date(moment).toISOString(), workspace, cluster, namespace, selector }, signal);
  if (report.no_such_workspace) return { panels: [noSuchWorkspace(workspace, report)], freshness: report };
  const causes = [];
  // One at a time, to leave the browser's other connections to other tabs.
  for (const { key: cause } of report.groups ?? []) {
    const found = await list({ ...asked, by: "cause", row: cause }, {}, EXAMPLES, signal);
    if (found.sandboxes) causes.push({ cause, found, count: found.page_info?.total ?? 0 });
  }
  const total = causes.reduce((sum, { count }) => sum + count, 0);
  const panels = causes.sort((a, b) => b.count - a.count).map(({ cause, found, count }) =>
    panel(causeTitle(cause), count > EXAMPLES ? h("a", { href: linkWith({ by: "cause", row: cause }) }, `See all ${number(count)}`) : counted(count, "sandbox", "sandboxes"), tableOf(found, moment)));
  const heading = h("p", { class: "banner accent moment" }, h("strong", {}, `${when(moment)}. `),
    total ? `${counted(total, "sandbox was", "sandboxes were")} blocked. The rows show what became of each, and a name opens it as it was then.` : "No sandbox was blocked.");
  return { panels: [heading, ...panels], freshness: report };
}
