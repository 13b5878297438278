// Signs in if need be, and shows the view that the URL asks for.
import { call } from "./api.js";
import { draw, h, notice, region } from "./dom.js";
import { poll, showNoConnection } from "./live.js";
import { followLinks, query } from "./route.js";
import { restoreScroll, trackScroll } from "./scroll.js";
import { showSignIn } from "./signin.js";
import { currentToken, followToken, signOut } from "./token.js";
import { viewLinks, viewOf } from "./views.js";

const root = region("view");
let view = new AbortController();
/** The key of the open view. */
let opened = "";
let admitted = false;

function closeView() {
  view.abort();
  view = new AbortController();
  root.replaceChildren();
  return view.signal;
}

function route() {
  if (!admitted) return;
  const { key, show } = viewOf(query());
  if (key !== opened) {
    if (opened) root.focus({ preventScroll: true });
    opened = key;
    show(root, closeView());
  }
  draw(region("views"), viewLinks(query()));
  restoreScroll();
}

/** @param {string} [refusal] Why the last token is no good. */
function enter(refusal) {
  admitted = false;
  opened = "";
  draw(region("account"));
  draw(region("views"));
  showNoConnection();
  // It ends by closing itself, so it repeats only after a failure.
  poll(closeView(), 0, async (signal) => {
    const methods = await call("AccessService/GetSignIn", {}, signal);
    if (methods.required && !currentToken()) {
      showNoConnection();
      showSignIn(root, methods, refusal, closeView());
    } else {
      if (methods.required) showAccount((await call("AccessService/GetCaller", {}, signal)).subject);
      admitted = true;
      route();
    }
    return {};
  }, (title, text) => draw(root, notice(title, text)));
}

/** @param {string} [subject] */
function showAccount(subject) {
  const button = h("button", { id: "sign-out" }, "Sign out");
  button.addEventListener("click", () => signOut());
  region("account").replaceChildren(h("span", { class: "muted", title: subject }, subject), button);
}

followLinks();
trackScroll();
addEventListener("popstate", route);
addEventListener("amended", () => (opened &&= viewOf(query()).key));
followToken(enter);
enter();
