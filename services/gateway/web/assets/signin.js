/** @import { GetSignInResponse } from "../schema.gen.js" */
import { call, messageOf } from "./api.js";
import { draw, h } from "./dom.js";
import { MAX_TOKEN_LENGTH, signIn } from "./token.js";
import { sentence } from "./words.js";

/**
 * @param {HTMLElement} root
 * @param {GetSignInResponse} methods
 * @param {string | undefined} refusal
 * @param {AbortSignal} closed
 */
export function showSignIn(root, methods, refusal, closed) {
  document.title = "Sign in · Sandwatch";
  const token = h("input", { id: "token", type: "password", required: true, autocomplete: "off", spellcheck: "false" });
  const lasting = h("input", { type: "checkbox" });
  const problem = h("div", { role: "alert" });
  /** @param {string} [text] */
  const complain = (text) => draw(problem, text && h("p", { class: "banner bad" }, sentence(text)));
  const form = h("form", { class: "panel sign-in" },
    h("h1", {}, "Sign in"),
    h("p", { class: "muted" }, "This gateway shows each person the sandboxes of their own workspaces."),
    problem,
    h("label", { class: "field" }, "Token", token),
    h("label", {}, lasting, " Stay signed in on this browser"),
    h("button", { class: "primary" }, "Sign in"),
    methods.static_tokens && h("p", { class: "muted" }, "Whoever runs Sandwatch can give you a token."),
    methods.oidc && h("p", { class: "muted" }, "With single sign-on, paste what this prints:",
      h("code", { class: "message" }, `sandwatch login ${new URL(".", location.href)}\nsandwatch whoami --print-token`)),
  );
  form.addEventListener("input", () => complain());
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    // Whatever is pasted next replaces it.
    token.select();
    const pasted = token.value.trim().replace(/^Bearer +/i, "");
    if (pasted.length > MAX_TOKEN_LENGTH) return complain(`that is too long to be a token, which has at most ${MAX_TOKEN_LENGTH >> 10} KiB; paste only the token`);
    if (!/^[!-~]+$/.test(pasted)) return complain("that has a space, or another character that no token has; paste only the token");
    try {
      // A token is kept only once it has worked.
      await call("AccessService/GetCaller", {}, closed, pasted);
      signIn(pasted, lasting.checked);
    } catch (error) {
      complain(messageOf(error));
    }
  });
  complain(refusal);
  root.replaceChildren(form);
  token.focus();
}
