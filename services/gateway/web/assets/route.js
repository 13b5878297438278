// All of the view's state is in the URL's query, so any view can be pasted to someone.
// Every navigation, by a link or by Back, ends in a "popstate" event.
/** @import { Sandbox } from "../schema.gen.js" */
import { rememberScroll } from "./scroll.js";

/** @typedef {Record<string, string | undefined>} Query */

/** Browsers limit how often a page may change its URL. */
const SETTLE_MS = 200;

/** @type {Query} Changes that the URL does not have yet. */
let amended = {};
let settling = 0;
let settledAt = -Infinity;

/** In a query "+" is a space, but not in the offset of a time that was pasted in, such as 03:00:00+02:00. */
const search = () => location.search.replace(/(T\d\d:[\d:.]+)\+(?=\d\d:\d\d)/g, "$1%2B");

/** @returns {Query} */
export const query = () => Object.fromEntries(Object.entries({ ...Object.fromEntries(new URLSearchParams(search())), ...amended }).filter(([, value]) => value));

/** @param {Query} wanted */
export function linkTo(wanted) {
  const text = new URLSearchParams(Object.entries(wanted).flatMap(([name, value]) => (value ? [[name, value]] : []))).toString();
  return text ? `./?${text}` : "./";
}

/** @param {Query} changes */
export const linkWith = (changes) => linkTo({ ...query(), ...changes });

/**
 * Links to one attempt in one workspace: a name, and even an id, can be used again, and by others.
 * @param {Sandbox} sandbox
 * @param {Query} [more]
 */
export const linkToSandbox = ({ id, workspace, namespace, cluster, attempt }, more) => linkTo({ sandbox: id, workspace, namespace, cluster, attempt, ...more });

/** @returns {{ link: string, scroll: number } | undefined} The view from which the open sandbox was reached. */
export const cameFrom = () => history.state?.cameFrom;

/**
 * @param {string} link
 * @param {number} [scroll] Where the next view opens.
 */
export function go(link, scroll = 0) {
  settle();
  const from = query().sandbox ? cameFrom() : { link: linkWith({}), scroll: rememberScroll() };
  const toSandbox = new URL(link, location.href).searchParams.has("sandbox");
  history.pushState(toSandbox ? { cameFrom: from } : { scroll: query().sandbox && link === from?.link ? from.scroll : scroll }, "", link);
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * Changes the query in place, with no new entry for Back, and no "popstate".
 * @param {Query} changes
 */
export function amend(changes) {
  Object.assign(amended, changes);
  clearTimeout(settling);
  if (performance.now() - settledAt > SETTLE_MS) settle();
  else settling = setTimeout(settle, SETTLE_MS);
  dispatchEvent(new Event("amended"));
}

function settle() {
  history.replaceState(history.state, "", linkWith({}));
  settledAt = performance.now();
  forgetAmendments();
}

function forgetAmendments() {
  clearTimeout(settling);
  amended = {};
}

/**
 * Follows the page's own links without a reload, unless the click asks for a new tab. Call it before anything else listens.
 * A link within [data-keeps-scroll] changes what is beside it, so the page stays where it is.
 */
export function followLinks() {
  addEventListener("popstate", forgetAmendments);
  addEventListener("click", (event) => {
    const anchor = event.target instanceof Element ? event.target.closest("a") : null;
    const link = anchor?.getAttribute("href");
    if (!link || !link.startsWith("./") || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(link, anchor?.closest("[data-keeps-scroll]") ? scrollY : 0);
  });
}
