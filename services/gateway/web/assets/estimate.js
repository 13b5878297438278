// How much longer a sandbox usually takes, in the words that the CLI uses.
/** @import { Sandbox } from "../schema.gen.js" */
import { h } from "./dom.js";
import { duration } from "./words.js";

/**
 * Leaves out the digits that an estimate cannot know.
 * @param {number} [seconds]
 */
function roughly(seconds = 0) {
  const unit = seconds >= 7200 ? 3600 : seconds >= 120 ? 60 : seconds >= 60 ? 10 : 1;
  return duration(Math.round(seconds / unit) * unit * 1000);
}

/** @param {Sandbox} sandbox */
export function usualWait({ estimate, unusually_long, platform = "The platform" }) {
  if (!estimate) return unusually_long && h("p", { class: "estimate" }, h("strong", {}, "This is unusually long:"), " nearly all like it were quicker.");
  return h("p", { class: "estimate" },
    `Usually ${roughly(estimate.median_seconds)} more; 9 in 10 within ${roughly(estimate.p90_seconds)} (from ${estimate.samples} like it). `,
    estimate.likely_to_time_out && h("strong", {}, `${platform} will probably give up before it is ready.`));
}
