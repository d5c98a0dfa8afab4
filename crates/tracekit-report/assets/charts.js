// The charts other than the timelines. Each returns the nodes of its section.

function overTimeChart({ start_ns, span_ns, mean, greatest }) {
  const [height, top] = [120, 8];
  const parts = [
    ["#9ccbea", "Computing", (bin) => mean[bin]],
    ["#e8c547", "Lost while another thread computes", (bin) => greatest[bin] - mean[bin]],
    ["#d55e00", "Lost on every thread", (bin) => 1 - greatest[bin]],
  ];
  const canvas = element("canvas");
  keepDrawn(canvas, top + height + AXIS_HEIGHT, (pen, canvasWidth) => {
    const width = canvasWidth - GUTTER;
    const x = (bin) => GUTTER + Math.round((bin * width) / mean.length);
    mean.forEach((_, bin) => {
      let y = top + height;
      for (const [colour, , share] of parts) {
        y -= share(bin) * height;
        box(pen, colour, x(bin), y, x(bin + 1) - x(bin), share(bin) * height);
      }
    });
    for (const level of [0, 25, 50, 75, 100]) {
      const y = top + height * (1 - level / 100);
      label(pen, `${level}%`, GUTTER - 6, y, "right");
      box(pen, "#ffffff70", GUTTER, y, width, 1);
    }
    drawTimeAxis(pen, start_ns, start_ns + span_ns, GUTTER, width, top + height);
  });
  const binTime = span_ns / mean.length;
  addTooltip(canvas, (x) => {
    const bin = Math.floor(((x - GUTTER) / (canvas.clientWidth - GUTTER)) * mean.length);
    if (!(bin in mean)) return null;
    const balance = greatest[bin] > 0 ? percent(mean[bin], greatest[bin]) : "does not apply";
    return `${duration(binTime)} from ${instant(start_ns + bin * binTime, binTime)}\nParallel efficiency ${percent(mean[bin])}
      Load balance ${balance}\nCommunication efficiency ${percent(greatest[bin])}`;
  });
  const explanation = `The share of each ${duration(binTime)} in which the average thread computes, and its gap to the
    busiest thread of that window: imbalance or serialisation. The rest is transfer, start-up or other overhead.`;
  return [element("ul", "legend", ...legendItems(parts)), canvas, note(explanation)];
}

// Viridis, from its light end.
const HEAT = ["#fde725", "#5ec962", "#21918c", "#3b528b", "#440154"];

function heat(fraction) {
  const at = fraction * (HEAT.length - 1);
  const low = Math.min(Math.floor(at), HEAT.length - 2);
  const [from, to] = [HEAT[low], HEAT[low + 1]].map(channels);
  return `rgb(${from.map((value, channel) => value + (to[channel] - value) * (at - low))})`;
}

const groupName = ({ first, last }) => (first === last ? `rank ${first}` : `ranks ${first}–${last}`);

function matrixChart(cells, groups) {
  const [side, left, top] = [330, 58, 34];
  const pitch = side / groups.length;
  const choice = element("select", "", element("option", "", "bytes"), element("option", "", "messages"));
  const canvas = element("canvas");
  const redraw = keepDrawn(canvas, top + side + 2, (pen) => {
    const [column, format] = choice.value === "bytes" ? [3, bytes] : [2, (n) => counted(Math.round(n), "message")];
    const greatest = cells.reduce((most, cell) => Math.max(most, cell[column]), 1);
    const edge = (index) => Math.round(index * pitch);
    box(pen, "#eef1f4", left, top, side, side);
    for (const cell of cells) {
      const [y, x] = cell;
      const gap = pitch >= 10 ? 1 : 0;
      const [width, height] = [x, y].map((index) => edge(index + 1) - edge(index) - gap);
      box(pen, heat(cell[column] / greatest), left + edge(x), top + edge(y), width, height);
    }
    for (const index of labelled(groups.length, pitch, 8 + 8 * String(groups.at(-1).first).length)) {
      label(pen, groups[index].first, left + (index + 0.5) * pitch, top - 8, "center");
      label(pen, groups[index].first, left - 5, top + (index + 0.5) * pitch, "right");
    }
    label(pen, "Receiving rank", left + side / 2, 8, "center");
    for (let y = 0; y < side; y++) box(pen, heat(1 - y / side), left + side + 16, top + y, 12, 1.5);
    for (const share of [0, 0.5, 1]) {
      label(pen, format(share * greatest), left + side + 33, top + 5 + (1 - share) * (side - 10), "left");
    }
    pen.rotate(-Math.PI / 2);
    label(pen, "Sending rank", -top - side / 2, 8, "center");
  });
  canvas.style.minWidth = `${left + side + 140}px`;
  choice.onchange = redraw;
  addTooltip(canvas, (x, y) => {
    const [sender, receiver] = [y - top, x - left].map((offset) => Math.floor(offset / pitch));
    const cell = cells.find((cell) => cell[0] === sender && cell[1] === receiver);
    return cell && `${groupName(groups[sender])} to ${groupName(groups[receiver])}\n${counted(cell[2], "message")}, ${bytes(cell[3])}`;
  });
  return { choice, canvas };
}

function ranksChart(groups) {
  const [half, left, top] = [160, 58, 8];
  const series = [["#d55e00", "Others wait for this rank", "caused_ns", -1], ["#0072b2", "This rank waits", "waited_ns", 1]];
  const greatest = Math.max(1, ...groups.flatMap((group) => [group.caused_ns, group.waited_ns]));
  const canvas = element("canvas");
  const pitchIn = (width) => (width - left) / groups.length;
  keepDrawn(canvas, top + 2 * half + 38, (pen, width) => {
    const pitch = pitchIn(width);
    for (const share of [-1, -0.5, 0, 0.5, 1]) {
      const y = top + half * (1 + share);
      box(pen, share === 0 ? MUTED : "#eef1f4", left, y, width - left, 1);
      label(pen, duration(Math.abs(share) * greatest), left - 5, y, "right");
    }
    groups.forEach((group, index) => {
      for (const [colour, , field, direction] of series) {
        box(pen, colour, left + (index + 0.1) * pitch, top + half + 0.5, 0.8 * pitch, (direction * half * group[field]) / greatest);
      }
    });
    for (const index of labelled(groups.length, pitch, 8 + 8 * String(groups.at(-1).first).length)) {
      label(pen, groups[index].first, left + (index + 0.5) * pitch, top + 2 * half + 11, "center");
    }
    label(pen, "Rank", (left + width) / 2, top + 2 * half + 28, "center");
  });
  addTooltip(canvas, (x) => {
    const group = groups[Math.floor((x - left) / pitchIn(canvas.clientWidth))];
    return group && `${groupName(group)}\nWaited ${duration(group.waited_ns)}\nCaused ${duration(group.caused_ns)} of waiting
      On the critical path for ${duration(group.critical_path_ns)}`;
  });
  return [element("ul", "legend", ...legendItems(series)), canvas];
}
