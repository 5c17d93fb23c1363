// What this browser remembers. Several studies can share a host, so names carry the experiment's path.

const PREFIX = `racefit ${new URL(".", import.meta.url).pathname} `;

export const recall = (name) => JSON.parse(localStorage.getItem(PREFIX + name));
export const remember = (name, value) => localStorage.setItem(PREFIX + name, JSON.stringify(value));
export const forget = (name) => localStorage.removeItem(PREFIX + name);

export function namesStarting(start) {
  return Object.keys(localStorage)
    .filter((name) => name.startsWith(PREFIX + start))
    .map((name) => name.slice(PREFIX.length));
}

/** Call `handle` when another tab changes `name`. */
export function onChange(name, handle) {
  addEventListener("storage", (event) => event.key === PREFIX + name && handle());
}
