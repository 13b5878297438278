// The gateway's time. The API's times are compared with it, since the browser's own clock can be minutes off.

/** A Date header has whole seconds, so a smaller difference shows nothing. */
const TOLERANCE_MS = 2_000;

let offset = 0;

export const gatewayNow = () => Date.now() + offset;

/**
 * Corrects the clock if an answer was not made between its request and now.
 * @param {Response} response
 * @param {number} sentAt By the browser's clock.
 */
export function setClockBy(response, sentAt) {
  const answeredAt = Date.parse(response.headers.get("Date") ?? "");
  if (answeredAt < sentAt + offset - TOLERANCE_MS || answeredAt > gatewayNow() + TOLERANCE_MS) offset = answeredAt + 1000 - Date.now();
}
