// The uses of one name: which of them a link means, and the way to the others.
/** @import { Attempt, Sandbox } from "../schema.gen.js" */
/** @import { Timeline } from "./history.js" */
/** @import { Query } from "./route.js" */
import { h, panel } from "./dom.js";
import { by, isMoment } from "./moment.js";
import { linkToSandbox } from "./route.js";
import { badge, clock, day, dotted, shownName } from "./words.js";

/** How many are listed on each side of the open one. */
const NEIGHBOURS = 10;

/**
 * @param {Attempt} attempt
 * @param {string | undefined} id
 */
export const goesBy = ({ ids = [] }, id) => ids.some((own) => own === id);

/**
 * @param {Timeline} timeline
 * @param {Sandbox | undefined} present What the link's name means now.
 * @param {Query} asked
 */
export function chooseAttempt({ attempts, entries }, present, { sandbox: name, attempt: id, at }) {
  if (id) return attempts.find((attempt) => goesBy(attempt, id));
  if (!at || !isMoment(at)) return present ? attempts.find((attempt) => goesBy(attempt, present.attempt)) : attempts.at(-1);
  const named = attempts.filter(({ sandbox = {} }) => [sandbox.id, sandbox.name, sandbox.claim].includes(name));
  const begun = new Set(entries.filter(by(at)).map((entry) => entry.attempt));
  return named.findLast(({ number }) => begun.has(number)) ?? named.at(0);
}

/**
 * Each workspace's last use of an id that has changed hands.
 * @param {Timeline} timeline
 */
export const lastOfEachWorkspace = ({ attempts }) => [...new Map(attempts.map(({ sandbox = {} }) => [sandbox.workspace, sandbox])).values()];

/**
 * @param {Attempt[]} attempts
 * @param {Attempt} open
 */
export function usedAgain(attempts, open) {
  const { number, sandbox: latest = {} } = attempts.at(-1) ?? open;
  return number !== open.number && h("p", { class: "banner warn used-again" }, h("strong", {}, `Attempt ${open.number} of ${number}. `),
    `The name ${shownName(latest)} has been used again. `, h("a", { href: linkToSandbox(latest) }, "See the latest attempt"));
}

/**
 * @param {Attempt[]} attempts
 * @param {Attempt} open
 */
export function attemptList(attempts, open) {
  const near = attempts.filter(({ number = 0 }) => Math.abs(number - (open.number ?? 0)) <= NEIGHBOURS);
  return attempts.length > 1 && panel("Attempts", near.length < attempts.length ? `${near.length} of ${attempts.length} under this name` : "Each use of this name",
    h("ol", { class: "attempts" }, near.map(({ number, sandbox = {} }) => h("li", {},
      h("a", { href: linkToSandbox(sandbox), "aria-current": number === open.number && "true" }, `Attempt ${number}`),
      badge(sandbox),
      h("span", { class: "muted" }, dotted(`${day(sandbox.created_at)} ${clock(sandbox.created_at)}`, sandbox.never_ready && "never ready"))))));
}
