// Back and a reload return to where the page was scrolled. The browser would give up before the view has its data.

const SETTLE_MS = 200;

/** @type {{ wanted: number, reached: number, height: number } | undefined} Set from a navigation until something else scrolls. */
let restoring;
let settling = 0;

/** Notes the position in the history's current entry, and returns it. */
export function rememberScroll() {
  clearTimeout(settling);
  noticeScroll();
  const scroll = restoring?.wanted ?? scrollY;
  history.replaceState({ ...history.state, scroll }, "");
  return scroll;
}

/** Goes to the position of the history's current entry, and again as the view grows. */
export function restoreScroll() {
  clearTimeout(settling);
  scrollToward(history.state?.scroll ?? 0);
}

/** @param {number} wanted */
function scrollToward(wanted) {
  scrollTo(0, wanted);
  restoring = { wanted, reached: scrollY, height: document.body.offsetHeight };
}

/** A change of height moves the page too, and that does not count. */
function noticeScroll() {
  if (restoring?.height === document.body.offsetHeight && restoring.reached !== scrollY) restoring = undefined;
}

/** @param {Element} element Comes to the top, unless it begins in the window's upper third. */
export function reveal(element) {
  restoring = undefined;
  const { top } = element.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 3) element.scrollIntoView();
}

export function trackScroll() {
  history.scrollRestoration = "manual";
  new ResizeObserver(() => restoring && scrollToward(restoring.wanted)).observe(document.body);
  addEventListener("scroll", () => {
    noticeScroll();
    clearTimeout(settling);
    settling = setTimeout(rememberScroll, SETTLE_MS);
  });
}
