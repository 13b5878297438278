// Blocked sandboxes over time, as bars that are stacked by cause. Each bar is its interval's worst second, and a link to it.
/** @import { BlockedInterval } from "../schema.gen.js" */
import { h } from "./dom.js";
import { causeTitle, clock, day, number } from "./words.js";

/** How many causes have a colour of their own in report.css. The rest share one more. */
const COLOURS = 7;

/** @param {number[]} counts */
const sum = (counts) => counts.reduce((total, count) => total + count, 0);

/**
 * @param {BlockedInterval[]} intervals
 * @param {string | undefined} until
 * @param {(moment: string) => string} linkOf
 */
export function chart(intervals, until, linkOf) {
  /** @param {string} cause */
  const area = (cause) => sum(intervals.map(({ blocked }) => blocked?.[cause] ?? 0));
  const causes = [...new Set(intervals.flatMap(({ blocked = {} }) => Object.keys(blocked)))].sort().sort((a, b) => area(b) - area(a));
  /** @param {string} cause */
  const colour = (cause) => `series-${Math.min(causes.indexOf(cause), COLOURS)}`;
  const most = Math.max(1, ...intervals.map(({ blocked = {} }) => sum(Object.values(blocked))));

  /** @param {BlockedInterval} interval */
  function bar({ peak_at: at, blocked = {} }) {
    if (!at) return h("span");
    const present = causes.filter((cause) => blocked[cause]);
    const label = [`${day(at)}, ${clock(at)}`, ...present.map((cause) => `${causeTitle(cause)}: ${number(blocked[cause])}`)].join("\n");
    return h("a", { href: linkOf(at), title: label, "aria-label": label }, present.map((cause) => h("span", { class: colour(cause), "--share": blocked[cause] / most })));
  }
  const [first, middle] = [intervals[0].since, intervals[intervals.length >> 1].since];
  /** @param {string | undefined} time */
  const tick = (time) => h("span", {}, day(first) !== day(until) && `${day(time)}, `, clock(time));
  return h("figure", { class: "chart" },
    h("p", { class: "muted" }, `${number(most)} at most`),
    h("div", { class: "bars" }, intervals.map(bar)),
    h("p", { class: "ticks muted" }, tick(first), tick(middle), tick(until)),
    h("figcaption", {},
      causes.slice(0, COLOURS + 1).map((cause, i) => h("span", { class: `label ${colour(cause)}` }, i === COLOURS && causes.length > COLOURS + 1 ? "Other causes" : causeTitle(cause))),
      h("span", { class: "muted" }, "Choose a bar to see what was blocked then.")));
}
