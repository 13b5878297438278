// The report: what waiting cost over a window. Its rows and its chart lead to their sandboxes.
/** @import { GetCallerResponse, GetReportResponse, Percentiles, ReportGroup } from "../schema.gen.js" */
/** @import { Query } from "./route.js" */
import { call } from "./api.js";
import { chart } from "./chart.js";
import { gatewayNow } from "./clock.js";
import { draw, h, nothing, notice, panel } from "./dom.js";
import { inCommon } from "./factors.js";
import { bindToQuery, searchBox } from "./fields.js";
import { pollInto, showNoConnection } from "./live.js";
import { isTime } from "./moment.js";
import { amend, linkWith, query } from "./route.js";
import { blockedAt, rowSandboxes } from "./waited.js";
import { causeTitle, clock, counted, day, dotted, duration, number, STEPS } from "./words.js";
import { noSuchWorkspace } from "./workspace.js";

const REFRESH_MS = 15_000;
const MINUTE_MS = 60_000;
const WINDOWS = new Map([["15m", 15 * MINUTE_MS], ["1h", 60 * MINUTE_MS], ["6h", 360 * MINUTE_MS], ["24h", 1440 * MINUTE_MS], ["7d", 10_080 * MINUTE_MS]]);
const GROUPINGS = new Map([["cause", "Cause"], ["workspace", "Workspace"], ["image", "Image"], ["node", "Node"]]);
/** Leads back from a row or a moment. */
const WHOLE = { row: "", "row-cluster": "", "row-cause": "", moment: "", page: "" };

/** @type {import("./views.js").Show} */
export function showReport(root, closed) {
  document.title = "Report · Sandwatch";
  const controls = h("div", { class: "controls" });
  const content = h("div", { class: "stack" });
  const workspace = searchBox("workspace", "Workspace", "Workspace");
  bindToQuery([workspace], (values) => ({ ...WHOLE, ...values }), ask, closed);
  root.append(h("div", { class: "title" }, h("h1", {}, "Report"), h("div", { class: "controls" }, workspace, controls)), content);

  let asking = new AbortController();
  function ask() {
    asking.abort();
    asking = new AbortController();
    const asked = query();
    const length = WINDOWS.get(asked.window ?? "24h");
    // A link is gone once it has been followed, and the keyboard would start again from the page's top.
    let nextFocus = content.contains(document.activeElement) && (document.activeElement?.closest(".tabs") ? ".tabs [aria-current]" : "h2");
    /** @param {...import("./dom.js").Children} children */
    function show(...children) {
      draw(content, ...children);
      const target = nextFocus && document.activeElement !== workspace && content.querySelector(nextFocus);
      if (target instanceof HTMLElement) target.focus({ preventScroll: true });
      nextFocus = false;
    }
    draw(controls, length !== undefined && windowLinks(asked, length));
    if (!length || [asked.until, asked.moment].some((time) => time && !isTime(time))) {
      showNoConnection();
      return draw(content, notice("That is not valid", `A window is one of ${[...WINDOWS.keys()].join(", ")}, and a time is such as 2030-01-31T03:00:00Z. `, startOver()));
    }
    pollInto(content, AbortSignal.any([closed, asking.signal]), REFRESH_MS, async (signal) => {
      // "Earlier" counts back from now, which moves while the page is open.
      draw(controls, windowLinks(asked, length));
      const window = { since: new Date(endOf(asked) - length).toISOString(), until: asked.until && new Date(asked.until).toISOString() };
      if (asked.moment || asked.row) {
        const back = h("a", { class: "back", href: linkWith(WHOLE) }, "← The whole report");
        const { panels, freshness } = await (asked.row ? rowSandboxes(asked, window, signal) : blockedAt(asked, signal));
        show(back, panels);
        return freshness;
      }
      const { by, workspace, cluster, namespace, selector } = asked;
      const [report, caller] = await Promise.all([
        call("SandboxService/GetReport", { ...window, by, workspace, cluster, namespace, selector }, signal),
        call("AccessService/GetCaller", {}, signal),
      ]);
      if (report.recording && !asked.window) {
        // A recording lasts minutes, which a day's chart would draw as one bar.
        amend({ window: "15m" });
        ask();
      } else {
        show(whole(report, caller));
      }
      return report;
    }, startOver);
  }
  addEventListener("popstate", ask, { signal: closed });
  ask();
}

const startOver = () => h("a", { href: "./?view=report" }, "See the last day");

/** @param {Query} asked */
const endOf = ({ until }) => Math.min(Date.parse(until ?? "") || Infinity, gatewayNow());

/**
 * @param {Query} asked
 * @param {number} length
 */
function windowLinks(asked, length) {
  /** @param {number} end */
  const endingAt = (end) => linkWith({ ...WHOLE, until: end < gatewayNow() - MINUTE_MS ? new Date(end).toISOString() : "" });
  return [
    h("a", { class: "button", rel: "prev", href: endingAt(endOf(asked) - length) }, "Earlier"),
    asked.until && h("a", { class: "button", rel: "next", href: endingAt(endOf(asked) + length) }, "Later"),
    tabs("Window", "window", asked.window ?? "24h", [...WINDOWS.keys()].map((name) => [name, name])),
  ];
}

