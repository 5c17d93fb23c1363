// One trial: encoding, tracking and probes. The browser's clock is in milliseconds, and results are in seconds.

import { DetectionTask } from "./detection.js";
import { Display } from "./display.js";
import { drawPaths } from "./motion.js";
import { element, nextKey, nextRefresh, onKeys, setPhase, show, styled } from "./page.js";
import { drawProbes, seeded } from "./random.js";

// At 60 Hz a motion frame falls due exactly on a refresh. Without some slack, jitter would put it on the next one.
const SLACK_SECONDS = 0.003;
const MOST_FALSE_ALARMS = 3000;

const rounded = (value, digits = 4) => Number(value.toFixed(digits));

export async function runTrial(procedure, keys, load, seed, restarts) {
  const { design, dots, colours } = procedure;
  const uniform = seeded(seed);
  const paths = drawPaths(uniform, procedure);
  const probes = drawProbes(uniform, dots.count, design.probes, design.repeat_probes);
  const detection = new DetectionTask(procedure, uniform);
  const display = new Display(procedure);
  const caption = styled("caption");
  const stage = element("div", { className: "stage" }, display.svg, caption);
  stage.style.background = colours.background;

  let focusLost = document.hasFocus() ? 0 : 1;
  const countBlur = () => focusLost++;
  addEventListener("blur", countBlur);

  await nextRefresh();
  const start = performance.now();
  show("encoding", stage);
  const trackingTime = (time) => (time - start) / 1000 - procedure.timing.encoding;
  const stopDetecting = onKeys(procedure.detection.enabled ? [keys.detect.code] : [], (event) =>
    detection.press(trackingTime(event.timeStamp)),
  );
  const smoothness = await animate(procedure, paths, start, (frame, now) => {
    const tracking = trackingTime(now) >= 0;
    setPhase(tracking ? "tracking" : "encoding");
    display.drawDots(paths, frame, tracking ? 0 : load);
    display.drawFrame(detection.showing(trackingTime(now)));
  });
  display.drawDots(paths, paths[0].length - 1, 0);
  display.drawFrame(false);
  setPhase("probe");

  const decisions = [];
  for (const dot of probes) {
    const place = paths[dot].at(-1);
    if (decisions.length) await pause(procedure.timing.probe_gap);
    caption.textContent = `${keys.reminder}      ${decisions.length + 1} of ${probes.length}`;
    display.drawProbe(place);
    const onset = performance.now();
    const event = await nextKey([keys.target.code, keys.nontarget.code], onset);
    display.drawProbe(null);
    const response = event.code === keys.target.code ? "target" : "nontarget";
    const rt = rounded((event.timeStamp - onset) / 1000);
    decisions.push({ dot, x: rounded(place.x, 2), y: rounded(place.y, 2), response, rt });
  }
  stopDetecting();
  removeEventListener("blur", countBlur);

  const detectionRt = (rt) => (rt === null ? null : Math.min(rounded(rt), procedure.detection.deadline));
  return {
    seed,
    decisions,
    signals: detection.signals.map(({ onset, rt }) => ({ onset: rounded(onset), rt: detectionRt(rt) })),
    false_alarms: detection.falseAlarms.slice(0, MOST_FALSE_ALARMS).map((time) => rounded(time)),
    quality: { restarts, ...smoothness, focus_lost: focusLost, pixel_ratio: rounded(devicePixelRatio) },
  };
}

/** Call `draw(frame, now)` on each refresh with the frame that the clock says is due, until the motion is over. */
export async function animate({ dots, timing }, paths, start, draw) {
  const frames = paths[0].length;
  const drawn = new Set([frames - 1]); // It stays on for the probes.
  const gaps = [];
  for (let now = start; (now - start) / 1000 < timing.encoding + timing.tracking; ) {
    const frame = Math.min(frames - 1, Math.floor(((now - start) / 1000 + SLACK_SECONDS) * dots.frame_rate));
    draw(frame, now);
    drawn.add(frame);
    await nextRefresh();
    const before = now;
    now = performance.now();
    gaps.push((now - before) / 1000);
  }
  gaps.sort((a, b) => a - b);
  return {
    dropped_frames: frames - drawn.size,
    longest_frame: rounded(gaps.at(-1)),
    // Browsers that coarsen their clock can report gaps of zero.
    refresh_rate: rounded(1 / Math.max(gaps[gaps.length >> 1], 0.001), 1),
  };
}

/** Resolves in the first refresh at least `seconds` from now. */
async function pause(seconds) {
  const end = performance.now() + 1000 * seconds;
  do await nextRefresh();
  while (performance.now() < end);
}
