// Reads a name's history from the log.
/** @import { Attempt, Sandbox, Scope, TimelineEntry } from "../schema.gen.js" */
import { codeOf, collect } from "./api.js";
import { h } from "./dom.js";
import { shownName } from "./words.js";

/** @typedef {{ attempts: Attempt[], entries: TimelineEntry[], expired: boolean }} Timeline */
/** @typedef {{ position: number, at: string, what: string, sandbox: Sandbox }} Moment */
/**
 * One attempt, fact by fact.
 * @typedef {{ attempt: Attempt, entries: TimelineEntry[], moments: Moment[], expired: boolean, lastPosition: number }} Story
 */

const DOWNLOAD_MS = 60_000;

/**
 * It is empty if the name means no one sandbox.
 * @param {Scope} scope
 * @param {AbortSignal} signal
 * @returns {Promise<Timeline>}
 */
export async function readTimeline(scope, signal) {
  const told = await collect("HistoryService/StreamTimeline", { scope }, signal).catch((error) => {
    if (["not_found", "failed_precondition"].includes(codeOf(error))) return [];
    throw error;
  });
  return { attempts: told.flatMap(({ attempts = [] }) => attempts), entries: told.flatMap(({ entries = [] }) => entries), expired: told.some(({ expired }) => expired) };
}

/**
 * @param {Scope} scope
 * @param {Timeline} timeline
 * @param {Attempt} attempt
 * @param {AbortSignal} signal
 * @returns {Promise<Story>}
 */
export async function readStory(scope, timeline, attempt, signal) {
  const replayed = await collect("HistoryService/Replay", { scope, attempts: attempt.ids }, signal);
  const entries = timeline.entries.filter((entry) => entry.attempt === attempt.number);
  const positions = new Set(entries.map((entry) => entry.position));

  // The slider stops wherever the status changed, or the timeline has an entry.
  /** @type {Moment[]} */
  const moments = [];
  for (const effect of replayed.flatMap(({ effects = [] }) => effects)) {
    const status = effect.sandbox ?? (positions.has(effect.position) ? moments.at(-1)?.sandbox : undefined);
    // A warm sandbox's life in its pool is no part of its claim's.
    if (!status || (attempt.sandbox?.claim && !status.claim)) continue;
    moments.push({ position: Number(effect.position), at: effect.observed_at ?? "", what: effect.fact ?? "", sandbox: status });
  }
  return { attempt, entries, moments, expired: timeline.expired, lastPosition: Number(replayed.at(-1)?.last_position) };
}

/**
 * Saves the file that `sandwatch export NAME` writes.
 * @param {Scope} scope
 * @param {Sandbox} sandbox
 * @param {AbortSignal} signal
 * @returns {Promise<{ withheld: boolean }>}
 */
export async function downloadExport(scope, sandbox, signal) {
  const pieces = await collect("HistoryService/Export", { scope }, signal);
  const href = URL.createObjectURL(new Blob(pieces.map(({ lines = "" }) => lines), { type: "application/jsonl" }));
  h("a", { href, download: `${shownName(sandbox)}.jsonl` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
  return { withheld: pieces.some(({ withheld }) => withheld) };
}
