// Keys are physical places, named in the settings by their QWERTY letters, so fingers lie alike on every layout.

import { element, heading, nextKey, paragraph, show, styled } from "./page.js";

const ROWS = ["QWERTYUIOP", "ASDFGHJKL", "ZXCVBNM"];
const USES = { nontarget: "“not a target”", target: "“target”", detect: "“I see the frame”" };

/** Have each key pressed once, which also tells us what this keyboard calls it. */
export async function learnKeys(procedure, hand) {
  const letters = procedure.keys[hand];
  const layout = await navigator.keyboard?.getLayoutMap().catch(() => null);
  const labelOf = (letter) => (layout?.get(`Key${letter}`) ?? letter).toUpperCase();
  const keys = {};
  for (const [use, meaning] of Object.entries(USES)) {
    if (use === "detect" && !procedure.detection.enabled) continue;
    const letter = letters[use];
    const cap = (other) => element("kbd", { className: other === letter ? "wanted" : "" }, labelOf(other));
    const side = use === "detect" ? { left: "right", right: "left" }[hand] : hand;
    show(
      "keys",
      heading("Find your keys"),
      paragraph(`With your ${side} hand, press the key marked below. It will mean ${meaning}.`),
      element("div", { className: "keyboard" }, ...ROWS.map((row) => element("div", {}, ...[...row].map(cap)))),
      styled("aside", "If your keyboard has other letters, press the key that is in the marked place."),
    );
    const { code, key } = await nextKey([`Key${letter}`]);
    keys[use] = { code, label: key.length === 1 ? key.toUpperCase() : labelOf(letter) };
  }
  // The reminder names the two answers in the order in which their keys lie.
  const column = (use) => Math.max(...ROWS.map((row) => row.indexOf(letters[use])));
  const answers = ["nontarget", "target"].sort((a, b) => column(a) - column(b));
  const remind = (use) => `${keys[use].label}: ${use === "target" ? "target" : "not a target"}`;
  return { ...keys, reminder: answers.map(remind).join("      ") };
}
