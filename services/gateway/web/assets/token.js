// Keeps the bearer token. All of a browser's tabs share one sign-in, which lasts while any is open, or longer if its user asks.

/** As in `sandwatch login`. A gateway refuses headers of twice that before it reads them. */
export const MAX_TOKEN_LENGTH = 32 << 10;

/** Gateways below different paths of one site share the browser's storage and channels, so each name has the path. */
const PATH = new URL(".", location.href).pathname;
const SIGN_IN_KEY = `sandwatch.sign-in ${PATH}`;
/** The root keeps the key under which earlier releases stored its token. */
const TOKEN_KEY = PATH === "/" ? "sandwatch.token" : `sandwatch.token ${PATH}`;

/**
 * Each sign-in and sign-out has a new id, which local storage keeps. A tab that was closed or asleep then knows that its own is over.
 * @typedef {{ token: string, id: string | null, refusal?: string }} SignIn
 * @typedef {{ kind: "ask" } | { kind: "answer" | "change", signIn: SignIn }} Message
 */

const channel = new BroadcastChannel(SIGN_IN_KEY);
/** @param {Message} message */
const tellOtherTabs = (message) => channel.postMessage(message);

/**
 * A browser may refuse storage. A sign-in then lasts until its last tab is reloaded.
 * @template T
 * @param {() => T} use
 */
function withStorage(use) {
  try {
    return use();
  } catch {
    return undefined;
  }
}

const latestID = () => withStorage(() => localStorage.getItem(SIGN_IN_KEY));

function storedToken() {
  const token = (sessionStorage.getItem(SIGN_IN_KEY) === latestID() && sessionStorage.getItem(TOKEN_KEY)) || localStorage.getItem(TOKEN_KEY);
  return token && token.length <= MAX_TOKEN_LENGTH ? token : "";
}

/** @type {SignIn} Storage is read only once, so that no call is made as another user than the one shown. */
let current = { token: withStorage(storedToken) ?? "", id: latestID() ?? null };
/** @type {(refusal?: string) => void} */
let onChange = () => {};

export const currentToken = () => current.token;

/** @param {SignIn} signIn */
function adopt(signIn) {
  current = signIn;
  withStorage(() => {
    sessionStorage.setItem(TOKEN_KEY, signIn.token);
    if (signIn.id) sessionStorage.setItem(SIGN_IN_KEY, signIn.id);
  });
  onChange(signIn.refusal);
}

/**
 * @param {string} token
 * @param {boolean} lasting
 * @param {string} [refusal]
 */
function change(token, lasting, refusal) {
  const signIn = { token, id: `${Date.now()} ${Math.random()}`, refusal };
  withStorage(() => {
    localStorage.setItem(SIGN_IN_KEY, signIn.id);
    if (lasting) localStorage.setItem(TOKEN_KEY, token);
    else localStorage.removeItem(TOKEN_KEY);
  });
  tellOtherTabs({ kind: "change", signIn });
  adopt(signIn);
}

/**
 * @param {string} token
 * @param {boolean} lasting It outlives the browser's tabs.
 */
export const signIn = (token, lasting) => change(token, lasting);

/** @param {string} [refusal] Why the token is no good, if that is the reason. */
export const signOut = (refusal) => change("", false, refusal);

/** @param {(refusal?: string) => void} listener Is called when any tab signs in or out. */
export function followToken(listener) {
  onChange = listener;
  channel.addEventListener("message", (/** @type {MessageEvent<Message>} */ { data: message }) => {
    if (message.kind === "ask") return current.token && tellOtherTabs({ kind: "answer", signIn: current });
    const latest = latestID();
    if (message.kind === "change" || (!current.token && (latest === undefined || latest === message.signIn.id))) adopt(message.signIn);
  });
  if (!current.token) tellOtherTabs({ kind: "ask" });
}
