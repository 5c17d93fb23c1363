// Addresses are relative, so that the experiment works under any path of a proxy.

const TIMEOUT_MS = 20_000;
const LONGEST_WAIT_MS = 5000;

/** The server understood, and said no. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Ask until the experiment's own server answers. Every request is safe to repeat. */
export async function request(method, path, key, body) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  for (let wait = 250; ; wait = Math.min(2 * wait, LONGEST_WAIT_MS)) {
    let response, answer;
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MS);
      response = await fetch(`api/${path}`, { method, headers, signal, body: body && JSON.stringify(body) });
      answer = await response.json();
    } catch {
      // No connection, or a page from a proxy or a Wi-Fi login instead of our JSON.
    }
    if (answer && response.ok) return answer;
    if (answer && [403, 409, 422].includes(response.status)) throw new Refusal(response.status, answer.detail);
    await new Promise((resolve) => setTimeout(resolve, wait * (0.5 + Math.random())));
  }
}
