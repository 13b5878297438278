// The fleet: a summary and one page of the list, polled. Neither grows with the fleet.
/** @import { GetSummaryResponse, ListSandboxesResponse } from "../schema.gen.js" */
import { call } from "./api.js";
import { draw, h, nothing, notice, panel } from "./dom.js";
import { dayAgo, filterForm, listFilter, scopeFilter, STATE_NAMES } from "./filters.js";
import { pollInto, showNoConnection } from "./live.js";
import { linkWith, query } from "./route.js";
import { problems, tiles } from "./summary.js";
import { sandboxTable } from "./table.js";
import { causeTitle, counted, dotted, number } from "./words.js";
import { noSuchWorkspace } from "./workspace.js";

const PAGE_SIZE = 50;
const REFRESH_MS = 2_000;

/** @type {import("./views.js").Show} */
export function showFleet(root, closed) {
  document.title = "Fleet · Sandwatch";
  const content = h("div", { class: "stack" });
  root.append(h("div", { class: "title" }, h("h1", {}, "Fleet"), filterForm(ask, closed)), content);

  let asking = new AbortController();
  function ask() {
    asking.abort();
    asking = new AbortController();
    const asked = query();
    // A link in a panel is gone, or scrolled away, once it has been followed.
    let followed = Boolean(document.activeElement?.closest(".panel"));
    if (asked.state && !STATE_NAMES.has(asked.state)) {
      showNoConnection();
      return draw(content, notice(`There is no state “${asked.state}”`, `Use one of ${[...STATE_NAMES.keys()].join(", ")}. `, clearLink()));
    }
    pollInto(content, AbortSignal.any([closed, asking.signal]), REFRESH_MS, async (signal) => {
      const [summary, list] = await Promise.all([
        call("SummaryService/GetSummary", { filter: scopeFilter(asked), since: dayAgo() }, signal),
        call("SandboxService/ListSandboxes", { filter: listFilter(asked), page_size: PAGE_SIZE, page_token: asked.page, include_page_info: true }, signal),
      ]);
      keepFocus(content, () => draw(content, fleet(summary, list)));
      if (followed && !document.activeElement?.closest(".filters")) focusHeading(content);
      followed = false;
      return summary;
    }, clearLink);
  }
  addEventListener("popstate", ask, { signal: closed });
  ask();
}

/**
 * Rows are redrawn in place, so when they shift, Enter would open another sandbox than the one that was chosen.
 * @param {HTMLElement} content
 * @param {() => void} redraw
 */
function keepFocus(content, redraw) {
  const focused = document.activeElement;
  const list = [".sandboxes", ".groups"].find((list) => focused?.closest(list));
  const href = focused?.getAttribute("href");
  const section = focused?.closest(".panel");
  redraw();
  if (!list || !href || (focused?.isConnected && focused.getAttribute("href") === href)) return;
  const moved = content.querySelector(`${list} a[href="${CSS.escape(href)}"]`);
  if (moved instanceof HTMLElement) moved.focus({ preventScroll: true });
  else focusHeading(section?.isConnected ? section : content);
}

/** @param {Element} within */
function focusHeading(within) {
  within.querySelector("h2")?.focus({ preventScroll: true });
}

const isFiltered = () => Object.keys(query()).length > 0;
const clearLink = () => isFiltered() && h("a", { href: "./" }, "Clear the filters");

/**
 * @param {GetSummaryResponse} summary
 * @param {ListSandboxesResponse} list
 */
function fleet(summary, list) {
  const { state, cause, "any-cause": anyCause, page, q, workspace } = query();
  if (summary.no_such_workspace) return noSuchWorkspace(workspace, summary);
  if (!summary.total && !isFiltered()) {
    return summary.stale
      ? notice("No sandboxes are known", "There may be some: Sandwatch is not hearing from the cluster.")
      : notice("No sandboxes yet", "Those that you may see appear here as soon as a platform creates them.");
  }
  // A filtered list comes first. Where a filter matches nothing, that nothing is stuck would mislead.
  const listOnly = state || cause || anyCause || page || q || !summary.total;
  return [tiles(summary), ...(listOnly ? [] : problems(summary)), sandboxes(list)];
}

/** @param {ListSandboxesResponse} list */
function sandboxes(list) {
  const { sandboxes = [], page_info: { total = 0 } = {} } = list;
  const { cause, "any-cause": anyCause, cluster, namespace } = query();
  const remark = dotted(
    cause && `Main cause: ${causeTitle(cause)}`, anyCause && `Among their causes: ${causeTitle(anyCause)}`,
    cluster && `cluster ${cluster}`, namespace && `namespace ${namespace}`, counted(total, "sandbox", "sandboxes"));
  const empty = total ? nothing("This page is past the list's end", "Those that were on it have gone.") : nothing("No sandbox matches", "One that does will appear here by itself.");
  return panel("Sandboxes", [remark, isFiltered() && " · ", clearLink()], sandboxes.length ? sandboxTable(sandboxes) : empty, pages(list));
}

/** @param {ListSandboxesResponse} list */
export function pages({ sandboxes = [], next_page_token: next, page_info: { total, offset = 0, previous_page_token: previous } = {} }) {
  return Boolean(offset || next) && h("nav", { class: "pages", "aria-label": "Pages" },
    h("span", { class: "muted" }, sandboxes.length > 0 && `${number(offset + 1)}–${number(offset + sandboxes.length)} of ${number(total)}`),
    previous && h("a", { class: "button", href: linkWith({ page: "" }) }, "First"),
    offset > 0 && h("a", { class: "button", rel: "prev", href: linkWith({ page: previous }) }, "Previous"),
    next && h("a", { class: "button", rel: "next", href: linkWith({ page: next }) }, "Next"));
}
