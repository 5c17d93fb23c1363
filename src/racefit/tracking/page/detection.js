/** The detection task of one trial. All times are in seconds from the start of tracking. */
export class DetectionTask {
  signals = [];
  falseAlarms = [];
  #settings;
  #length;
  #uniform;
  #wait;
  #showing = false;

  constructor({ detection, timing }, uniform) {
    this.#settings = detection;
    this.#length = timing.tracking;
    this.#uniform = uniform;
    this.#wait = this.#drawInterval();
  }

  /** Whether the frame belongs on the screen refresh being drawn at `time`. Its onset is that refresh's time. */
  showing(time) {
    const { enabled, deadline, interval_from } = this.#settings;
    const last = this.signals.at(-1);
    const since = !last ? 0 : interval_from === "onset" ? last.onset : this.#offset(last);
    if (this.#showing) {
      this.#showing = time < this.#offset(last);
    } else if (enabled && time >= since + this.#wait && time + deadline <= this.#length) {
      // Every frame gets its whole deadline within tracking, or the last would be missed more often than the others.
      this.signals.push({ onset: time, rt: null });
      this.#wait = this.#drawInterval();
      this.#showing = true;
    }
    return this.#showing;
  }

  /** A press at `time`, which may be reported late. */
  press(time) {
    if (time < 0 || time > this.#length) return;
    const signal = this.signals.findLast(({ onset }) => onset < time);
    if (signal?.rt === null && time - signal.onset <= this.#settings.deadline) signal.rt = time - signal.onset;
    else this.falseAlarms.push(time);
  }

  #offset({ onset, rt }) {
    return onset + Math.min(rt ?? Infinity, this.#settings.duration);
  }

  #drawInterval() {
    const [shortest, longest] = this.#settings.interval;
    return shortest + (longest - shortest) * this.#uniform();
  }
}
