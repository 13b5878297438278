// Finds the sandbox that a link means.
/** @import { Filter, Sandbox, SandboxKey, Scope } from "../schema.gen.js" */
import { call } from "./api.js";
import { shownName } from "./words.js";

/**
 * @typedef {object} Found
 * @property {Sandbox[]} matches One, unless the link means nothing or the reader has to choose.
 * @property {string} version Changes when the name's history has.
 * @property {import("./live.js").Freshness} freshness
 */

const PAGE_SIZE = 50;

/**
 * All the attempts under a sandbox's name, whichever ids they have.
 * @param {Sandbox} sandbox
 * @returns {Scope}
 */
export const nameScope = (sandbox) => ({ name: shownName(sandbox), workspace: sandbox.workspace, cluster: sandbox.cluster, namespace: sandbox.namespace });

/**
 * @param {Scope} scope
 * @param {AbortSignal} signal
 * @returns {Promise<Found>}
 */
export async function find(scope, signal) {
  /** @param {Filter} filter */
  const list = (filter) => call("SandboxService/ListSandboxes", { filter, page_size: PAGE_SIZE }, signal);
  /** @param {Scope} scope */
  const listLive = async (scope) => (await list(scope)).sandboxes ?? [];

  const page = await list({ ...scope, include_deleted: true });
  const all = new Map([...(page.sandboxes ?? []), ...(page.next_page_token ? await listLive(scope) : [])].map((sandbox) => [keyOf(sandbox), sandbox]));
  const matches = matchesOf([...all.values()], scope);
  const only = matches.length === 1 ? matches[0] : undefined;
  const successors = only?.ended_at && shownName(only) !== scope.name ? await listLive(nameScope(only)) : [];
  return { matches, version: [...all.values(), ...successors].map(({ revision }) => revision).join(), freshness: only ?? page };
}

/** @param {SandboxKey} key */
const keyOf = ({ cluster, namespace, id }) => JSON.stringify([cluster, namespace, id]);

/**
 * A whole key means one sandbox. In each workspace, a name means the live ones, or else the last.
 * A deleted one is not passed over for another workspace's, since the link may have been made for it.
 * @param {Sandbox[]} all
 * @param {Scope} scope
 */
function matchesOf(all, scope) {
  const exact = all.filter((sandbox) => keyOf(sandbox) === keyOf({ ...scope, id: scope.name }));
  return exact.length > 0 ? exact : all.filter((sandbox) => !all.some((other) => supersedes(other, sandbox)));
}

/** @param {Sandbox} sandbox */
const liveliness = ({ phase }) => (phase === "PHASE_DELETED" ? 0 : phase === "PHASE_DELETING" ? 1 : 2);

/**
 * @param {Sandbox} a
 * @param {Sandbox} b
 */
function supersedes(a, b) {
  // A namespace has one claim of a name at a time, so even a live sandbox gives way to the newest claim's.
  const sameClaim = Boolean(a.claim) && a.claim === b.claim && a.cluster === b.cluster && a.namespace === b.namespace;
  if (a.workspace !== b.workspace || (b.phase !== "PHASE_DELETED" && !sameClaim)) return false;
  const newer = Date.parse(a.created_at ?? "") - Date.parse(b.created_at ?? "");
  return (liveliness(a) - liveliness(b) || newer || Number(b.id === b.claim) - Number(a.id === a.claim) || keyOf(a).localeCompare(keyOf(b))) > 0;
}
