// One sandbox, at the attempt and the moment that the URL asks for.
/** @import { Sandbox } from "../schema.gen.js" */
/** @import { Child } from "./dom.js" */
/** @import { Moment } from "./history.js" */
import { messageOf } from "./api.js";
import { attemptList, usedAgain } from "./attempts.js";
import { gatewayNow } from "./clock.js";
import { draw, h, loading, notice, panel } from "./dom.js";
import { downloadExport } from "./history.js";
import { poll } from "./live.js";
import { isMoment, momentAt } from "./moment.js";
import { nodePanels } from "./nodes.js";
import { cameFrom, linkToSandbox, linkWith, query } from "./route.js";
import { reveal } from "./scroll.js";
import { createSlider } from "./slider.js";
import { Subject } from "./subject.js";
import { sandboxTable } from "./table.js";
import { timeline } from "./timeline.js";
import { facts, verdict } from "./verdict.js";
import { waterfall } from "./waterfall.js";
import { badge, clock, day, sentence, shownName } from "./words.js";

const REFRESH_MS = 1_000;
const WITHHELD = "The export has no summaries of the nodes, which only operators may export. When it is replayed, a verdict on scheduling can differ from this page's, or be unknown.";

/** @type {import("./views.js").Show} */
export function showSandbox(root, closed) {
  const subject = new Subject(drawAll, closed);
  const heading = h("h1", {}, query().sandbox);
  const download = h("button", { id: "export", hidden: true }, "Download export");
  const exportNote = h("div", { id: "export-note", role: "alert" });
  const status = h("div", { id: "status", class: "stack" }, loading());
  const past = h("div", { id: "timeline", class: "stack" });
  const slider = createSlider(showMoment);
  const back = cameFrom()?.link ?? "./";
  root.append(
    h("a", { class: "back", href: back }, back.includes("view=") ? "← Back" : "← Fleet"),
    h("div", { class: "title" }, heading, download), exportNote, status, past, slider.element);

  /** @param {Child} instead */
  function drawNothing(instead) {
    const name = subject.status ? shownName(subject.status) : query().sandbox;
    document.title = `${name} · Sandwatch`;
    draw(heading, name);
    draw(status, instead);
    draw(past);
    download.hidden = slider.element.hidden = true;
  }

  function drawAll() {
    const shown = whatToShow(subject);
    if (shown instanceof Node) return drawNothing(shown);
    const { sandbox, moment } = shown;
    const { story, attempts } = subject;
    const now = moment ? Date.parse(moment.at) : gatewayNow();
    document.title = `${shownName(sandbox)} · Sandwatch`;
    download.hidden = false;
    draw(heading, h("span", {}, shownName(sandbox)), badge(sandbox));
    draw(status,
      facts(sandbox, now),
      story && usedAgain(attempts, story.attempt),
      h("div", { class: "stack outcome" },
        moment && h("p", { class: "banner accent" }, h("strong", {}, "Replay. "), `This is the status on ${day(now)} at ${clock(now)}.`),
        verdict(sandbox, now)),
      waterfall(sandbox, now), nodePanels(sandbox));
    draw(past, story && attemptList(attempts, story.attempt), timeline(story, subject, moment?.position));
    slider.update(story, moment);
  }

  function showMoment() {
    drawAll();
    const outcome = status.querySelector(".outcome");
    if (outcome) reveal(outcome);
  }

  download.addEventListener("click", async () => {
    draw(exportNote);
    try {
      const { withheld } = await downloadExport(subject.historyScope, subject.status ?? {}, closed);
      draw(exportNote, withheld && h("p", { class: "banner warn" }, WITHHELD));
    } catch (error) {
      draw(exportNote, h("p", { class: "banner bad" }, sentence(`there is no export: ${messageOf(error)}`)));
    }
  });
  addEventListener("popstate", () => {
    draw(exportNote);
    subject.refreshHistory();
    if (query().at) showMoment();
    else drawAll();
  }, { signal: closed });

  poll(closed, REFRESH_MS, (signal) => subject.refresh(signal), (title, text) => {
    subject.forget();
    drawNothing(notice(title, text));
  });
}

/**
 * It never puts the present in the place of a moment or an attempt that it does not have.
 * @param {Subject} subject
 * @returns {{ sandbox: Sandbox, moment?: Moment } | HTMLElement} A status, or what stands in its place.
 */
function whatToShow({ rivals, status, story, settled, nameExists, problem }) {
  const { sandbox: name, at } = query();
  const presentLink = h("a", { href: linkWith({ at: "", attempt: "" }) }, "See the sandbox as it is now");
  if (rivals) return panel("Several sandboxes have had this name", "Choose one", sandboxTable(rivals, (one) => linkToSandbox(one, at ? { at, attempt: "" } : {})));
  if (at && !isMoment(at)) return notice("That is not a moment", "The link's “at” must be a position in the log, such as 412, or a time, such as 2030-01-31T03:00:00Z. ", presentLink);
  if (status && !at) return { sandbox: status };
  if (story && at) {
    const moment = momentAt(story, at);
    return typeof moment === "string" ? notice("There is no status for that moment", `${moment} `, presentLink) : { sandbox: moment.sandbox, moment };
  }
  if (problem) return notice("The history cannot be read", `${problem} Trying again… `, nameExists && presentLink);
  if (!settled) return loading();
  if (nameExists) return notice("That attempt is not in the log", "Its history may have expired. ", presentLink);
  return notice("No such sandbox", `“${name}” does not exist, is in a workspace that you may not see, or was deleted too long ago. If it is created, it will appear here.`);
}
