// What the sandboxes of one cause have in common, in the report and in the fleet's summary.
/** @import { CommonFactor } from "../schema.gen.js" */
import { h } from "./dom.js";

/**
 * @param {CommonFactor[] | undefined} factors
 * @param {(factor: CommonFactor) => string} linkOf
 */
export const inCommon = (factors, linkOf) => factors && h("div", { class: "stack factors" }, factors.map((factor) =>
  h("p", { class: "banner warn" }, h("strong", {}, "In common. "), `${factor.text}. `, h("a", { href: linkOf(factor) }, "See the sandboxes"))));
