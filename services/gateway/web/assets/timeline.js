// What happened, in order. Each time is a link that replays the status then.
/** @import { TimelineEntry } from "../schema.gen.js" */
/** @import { Story } from "./history.js" */
import { h, loading, nothing, panel } from "./dom.js";
import { interrupted } from "./interruption.js";
import { output } from "./output.js";
import { linkWith } from "./route.js";
import { between, clock, day, dotted, stateOf, STEPS, took } from "./words.js";

const MAX_ENTRIES = 500;

/**
 * @param {Story | undefined} story
 * @param {{ problem: string, settled: boolean }} reading
 * @param {number} [until] The log position that is being replayed.
 */
export function timeline(story, { problem, settled }, until = Infinity) {
  if (!story && problem) return panel("Timeline", "", nothing("The history cannot be read", problem));
  if (!story) return panel("Timeline", "", settled ? nothing("The log has nothing of this attempt", "Its history may have expired.") : loading());
  const entries = story.entries.slice(-MAX_ENTRIES);
  const remark = dotted(
    problem && `May be out of date. ${problem}`,
    story.expired && "Its beginning has expired",
    entries.length < story.entries.length && `The last ${MAX_ENTRIES} entries; the export has all`,
  );
  let wasReady = false;
  return panel("Timeline", remark, h("ol", { class: "timeline" }, entries.flatMap((entry, i) => {
    wasReady ||= entry.phase === "PHASE_READY" || Boolean(wentDown(entry));
    const [title, tone, text] = describe(entry, wasReady);
    // An Event and a blocker often carry one long message.
    const again = Boolean(text) && text === entries[i - 1]?.text;
    const repeats = entry.last_at && (entry.count ?? 0) > 1 && `×${entry.count} over ${between(entry.first_at, entry.last_at)}`;
    return [
      (i === 0 || day(entry.at) !== day(entries[i - 1].at)) && h("li", { class: "date muted" }, day(entry.at)),
      h("li", { class: Number(entry.position) > until ? `${tone} later` : tone },
        h("a", { href: linkWith({ attempt: story.attempt.sandbox?.attempt, at: entry.position }), title: "Replay the status at this moment" }, clock(entry.at)),
        h("div", {},
          h("p", {}, title, " ", h("span", { class: "muted" }, dotted(entry.role, entry.container !== entry.role && entry.container, repeats, again && "the same message"))),
          text && !again && (isOutput(entry) ? output(text) : h("code", { class: "muted" }, text)))),
    ];
  })));
}

/** @param {TimelineEntry} entry */
const isOutput = ({ kind, reason }) => kind === "ENTRY_KIND_OBJECT" && reason === "Output";

/** @param {TimelineEntry} entry */
const wentDown = ({ phase, warning }) => phase === "PHASE_PROVISIONING" && warning;

/**
 * @param {TimelineEntry} entry
 * @param {boolean} wasReady
 * @returns {[title: string | undefined, tone: string, text?: string]}
 */
function describe(entry, wasReady) {
  if (isOutput(entry)) return ["Last output", "plain", entry.text];
  if (wentDown(entry)) return [`No longer ready${entry.causes ? `: it ${interrupted(entry.causes[0].code)}` : ""}`, "warn", entry.text];
  if (entry.kind === "ENTRY_KIND_OBJECT" && entry.causes) {
    const [{ code }] = entry.causes;
    return [`It ${interrupted(code)}`, "warn", entry.text?.replace(new RegExp(`^interrupted by ${code}(: )?`), "")];
  }
  const step = STEPS[entry.step ?? ""];
  switch (entry.kind) {
    case "ENTRY_KIND_EVENT":
      return [entry.reason, entry.warning ? "warn" : "plain", entry.text];
    case "ENTRY_KIND_STEP":
      return [`${step?.done ?? entry.step}${entry.took ? ` in ${took(entry.took)}` : ""}`, "good"];
    case "ENTRY_KIND_BLOCKED": {
      const { text, tone } = stateOf({ verdict: entry.verdict });
      return [`${wasReady ? "Down" : `Blocked at ${entry.step}`}: ${text.toLowerCase()}`, tone, entry.text];
    }
    case "ENTRY_KIND_CLEARED":
      return [`Unblocked after ${took(entry.took)}`, "good"];
    case "ENTRY_KIND_NEVER_CLEARED":
      return [`Still blocked at the end, after ${took(entry.took)}`, "bad"];
    case "ENTRY_KIND_PHASE": {
      const { text, tone } = stateOf({ phase: entry.phase });
      return [`${text}${entry.took ? `, ${took(entry.took)} after it was created` : ""}`, tone, entry.text];
    }
    default:
      return [entry.text, entry.warning ? "warn" : "plain"];
  }
}
