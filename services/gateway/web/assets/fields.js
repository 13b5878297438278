// Fields that edit the URL's query as one types.
/** @import { Query } from "./route.js" */
import { h } from "./dom.js";
import { amend, query } from "./route.js";

const TYPING_MS = 250;
const MAX_LENGTH = 2_000;

/**
 * @param {string} name Its parameter in the query.
 * @param {string} label
 * @param {string} placeholder
 */
export const searchBox = (name, label, placeholder) =>
  h("input", { name, type: "search", maxlength: MAX_LENGTH, "aria-label": label, placeholder, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });

/**
 * Keeps some fields and the query the same.
 * @param {(HTMLInputElement | HTMLSelectElement)[]} fields
 * @param {(values: Query, edited: Element) => Query} changesOf Adds whatever else an edit changes.
 * @param {() => void} onChange Is called once the query has the new values.
 * @param {AbortSignal} signal
 */
export function bindToQuery(fields, changesOf, onChange, signal) {
  let typing = 0;
  function fill() {
    clearTimeout(typing);
    for (const field of fields) {
      const value = query()[field.name] ?? "";
      if (field.value.trim() !== value) field.value = value;
    }
  }
  /** @param {Element} edited */
  function apply(edited) {
    if (signal.aborted) return;
    amend(changesOf(Object.fromEntries(fields.map((field) => [field.name, field.value.trim()])), edited));
    onChange();
  }
  for (const field of fields) {
    field.addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(apply, field instanceof HTMLSelectElement ? 0 : TYPING_MS, field);
    });
  }
  addEventListener("popstate", fill, { signal });
  fill();
}
