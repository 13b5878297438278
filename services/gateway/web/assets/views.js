// The page's views. To add one, write its show function and give it a row in VIEWS.
/** @import { Query } from "./route.js" */
import { h, notice } from "./dom.js";
import { showFleet } from "./fleet.js";
import { showNoConnection } from "./live.js";
import { showReport } from "./report.js";
import { linkTo } from "./route.js";
import { showSandbox } from "./sandbox.js";

/** @typedef {(root: HTMLElement, closed: AbortSignal) => void} Show Fills root, and follows the query until it is closed. */

/** @type {Map<string | undefined, { name: string, show: Show }>} By the value of ?view=, in the order of their links. */
const VIEWS = new Map([
  [undefined, { name: "Fleet", show: showFleet }],
  ["report", { name: "Report", show: showReport }],
]);

/**
 * A view stays open for as long as its key is the same.
 * @param {Query} asked
 * @returns {{ key: string, show: Show }}
 */
export function viewOf({ view, sandbox, workspace, cluster, namespace }) {
  if (sandbox) return { key: JSON.stringify([sandbox, workspace, cluster, namespace]), show: showSandbox };
  return { key: JSON.stringify([view]), show: VIEWS.get(view)?.show ?? showUnknown };
}

/** @param {Query} asked */
export function viewLinks({ view: open, sandbox }) {
  return [...VIEWS].map(([view, { name }]) => h("a", { href: linkTo({ view }), "aria-current": !sandbox && view === open && "page" }, name));
}

/** @type {Show} */
function showUnknown(root) {
  document.title = "Sandwatch";
  showNoConnection();
  root.append(notice("There is no such view", h("a", { href: "./" }, "See the fleet")));
}
