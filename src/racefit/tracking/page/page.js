// What is on the page, and waiting for refreshes and keys. Text only ever goes in as text.

const halting = new AbortController();
/** Once this is aborted nothing more is shown, and no wait ends. */
const halted = halting.signal;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const heading = (text) => element("h1", {}, text);
export const paragraph = (...children) => element("p", {}, ...children);
export const styled = (className, ...children) => element("p", { className }, ...children);

export function setPhase(phase) {
  if (!halted.aborted && document.body.dataset.phase !== phase) document.body.dataset.phase = phase;
}

export function show(phase, ...children) {
  if (halted.aborted) return;
  document.querySelector("main").replaceChildren(...children.filter(Boolean));
  setPhase(phase);
}

export function halt(title, text) {
  show("halted", heading(title), paragraph(text));
  halting.abort();
}

/** Resolves just before the next refresh is painted, so that what is changed then appears in it. */
export function nextRefresh() {
  return new Promise((resolve) => requestAnimationFrame(() => halted.aborted || resolve()));
}

/** Call `handle` for each fresh press of one of the physical keys `codes`. Returns a function that stops this. */
export function onKeys(codes, handle) {
  const listener = (event) => {
    if (!codes.includes(event.code) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!event.repeat) handle(event);
  };
  addEventListener("keydown", listener, { signal: halted });
  return () => removeEventListener("keydown", listener);
}

/** The first press of one of `codes` made after the time `since`, however late the browser delivers earlier ones. */
export function nextKey(codes, since = performance.now()) {
  return new Promise((resolve) => {
    const stop = onKeys(codes, (event) => {
      if (event.timeStamp <= since) return;
      stop();
      resolve(event);
    });
  });
}

/** Show a screen with a button for each of `choices` ({value: label}), and resolve with the value chosen. */
export function choose(phase, children, choices) {
  return new Promise((resolve) => {
    const button = ([value, label]) => element("button", { onclick: () => resolve(value) }, label);
    show(phase, ...children, element("div", {}, ...Object.entries(choices).map(button)));
  });
}

export async function untilSpace(phase, ...children) {
  show(phase, ...children, styled("continue", "Press the space bar to go on."));
  await nextKey(["Space"]);
}