/**
 * @param {string} label
 * @param {string} parameter
 * @param {string | undefined} chosen
 * @param {[value: string, name: string][]} choices
 */
const tabs = (label, parameter, chosen, choices) => h("nav", { class: "tabs", "aria-label": label, "data-keeps-scroll": true },
  choices.map(([value, name]) => h("a", { href: linkWith({ ...WHOLE, [parameter]: value }), "aria-current": value === chosen && "true" }, name)));

/**
 * @param {GetReportResponse} report
 * @param {GetCallerResponse} caller
 */
function whole(report, caller) {
  const { since, until, total = {}, groups = [], intervals = [] } = report;
  const { workspace, cluster, namespace, selector } = query();
  if (report.no_such_workspace) return [noSuchWorkspace(workspace, report)];
  const extent = dotted(`${day(since)}, ${clock(since)} to ${day(until)}, ${clock(until)}`, cluster && `cluster ${cluster}`, namespace && `namespace ${namespace}`, selector);
  /** @param {string} label @param {string} value */
  const tile = (label, value) => h("div", { class: "tile" }, h("span", { class: "muted" }, label), h("strong", {}, value));
  return [
    h("div", { class: "tiles" }, tile("Sandboxes that waited", number(total.sandboxes)), tile("Time waited", timeWaited(total.waited_seconds)),
      tile("Recovered", number(total.recovered)), tile("Abandoned", number(total.abandoned)), tile(query().until ? "Waiting at its end" : "Still waiting", number(total.waiting))),
    inCommon(report.in_common, ({ by, key, cluster, cause }) => rowLink(by, { key, cluster }, cause)),
    panel("Blocked sandboxes", extent, groups.length
      ? chart(intervals, until, (moment) => linkWith({ moment }))
      : nothing("No sandbox waited", report.stale ? "This may be out of date." : "None of those that you may see was blocked in this window.")),
    groups.length > 0 && costs(report, caller),
    startTimes(report),
  ];
}

/**
 * @param {string | undefined} by
 * @param {ReportGroup} group
 * @param {string} [cause] Leaves out the row's other waits.
 */
const rowLink = (by, { key, cluster }, cause) => linkWith({ by, row: key, "row-cluster": cluster, "row-cause": cause });

/** Capacity is bought by the hour, so a long time stays in hours. */
const timeWaited = (seconds = 0) => (seconds < 86_400 ? duration(seconds * 1000) : `${number(Math.round(seconds / 3600))}h`);

/**
 * @param {string} name
 * @param {string[]} headings
 * @param {import("./dom.js").Children[][]} rows
 */
const table = (name, headings, rows) => h("div", { class: "scrolls" }, h("table", { class: `figures ${name}`, "--figures": headings.length - 1 },
  h("thead", {}, h("tr", {}, headings.map((heading) => h("th", { scope: "col" }, heading)))),
  h("tbody", {}, rows.map(([first, ...cells]) => h("tr", {}, h("th", { scope: "row" }, first), cells.map((cell) => h("td", {}, cell)))))));

/**
 * @param {GetReportResponse} report
 * @param {GetCallerResponse} caller
 */
function costs({ by = "cause", groups = [], omitted_groups: omitted }, { operator }) {
  const manyClusters = new Set(groups.flatMap(({ cluster }) => cluster ?? [])).size > 1;
  return panel("What waiting cost", tabs("Rows", "by", by, [...GROUPINGS].filter(([grouping]) => operator || grouping !== "node")),
    table("costs", [GROUPINGS.get(by) ?? by, "Sandboxes", "Waited", "Recovered", "Abandoned", "Waiting"], groups.map((group) => [
      h("a", { href: rowLink(by, group) }, by === "cause" ? causeTitle(group.key) : dotted(group.key, manyClusters && group.cluster)),
      number(group.sandboxes), timeWaited(group.waited_seconds), number(group.recovered), number(group.abandoned), number(group.waiting),
    ])),
    omitted !== undefined && h("p", { class: "pages muted" }, `${counted(omitted, "more row")} waited less.`));
}

/** @param {GetReportResponse} report */
function startTimes({ time_to_ready: steps = [] }) {
  /** @param {Percentiles} [times] */
  const cells = (times) => [times?.median_seconds, times?.p95_seconds].map((seconds = 0) => (times ? duration(Math.round(seconds) * 1000) : "–"));
  return steps.length > 0 && panel("Time to ready", `${number(steps[0].window?.count)} became ready, and ${number(steps[0].before?.count)} in the window before`,
    table("starts", ["Step", "Median", "95th", "Median before", "95th before"],
      steps.map(({ step = "", window, before }) => [STEPS[step]?.name ?? "In all", ...cells(window), ...cells(before)])));
}
