// What &at= means: a position in the log, or a time.
/** @import { Moment, Story } from "./history.js" */
import { gatewayNow } from "./clock.js";

/** @param {string} at */
const isPosition = (at) => /^\d+$/.test(at);

/** @param {string} date Browsers take 31 February for a day in March. */
const isDate = (date) => new Date(date).toJSON()?.startsWith(date);

/** @param {string} at */
export const isTime = (at) => /^\d{4}-\d\d-\d\dT\d\d:\d\d(:[\d.]+)?(Z|[+-]\d\d:\d\d)$/.test(at) && Date.parse(at) >= 0 && isDate(at.slice(0, 10));

/** @param {string} at */
export const isMoment = (at) => isPosition(at) || isTime(at);

/**
 * @param {string} at
 * @returns {(fact: { position?: string | number, at?: string }) => boolean} Whether something had happened by then.
 */
export const by = (at) => (fact) => (isPosition(at) ? Number(fact.position) <= Number(at) : Date.parse(fact.at ?? "") <= Date.parse(at));

/**
 * @param {Story} story
 * @param {string} at
 * @returns {Moment | string} The moment, or why there is none.
 */
export function momentAt({ moments, entries, expired, lastPosition }, at) {
  if (isPosition(at) ? Number(at) > lastPosition : Date.parse(at) > gatewayNow()) return "The log does not reach that far. The link may be mistyped, or from another installation.";
  // An Event can be logged before the object that it is about.
  const moment = moments.findLast(by(at)) ?? (entries.some(by(at)) ? moments[0] : undefined);
  return moment ?? (expired ? "That part of its history has expired." : "Nothing was known of this sandbox yet.");
}
