const FRAME_GAP = 14;
const FRAME_WIDTH = 12;

export const displaySize = ({ dots }) => 2 * (dots.area_radius + FRAME_GAP + FRAME_WIDTH);

function shape(tag, attributes) {
  return update(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
}

function update(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
  return node;
}

const visible = (yes) => ({ visibility: yes ? "visible" : "hidden" });

/** The circular area, its dots, and the detection frame around it. */
export class Display {
  #colours;
  #dots;
  #frame;
  #probe;

  constructor(procedure) {
    const { dots, colours } = procedure;
    const size = displaySize(procedure);
    const side = size - FRAME_WIDTH;
    const r = dots.diameter / 2;
    this.#colours = colours;
    this.#dots = Array.from({ length: dots.count }, (_, dot) => shape("circle", { "data-dot": dot, r }));
    this.#probe = shape("circle", { class: "probe", r, fill: colours.probe, ...visible(false) });
    this.#frame = shape("rect", { class: "frame", x: -side / 2, y: -side / 2, width: side, height: side });
    update(this.#frame, { fill: "none", stroke: colours.frame, "stroke-width": FRAME_WIDTH, ...visible(false) });
    const area = shape("circle", { r: dots.area_radius, fill: "none", stroke: "#808080" });
    this.svg = shape("svg", { width: size, height: size, viewBox: `${-size / 2} ${-size / 2} ${size} ${size}` });
    this.svg.style.background = colours.background;
    // Targets have the lowest numbers and go on top, so that no other dot hides one while they are marked.
    this.svg.append(this.#frame, area, ...this.#dots.toReversed(), this.#probe);
  }

  /** Draw `frame` of `paths`, with the first `marked` dots in the targets' colour. */
  drawDots(paths, frame, marked) {
    this.#dots.forEach((circle, dot) => {
      const { x, y } = paths[dot][frame];
      update(circle, { cx: x, cy: y, fill: dot < marked ? this.#colours.target : this.#colours.dot });
    });
  }

  drawFrame(showing) {
    update(this.#frame, visible(showing));
  }

  /** Highlight the dot at `place`, or none. */
  drawProbe(place) {
    update(this.#probe, place ? { cx: place.x, cy: place.y, ...visible(true) } : visible(false));
  }
}
