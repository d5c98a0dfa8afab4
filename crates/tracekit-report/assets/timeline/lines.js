// The lines over the measured timeline, as SVG paths. Their x runs from 0 to LINE_WIDTH, and their y counts rows.

const LINE_WIDTH = 1000;
/** For each of these many pixels, one arrow may be in view. More would hide the timeline. */
const PIXELS_PER_ARROW = 4;

const point = (x, row) => `${(LINE_WIDTH * x).toFixed(2)} ${(row + 0.5).toFixed(3)}`;
const svgPath = (className, parts) => shape("path", { class: className, d: parts.join("") });

function decodeArrows({ ends }) {
  const numbers = decodeNumbers(ends ?? "");
  return Array.from({ length: numbers.length / 4 }, (_, index) => {
    const [fromRow, from, toRow, to] = numbers.slice(4 * index, 4 * index + 4);
    return { fromRow, from, toRow, to };
  });
}

/** With skewed clocks an arrow can run backwards. */
const arrowsInView = (arrows, view) => arrows.filter(({ from, to }) => Math.max(from, to) >= view.from && Math.min(from, to) <= view.to);

function arrowPaths(className, arrows, view) {
  const lines = [];
  const arrivals = [];
  for (const { fromRow, from, toRow, to } of arrows) {
    // An end that is far out of view is moved to the edge, since SVG's numbers have little precision.
    const cut = (time, row) => {
      const inside = clamp(time, view.from, view.to);
      const movedRow = inside === time ? row : fromRow + ((inside - from) / (to - from)) * (toRow - fromRow);
      return point(view.placeOf(inside), movedRow);
    };
    lines.push(`M${cut(from, fromRow)}L${cut(to, toRow)}`);
    if (to >= view.from && to <= view.to) arrivals.push(`M${cut(to, toRow)}h0.01`);
  }
  return [svgPath(className, lines), svgPath("arrivals", arrivals)];
}

/** The path's track runs backwards from `end`, and its labels are rows counted from 1. */
function criticalPathPaths(track, end, view) {
  const { labels, starts } = track;
  const placeOf = (run) => clamp(view.placeOf(end - starts[run]), 0, 1);
  const stretches = [];
  const handovers = [];
  const first = track.runAt(end - view.to);
  for (let run = first; run < track.length && starts[run] < end - view.from; run++) {
    if (labels[run] === 0) continue;
    const right = point(placeOf(run), labels[run] - 1);
    stretches.push(`M${right}L${point(placeOf(run + 1), labels[run] - 1)}`);
    if (run > first && labels[run - 1] > 0) handovers.push(`M${right}L${point(placeOf(run), labels[run - 1] - 1)}`);
  }
  const areFew = handovers.length < LINE_WIDTH / PIXELS_PER_ARROW;
  return [svgPath("critical-path", stretches), svgPath("handovers", areFew ? handovers : [])];
}
