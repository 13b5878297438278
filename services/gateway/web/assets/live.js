// Keeps a view's data coming, and says when it is not current.
// Views poll, and hold no stream open: over HTTP/1.1 a browser has only six connections to a gateway for all of its tabs.
import { call, codeOf, messageOf, retryAfterOf } from "./api.js";
import { draw, h, loading, notice, region } from "./dom.js";
import { signOut } from "./token.js";
import { clock, duration, sentence } from "./words.js";

/** @typedef {{ stale?: boolean, recording?: boolean }} Freshness */
/** @typedef {(signal: AbortSignal) => Promise<Freshness>} Ask Calls the gateway, and draws its answer. */

const FIRST_RETRY_MS = 1_000;
const LAST_RETRY_MS = 5_000;
/** A gateway that answers slowly is asked less often, so that open pages do not add to its load. */
const BACKOFF_FACTOR = 5;
const LONGEST_REST_MS = 30_000;
/** An answer that takes longer than this is not called live. */
const SLOW_MS = 3_000;
/** What answers an earlier question stays for this long, so that a quick answer does not flicker. */
const FLICKER_MS = 150;

let shown = "";
/** Which parts of the pipeline are unhealthy, as last heard. */
let unhealthy = "";

/**
 * Asks again and again until closed, but not while the tab is hidden.
 * @param {AbortSignal} closed
 * @param {number} everyMs
 * @param {Ask} ask
 * @param {(title: string, text: string) => void} onNothing Is told why there is nothing to show: a refusal, or a failure before the first answer.
 */
export async function poll(closed, everyMs, ask, onNothing) {
  let answeredAt = 0;
  const age = () => (answeredAt ? ` What you see is from ${clock(answeredAt)}.` : "");
  for (let failures = 0; !closed.aborted; ) {
    const startedAt = Date.now();
    const overdue = setTimeout(() => closed.aborted || failures || show("Slow", "warn", `The gateway is slow to answer.${age()}`), SLOW_MS);
    let rest;
    try {
      const freshness = await ask(closed);
      if (closed.aborted) return;
      [answeredAt, failures] = [Date.now(), 0];
      rest = Math.max(everyMs, Math.min(BACKOFF_FACTOR * (answeredAt - startedAt), LONGEST_REST_MS));
      if (answeredAt - startedAt > SLOW_MS && !freshness.stale) show("Slow", "warn", `The gateway is slow to answer, so the page waits ${duration(rest)} before it asks again.${age()}`);
      else showAnswered(freshness, closed);
    } catch (error) {
      if (closed.aborted) return;
      const [code, why] = [codeOf(error), sentence(messageOf(error))];
      if (code === "unauthenticated") return signOut(messageOf(error));
      rest = Math.max(retryAfterOf(error), Math.min(FIRST_RETRY_MS * 2 ** failures++, LAST_RETRY_MS) * (0.5 + Math.random() / 2));
      if (code === "invalid_argument" || code === "permission_denied") {
        answeredAt = 0;
        showNoConnection();
        onNothing(code === "invalid_argument" ? "That is not valid" : "You may not see this", why);
        // A caller can be given a role, but the same question stays invalid.
        if (code === "invalid_argument") return;
      } else {
        if (code === "resource_exhausted") show("Paused", "warn", `The page was told to slow down. ${why}${age()} It will ask again by itself.`);
        else show("Disconnected", "bad", `${why}${age()} Trying again…`);
        if (!answeredAt) onNothing("Not loaded", "It will appear when the gateway answers.");
      }
    } finally {
      clearTimeout(overdue);
    }
    await pause(rest, closed);
    if (document.hidden && !closed.aborted) {
      show("Paused", "plain", "");
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal: closed }));
    }
  }
}

/**
 * Polls for what an element shows. What it had before answers another question, so it goes even if no answer comes.
 * @param {HTMLElement} content
 * @param {AbortSignal} closed
 * @param {number} everyMs
 * @param {Ask} ask
 * @param {() => import("./dom.js").Children} [wayOut] Follows the words of a refusal.
 */
export function pollInto(content, closed, everyMs, ask, wayOut) {
  const clearing = setTimeout(() => closed.aborted || draw(content, loading()), FLICKER_MS);
  poll(closed, everyMs, async (signal) => {
    const freshness = await ask(signal);
    clearTimeout(clearing);
    return freshness;
  }, (title, text) => {
    clearTimeout(clearing);
    draw(content, notice(title, text, " ", wayOut?.()));
  });
}

/**
 * @param {number} milliseconds
 * @param {AbortSignal} signal Ends the pause early.
 */
function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", end);
      resolve(undefined);
    };
    const timer = setTimeout(end, milliseconds);
    signal.addEventListener("abort", end);
  });
}

/**
 * @param {Freshness} freshness
 * @param {AbortSignal} signal
 */
function showAnswered({ stale, recording }, signal) {
  if (!stale) {
    unhealthy = "";
    return recording ? show("Recording", "accent", "") : show("Live", "good", "");
  }
  const showStale = () => show("Stale", "warn", `This may be out of date. ${unhealthy || "A part of the pipeline is down."}`);
  showStale();
  call("SandboxService/GetPipeline", {}, signal).then(({ parts = [] }) => {
    unhealthy = parts.filter((part) => !part.healthy).map(({ name, detail }) => sentence(`${name} is not healthy${detail ? `: ${detail}` : ""}`)).join(" ");
    if (shown === "Stale") showStale();
  }, () => {
    // The view's own calls report a gateway that is unreachable.
  });
}

export function showNoConnection() {
  show("", "", "");
}

/**
 * @param {string} state
 * @param {string} tone
 * @param {string} banner
 */
function show(state, tone, banner) {
  shown = state;
  const title = state === "Recording" ? "This is a recorded cluster, with its times moved to the present." : undefined;
  draw(region("connection"), state && h("span", { class: `badge ${tone}`, title }, state));
  draw(region("banner"), banner && h("p", { class: `banner ${tone}` }, h("strong", {}, `${state}. `), banner));
}
