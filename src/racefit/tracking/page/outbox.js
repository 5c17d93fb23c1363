// A finished trial is written to this browser's storage first, and leaves it only when the server has it.

import { request } from "./api.js";
import { forget, namesStarting, recall, remember } from "./storage.js";

const OUT_OF_STEP = 409;

const unsent = () =>
  namesStarting("trial ")
    .map((name) => ({ name, ...recall(name) }))
    .sort((a, b) => a.number - b.number);

async function send({ name, key, number, result }) {
  try {
    await request("PUT", `trials/${number}`, key, result);
    forget(name);
  } catch (error) {
    // The server has this trial from another window. Other refusals may pass, as when it was given the wrong file.
    if (error.status === OUT_OF_STEP) forget(name);
    throw error;
  }
}

/** Send what earlier visits left behind, including those of the people who used this computer before. */
export async function sendLeftovers() {
  for (const trial of unsent()) await send(trial).catch(console.warn);
}

export class Outbox {
  #key;
  #onRefusal;
  #waiting = 0;
  /** Resolves when every trial added so far has been dealt with. */
  sent = Promise.resolve();

  constructor(key, onRefusal) {
    this.#key = key;
    this.#onRefusal = onRefusal;
    addEventListener("beforeunload", (event) => this.#waiting && event.preventDefault());
  }

  add(number, result) {
    const name = `trial ${number} ${result.seed}`;
    const trial = { key: this.#key, number, result };
    remember(name, trial);
    this.#waiting++;
    this.sent = this.sent
      .then(() => send({ name, ...trial }))
      .catch(this.#onRefusal)
      .finally(() => this.#waiting--);
  }
}
