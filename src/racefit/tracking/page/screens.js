// Everything that is said to the participant between trials.

import { Display, displaySize } from "./display.js";
import { drawPaths } from "./motion.js";
import { choose, element, heading, paragraph, show, styled, untilSpace } from "./page.js";
import { seeded } from "./random.js";

const CAPTION_HEIGHT = 36;
const EXAMPLE_SEED = 5;

const cap = (key) => element("kbd", {}, key.label);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function askHand(study, id) {
  const text = [
    heading(study.title),
    study.welcome && styled("text", study.welcome),
    paragraph("You need a computer with a keyboard, and a quiet place. Which hand do you write with?"),
  ];
  const aside = styled(
    "aside",
    `Your ID is ${id}. If you began in another browser, go back to that one, or ask the researcher for a link to ` +
      "carry on here. Otherwise you will start from the beginning.",
  );
  const hand = choose("welcome", text, { left: "Left", right: "Right" });
  document.querySelector("main").append(aside);
  return hand;
}

export function welcomeBack(record, offerOther) {
  const text = `Participant ${record.participant} has done ${record.done} of ${record.plan.length} trials.`;
  const choices = { resume: "Carry on", ...(offerOther && { other: "That is not me" }) };
  return choose("resume", [heading("Welcome back"), paragraph(text)], choices);
}

function examples(procedure, ...pictures) {
  const paths = drawPaths(seeded(EXAMPLE_SEED), procedure);
  const figure = ({ caption, frame = 0, marked = 0, signal = false, probe = false }) => {
    const display = new Display(procedure);
    const at = Math.round(frame * (paths[0].length - 1));
    display.drawDots(paths, at, marked);
    display.drawFrame(signal);
    display.drawProbe(probe && paths[0][at]);
    return element("figure", {}, display.svg, element("figcaption", {}, caption));
  };
  return element("div", { className: "figures" }, ...pictures.map(figure));
}

export async function instruct(procedure, keys) {
  const { design, detection } = procedure;
  if (detection.enabled) {
    await untilSpace(
      "instructions",
      heading("Watch for the frame"),
      paragraph("You will see moving dots. Every few seconds, a frame appears around them."),
      examples(procedure, { caption: "No frame: wait" }, { caption: "Frame: press", signal: true }),
      paragraph("Whenever you see the frame, press ", cap(keys.detect), " as fast as you can."),
    );
  }
  await untilSpace(
    "instructions",
    heading("Follow the targets"),
    paragraph(
      "At first, some dots may have another colour. These are the targets. Keep following them after all the dots " +
        "turn the same colour.",
    ),
    examples(
      procedure,
      { caption: "1. Note the targets", marked: 2 },
      { caption: "2. Follow them", frame: 0.5 },
      { caption: "3. Was it a target?", frame: 1, probe: true },
    ),
    paragraph(
      `When the dots stop, you are asked about ${counted(design.probes, "highlighted dot")}, one at a time. Press `,
      cap(keys.target),
      " if it was a target and ",
      cap(keys.nontarget),
      " if it was not. Be fast and accurate.",
    ),
  );
}

/** The screen before a block, or before the rest of one. It doubles as the break. */
export function introduceBlock({ plan, procedure }, index, keys) {
  const { block, load } = plan[index];
  const isBreak = index > 0 && plan[index - 1].block !== block;
  const trials = plan.slice(index).filter((trial) => trial.block === block).length;
  const targets = load ? `with ${counted(load, "target")} to follow` : "with no targets, so no dot is ever a target";
  return untilSpace(
    "block",
    heading(block ? `Block ${block} of ${plan.at(-1).block}` : "Practice"),
    element("progress", { max: plan.length, value: index, ariaLabel: "Trials done" }),
    isBreak && paragraph("Take a break for as long as you like."),
    paragraph(`Next: ${counted(trials, "trial")} ${targets}.`),
    paragraph("Rest your fingers on your keys:"),
    paragraph(cap(keys.target), " target"),
    paragraph(cap(keys.nontarget), " not a target"),
    procedure.detection.enabled && paragraph(cap(keys.detect), " I see the frame"),
  );
}

export async function untilWindowFits(procedure) {
  const size = displaySize(procedure);
  while (innerWidth < size || innerHeight < size + CAPTION_HEIGHT) {
    await untilSpace("small-window", heading("This window is too small"), paragraph("Please make it larger first."));
  }
}

export function giveFeedback({ decisions }, load) {
  const correct = decisions.filter(({ dot, response }) => dot < load === (response === "target")).length;
  return untilSpace("feedback", heading(`${correct} of ${decisions.length} correct`));
}

export function showSaving() {
  const text = "Please keep this page open. If this takes long, check your internet connection: we will keep trying.";
  show("saving", heading("Saving your answers…"), paragraph(text));
}

/** The last screen. It resolves only if `offerNext`, when the next person takes the computer. */
export function complete({ participant, completion }, offerNext) {
  const text = [
    heading("Thank you"),
    paragraph(`All answers of participant ${participant} are saved. Your completion code is`),
    styled("code", completion.code),
    completion.url && paragraph(element("a", { href: completion.url }, "Return to the study's site")),
  ];
  return choose("complete", text, offerNext ? { next: "Clear for the next participant" } : {});
}
