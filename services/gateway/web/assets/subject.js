// What the sandbox view knows of the sandbox in the URL: its present status, and its history, which comes later.
/** @import { Attempt, Sandbox, Scope } from "../schema.gen.js" */
/** @import { Found } from "./find.js" */
/** @import { Story, Timeline } from "./history.js" */
import { messageOf } from "./api.js";
import { chooseAttempt, goesBy, lastOfEachWorkspace } from "./attempts.js";
import { find, nameScope } from "./find.js";
import { readStory, readTimeline } from "./history.js";
import { amend, query } from "./route.js";
import { sentence } from "./words.js";

/** A sandbox that changes all the time has its history read at most this often. */
const HISTORY_REST_MS = 2_000;

/** @returns {Scope} */
function askedScope() {
  const { sandbox: name, workspace, cluster, namespace } = query();
  return { name, workspace, cluster, namespace };
}

export class Subject {
  /** @type {Found | undefined} */
  #found;
  /** @type {{ version: string, scope: Scope, timeline: Timeline, story?: Story, rivals?: Sandbox[] } | undefined} */
  #history;
  #reading = false;
  #restUntil = 0;
  /** Why the history could not be read just now. */
  problem = "";

  /**
   * @param {() => void} onChange
   * @param {AbortSignal} closed
   */
  constructor(onChange, closed) {
    this.onChange = onChange;
    this.closed = closed;
  }

  /** The sandboxes among which the reader has to choose, if there are several. */
  get rivals() {
    const matches = this.#found?.matches ?? [];
    return matches.length > 1 ? matches : this.#history?.rivals;
  }

  get #present() {
    return this.#found?.matches.length === 1 ? this.#found.matches[0] : undefined;
  }

  /** @returns {Attempt | undefined} */
  get #attempt() {
    return this.#history && chooseAttempt(this.#history.timeline, this.#present, query());
  }

  get attempts() {
    return this.#history?.timeline.attempts ?? [];
  }

  get historyScope() {
    return this.#history?.scope ?? askedScope();
  }

  /** The story of the attempt that the URL means, once it has been read. */
  get story() {
    const story = this.#history?.story;
    return story?.attempt === this.#attempt ? story : undefined;
  }

  /** The last status of the attempt that the URL means. Only the history has an earlier attempt's. */
  get status() {
    const [present, attempt, id] = [this.#present, this.#attempt, query().attempt];
    if (attempt) return present && goesBy(attempt, present.attempt) ? present : attempt.sandbox;
    return !id || id === present?.attempt ? present : undefined;
  }

  /** All has been read, so what is missing does not exist. */
  get settled() {
    return Boolean(this.#history) && this.#history?.version === this.#found?.version && this.#history?.story?.attempt === this.#attempt;
  }

  get nameExists() {
    return Boolean(this.#present) || this.attempts.length > 0;
  }

  forget() {
    this.#found = this.#history = undefined;
  }

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    const found = await find(askedScope(), signal);
    this.#found = found;
    this.onChange();
    if (Date.now() > this.#restUntil) this.refreshHistory();
    return found.freshness;
  }

  async refreshHistory() {
    const found = this.#found;
    if (!found || found.matches.length > 1 || this.settled || this.#reading || document.hidden) return;
    // A read can wait long for its turn, and a hidden tab must not keep a connection.
    const hidden = new AbortController();
    const signal = AbortSignal.any([this.closed, hidden.signal]);
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal });
    this.#reading = true;
    try {
      const history = { version: found.version, ...(await this.#read(signal)) };
      if (this.#found) [this.#history, this.problem] = [history, ""];
    } catch (error) {
      if (!signal.aborted) this.problem = sentence(messageOf(error));
    }
    hidden.abort();
    [this.#reading, this.#restUntil] = [false, Date.now() + HISTORY_REST_MS];
    if (!this.closed.aborted) this.onChange();
  }

  /** @param {AbortSignal} signal */
  async #read(signal) {
    const present = this.#present;
    if (!query().workspace) {
      // An id can change hands, and only its history shows that.
      const scope = present ? { name: present.id, cluster: present.cluster, namespace: present.namespace } : askedScope();
      const timeline = await readTimeline(scope, signal);
      const rivals = lastOfEachWorkspace(timeline);
      const { workspace } = present ?? rivals.at(0) ?? {};
      if (rivals.length > 1) return { scope, timeline: { ...timeline, attempts: [] }, rivals };
      if (!workspace) return { scope, timeline };
      // From now on the link keeps its meaning, whoever takes the name.
      amend({ workspace });
    }
    const scope = present ? nameScope(present) : askedScope();
    const timeline = await readTimeline(scope, signal);
    const attempt = chooseAttempt(timeline, present, query());
    return { scope, timeline, story: attempt && (await readStory(scope, timeline, attempt, signal)) };
  }
}
