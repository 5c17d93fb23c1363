// Stored seeds stand for these trajectories. Any change to the draws or their order would break old data's replay.

/** Every dot's centre on every frame, as paths[dot][frame] = {x, y}, from the middle of the area. */
export function drawPaths(uniform, { dots, timing }) {
  const limit = dots.area_radius - dots.diameter / 2;
  const frames = Math.ceil((timing.encoding + timing.tracking) * dots.frame_rate);
  const maxTurn = (dots.max_turn * Math.PI) / 180;
  return Array.from({ length: dots.count }, () => {
    const radius = limit * Math.sqrt(uniform());
    const angle = 2 * Math.PI * uniform();
    let dot = { x: radius * Math.cos(angle), y: radius * Math.sin(angle), heading: 2 * Math.PI * uniform() };
    const path = [dot];
    while (path.length < frames) {
      dot = travel({ ...dot, heading: dot.heading + maxTurn * (2 * uniform() - 1) }, dots.step, limit);
      path.push(dot);
    }
    return path;
  });
}

/** Go `distance` in a straight line, reflecting off the circle of radius `limit` like light off a mirror. */
export function travel({ x, y, heading }, distance, limit) {
  for (;;) {
    const [dx, dy] = [Math.cos(heading), Math.sin(heading)];
    const along = x * dx + y * dy;
    const toEdge = Math.sqrt(Math.max(0, along ** 2 + limit ** 2 - x ** 2 - y ** 2)) - along;
    if (distance <= toEdge) return { x: x + distance * dx, y: y + distance * dy, heading };
    x += toEdge * dx;
    y += toEdge * dy;
    distance -= toEdge;
    heading = 2 * Math.atan2(y, x) + Math.PI - heading;
  }
}
