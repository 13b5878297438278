// A table of sandboxes, each with the reason for its state.
/** @import { Blocker, Sandbox } from "../schema.gen.js" */
import { gatewayNow } from "./clock.js";
import { h } from "./dom.js";
import { ageStart, interruptionSummary } from "./interruption.js";
import { linkToSandbox } from "./route.js";
import { blockerTitle, blocks, placeInLine, restartCount } from "./titles.js";
import { activity, badge, between, dotted, shownName, wasReady } from "./words.js";

const compare = (a = "", b = "") => Number(a > b) - Number(a < b);

/**
 * @param {Sandbox[]} sandboxes
 * @param {(sandbox: Sandbox) => string} [linkOf]
 */
export function sandboxTable(sandboxes, linkOf = linkToSandbox) {
  const manyClusters = sandboxes.some((sandbox) => sandbox.cluster !== sandboxes[0].cluster);
  // The API orders by a sandbox's own name, which is not the one shown for a claim's.
  const sorted = [...sandboxes].sort((a, b) => compare(a.workspace, b.workspace) || compare(shownName(a), shownName(b)));
  return h("table", { class: "sandboxes" },
    h("thead", {}, h("tr", {}, ["Name", "Workspace", "State", "Age", "Reason"].map((title) => h("th", { scope: "col" }, title)))),
    h("tbody", {}, sorted.map((sandbox) => {
      const reason = reasonOf(sandbox);
      return h("tr", {},
        h("td", {}, h("a", { href: linkOf(sandbox) }, shownName(sandbox))),
        h("td", {}, dotted(sandbox.workspace, manyClusters && sandbox.cluster)),
        h("td", {}, badge(sandbox)),
        h("td", { class: "muted" }, between(ageStart(sandbox), gatewayNow())),
        h("td", { class: "muted", title: reason }, reason),
      );
    })),
  );
}

/** @param {Sandbox} sandbox */
function reasonOf(sandbox) {
  const { blockers: [worst] = [], pods = [] } = sandbox;
  const restarts = pods.reduce((sum, { restarts = 0, deleted }) => sum + (deleted ? 0 : restarts), 0);
  const why = ending(sandbox) || (worst && blocks(worst)
    ? explain(worst, sandbox)
    : dotted(sandbox.detail ?? activity(sandbox), worst && `Note: ${worst.message ?? worst.explanation}`));
  return dotted(sandbox.stale && "Stale", sandbox.never_ready && "Never ready", interruptionSummary(sandbox), restartCount(restarts), why);
}

/**
 * What became of a deleted sandbox. Its last blocker would speak of the present: "It keeps trying."
 * @param {Sandbox} sandbox
 */
function ending(sandbox) {
  const { phase, detail, created_at, ready_at } = sandbox;
  return phase === "PHASE_DELETED" && dotted(ready_at && wasReady(sandbox) && `Became ready in ${between(created_at, ready_at)}`, detail);
}

/**
 * @param {Blocker} blocker
 * @param {Sandbox} sandbox
 */
function explain(blocker, sandbox) {
  const place = placeInLine(blocker);
  return place ? dotted(blockerTitle(blocker, sandbox), place) : blocker.explanation ?? blocker.message;
}
