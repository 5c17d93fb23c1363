// An onlooker that shares no code with the page: it notes what is drawn, and when.
window.seen = { probes: [], frames: [], marked: new Set(), phases: {} };

new MutationObserver((changes) => {
  const time = performance.now();
  const phase = document.body?.dataset.phase;
  for (const { target, attributeName, oldValue } of changes) {
    if (attributeName === "data-phase") {
      if (phase === "encoding") window.seen = { probes: [], frames: [], marked: new Set(), phases: {} };
      seen.phases[phase] = time;
    }
    if (attributeName !== "visibility" || oldValue !== "hidden" || !target.closest(".stage")) continue;
    if (target.matches(".frame")) seen.frames.push({ time, phase });
    else seen.probes.push({ time, x: target.cx.baseVal.value, y: target.cy.baseVal.value });
  }
  for (const dot of document.querySelectorAll(".stage [data-dot][fill='#1450e6']")) {
    seen.marked.add(`${phase} ${dot.dataset.dot}`);
  }
}).observe(document, { subtree: true, attributes: true, attributeOldValue: true });
