// What a view says in place of its counts when its workspace is unknown: that nothing waited there would mislead.
import { h, notice } from "./dom.js";
import { linkWith } from "./route.js";

/**
 * @param {string | undefined} workspace
 * @param {import("./live.js").Freshness} freshness
 */
export const noSuchWorkspace = (workspace, { stale }) =>
  notice("No such workspace", `“${workspace}” has no sandboxes, or you may not see it. `, stale && "This may be out of date. ",
    h("a", { href: linkWith({ workspace: "", row: "", "row-cause": "", page: "" }) }, "See all workspaces"));
