// The gateway's API, in the Connect protocol's JSON: https://connectrpc.com/docs/protocol
/** @import { Methods } from "../schema.gen.js" */
import { setClockBy } from "./clock.js";
import { currentToken } from "./token.js";

// A stream that waits still sends a message every few seconds, so a longer silence is a dead connection.
const SILENCE_MS = 25_000;
// Each message of a stream follows one byte of flags and four of length.
const PREFIX_BYTES = 5;
const END_OF_STREAM = 0b10;
const MAX_RETRY_AFTER_MS = 60_000;

/** @type {Record<number, { code: string, message: string } | undefined>} What a proxy, or the gateway's HTTP server, means by a bare status. */
const HTTP_FAILURES = {
  429: { code: "resource_exhausted", message: "the gateway's address gets too many requests" },
  431: { code: "unavailable", message: "the token, or this site's cookies, are too long for the gateway's address" },
};

class ApiError extends Error {
  /**
   * @param {string} code A Connect code, such as "unauthenticated".
   * @param {string} [message]
   * @param {number} [retryAfterMs]
   */
  constructor(code, message, retryAfterMs = 0) {
    super(message || code);
    this.code = code;
    this.retryAfterMs = retryAfterMs;
  }
}

/** @param {unknown} error */
export const codeOf = (error) => (error instanceof ApiError ? error.code : "unavailable");

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof ApiError ? error.message : "the gateway does not answer");

/** @param {unknown} error */
export const retryAfterOf = (error) => (error instanceof ApiError ? error.retryAfterMs : 0);

/**
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {Methods[Method][0]} request
 * @param {AbortSignal} signal
 * @param {string} [token]
 * @returns {Promise<Methods[Method][1]>}
 */
export async function call(method, request, signal, token = currentToken()) {
  const patient = AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MS)]);
  return (await post(method, "application/json", JSON.stringify(request), patient, token)).json();
}

/**
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {Methods[Method][0]} request
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Methods[Method][1]>}
 */
async function* stream(method, request, signal) {
  const closer = new AbortController();
  const closeIfSilent = () => setTimeout(() => closer.abort(), SILENCE_MS);
  let timer = closeIfSilent();
  try {
    const response = await post(method, "application/connect+json", envelope(request), AbortSignal.any([signal, closer.signal]), currentToken());
    const reader = response.body?.getReader();
    let unread = new Uint8Array();
    for (let chunk; (chunk = (await reader?.read())?.value); ) {
      clearTimeout(timer);
      timer = closeIfSilent();
      unread = concat(unread, chunk);
      while (unread.length >= PREFIX_BYTES) {
        const end = PREFIX_BYTES + new DataView(unread.buffer, unread.byteOffset).getUint32(1);
        if (unread.length < end) break;
        const message = JSON.parse(new TextDecoder().decode(unread.subarray(PREFIX_BYTES, end)));
        if (unread[0] & END_OF_STREAM) {
          if (message.error) throw new ApiError(message.error.code, message.error.message);
          return;
        }
        unread = unread.subarray(end);
        yield message;
      }
    }
    throw new ApiError("unavailable", "the gateway's answer was cut short");
  } finally {
    clearTimeout(timer);
    closer.abort();
  }
}

/**
 * Returns all of a stream that ends.
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {Methods[Method][0]} request
 * @param {AbortSignal} signal
 * @returns {Promise<Methods[Method][1][]>}
 */
export async function collect(method, request, signal) {
  const messages = [];
  for await (const message of stream(method, request, signal)) messages.push(message);
  return messages;
}

/**
 * @param {string} method
 * @param {string} type
 * @param {BodyInit} body
 * @param {AbortSignal} signal
 * @param {string} token
 */
async function post(method, type, body, signal, token) {
  const headers = { "Content-Type": type, ...(token && { Authorization: `Bearer ${token}` }) };
  const sentAt = Date.now();
  // Relative, so that the page also works below a proxy's path.
  const response = await fetch(`./sandwatch.v1.${method}`, { method: "POST", headers, body, signal });
  if (response.ok) {
    setClockBy(response, sentAt);
    return response;
  }
  const failure = await response.json().catch(() => undefined);
  const { code = "unavailable", message = `the gateway's address answers with HTTP status ${response.status}` } = (typeof failure?.code === "string" ? failure : HTTP_FAILURES[response.status]) ?? {};
  throw new ApiError(code, message, Math.min(1000 * Number(response.headers.get("Retry-After")) || 0, MAX_RETRY_AFTER_MS));
}

/** @param {object} request */
function envelope(request) {
  const json = new TextEncoder().encode(JSON.stringify(request));
  const bytes = concat(new Uint8Array(PREFIX_BYTES), json);
  new DataView(bytes.buffer).setUint32(1, json.length);
  return bytes;
}

/**
 * @param {Uint8Array} first
 * @param {Uint8Array} second
 */
function concat(first, second) {
  const both = new Uint8Array(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}
