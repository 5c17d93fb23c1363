// Who is here. An ID is only a label: a record is opened by a secret key, which this browser makes and keeps.

import { element, heading, paragraph, show, styled } from "./page.js";
import { secretHex } from "./random.js";
import { forget, onChange, recall, remember } from "./storage.js";

const KEY_BYTES = 32;
const link = new URL(location);

export const group = link.searchParams.get("group")?.trim() || null;
export const idWasTyped = () => history.state?.typed === true;

/** The ID from the link, or else from a form. It then goes into the address, so that a reload finds it. */
export async function participantId(study) {
  for (const name of ["participant", ...study.id_parameters]) {
    const id = link.searchParams.get(name)?.trim();
    if (id) return id;
  }
  const id = (await askForId(study)) || `p${secretHex(4)}`;
  link.searchParams.set("participant", id);
  history.replaceState({ typed: true }, "", link);
  return id;
}

function askForId(study) {
  const input = element("input", { id: "id", pattern: study.id_pattern, title: study.id_rule, autocomplete: "off" });
  const form = element("form", {}, input, element("button", {}, "Go on"));
  const label = element("label", { htmlFor: "id" }, "Enter your participant ID.");
  show("id", heading(study.title), paragraph(label), form, styled("aside", "If you have none, leave this empty."));
  input.focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve(input.value.trim());
    };
  });
}

/** This browser's key for `id`. One that the researcher sent, after the # of a link, takes its place. */
export function keyFor(id) {
  const sent = link.hash.match(`^#key=([0-9a-f]{${2 * KEY_BYTES}})$`)?.[1];
  if (!sent && link.hash.startsWith("#key")) throw new Error("The link is incomplete.");
  const key = sent ?? recall(`key ${id}`) ?? secretHex(KEY_BYTES);
  remember(`key ${id}`, key);
  link.hash = "";
  history.replaceState(history.state, "", link);
  addEventListener("hashchange", () => location.reload());
  return key;
}

/** Make this the one tab that runs `id`. `onLost` is called when another does the same. */
export function claimTab(id, onLost) {
  remember(`tab ${id}`, secretHex(8));
  onChange(`tab ${id}`, onLost);
}

export function backToIdForm() {
  link.searchParams.delete("participant");
  location.replace(link);
}

export function forgetPerson(id) {
  for (const kind of ["key", "tab", "begun"]) forget(`${kind} ${id}`);
}
