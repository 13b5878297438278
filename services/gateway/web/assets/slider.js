// The replay slider. It stays at the window's foot, so it does not move under the pointer as the status above changes.
/** @import { Moment, Story } from "./history.js" */
import { draw, h } from "./dom.js";
import { amend } from "./route.js";
import { clock } from "./words.js";

/** @param {() => void} onMove Is called once the query has the new moment. */
export function createSlider(onMove) {
  /** @type {Story | undefined} */
  let story;

  const range = h("input", { id: "moment", type: "range", min: 0, step: 1 });
  const caption = h("span", { class: "caption" });
  const present = h("button", { id: "present" }, "Back to now");
  const element = h("div", { class: "replay", hidden: true }, h("div", { class: "column" }, h("label", { for: "moment" }, "Replay"), range, caption, present));

  /** @param {Moment} [moment] The present is the stop after the last moment. */
  function move(moment) {
    amend({ at: moment?.position.toString(), attempt: story?.attempt.sandbox?.attempt });
    onMove();
  }
  range.addEventListener("input", () => move(story?.moments.at(range.valueAsNumber)));
  present.addEventListener("click", () => {
    move();
    range.focus();
  });

  return {
    element,
    /**
     * @param {Story | undefined} open
     * @param {Moment | undefined} shown
     */
    update(open, shown) {
      story = open;
      const moments = open?.moments ?? [];
      element.hidden = moments.length === 0;
      range.max = String(moments.length);
      range.value = String(shown ? moments.indexOf(shown) : moments.length);
      range.ariaValueText = shown ? `${clock(shown.at)}, ${shown.what}` : "Now";
      present.disabled = !shown;
      draw(caption, h("strong", {}, shown ? clock(shown.at) : "Now"), " ", h("span", { class: "muted" }, shown?.what ?? "Drag to see an earlier status"));
    },
  };
}
