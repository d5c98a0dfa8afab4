// The plots' colours, which work on a light and on a dark page. Most are from the colour-blind-safe palettes of Okabe
// and Ito, and of Paul Tol.

/** By the name of an activity, or of a part of one. Legends follow this order. */
const MARKS = {
  computing: { colour: "#8fc1e3", name: "Computing" },
  kernel: { colour: "#1474b8", name: "Kernel on the GPU" },
  "point-to-point": { colour: "#d55e00", name: "MPI point-to-point" },
  collective: { colour: "#6a45b8", name: "Collective" },
  mpi: { colour: "#e8c547", name: "Other MPI" },
  "thread-synchronisation": { colour: "#b0284f", name: "Waiting for a thread or lock" },
  "thread-management": { colour: "#f5ab85", name: "Managing threads or tasks" },
  "device-wait": { colour: "#d98cb8", name: "Waiting for the GPU" },
  offloading: { colour: "#009e73", name: "Launching or copying" },
  io: { colour: "#8c6524", name: "File I/O" },
  flushing: { colour: "#62666b", name: "The tracer's own work" },
  untraced: { colour: "#a8a878", name: "Tracing is off" },
  idle: { colour: "#8c98a840", name: "Idle" },
  absent: { colour: "#00000000", name: "Not recorded" },
};

const isUseful = (mark) => mark === "computing" || mark === "kernel";

/** Regions that do useful work get cool colours, and the others warm ones. */
const USEFUL_REGION_COLOURS = ["#1474b8", "#009e73", "#6a45b8", "#7fd6c2", "#b9a6ee", "#a3c644"];
const LOST_REGION_COLOURS = ["#d55e00", "#e8c547", "#b0284f", "#f5ab85"];
const OTHER_USEFUL = { colour: "#55808f", name: "Other useful regions" };
const OTHER_LOST = { colour: "#8c6524", name: "Other calls and overhead" };

const SERIES_COLOURS = ["#1474b8", "#d55e00", "#009e73", "#8a66d6", "#d98cb8"];

/** Viridis, from its light end. */
const HEAT = ["#fde725", "#5ec962", "#21918c", "#3b528b", "#5b1a75"];

/** Red, green, blue and alpha, each up to 255. */
const channels = (colour) => [1, 3, 5, 7].map((at) => parseInt(colour.slice(at, at + 2) || "ff", 16));

function heat(fraction) {
  const at = fraction * (HEAT.length - 1);
  const low = Math.min(Math.floor(at), HEAT.length - 2);
  const from = channels(HEAT[low]);
  const to = channels(HEAT[low + 1]);
  return `rgb(${[0, 1, 2].map((channel) => Math.round(from[channel] + (to[channel] - from[channel]) * (at - low)))})`;
}

/** Whole activities, where MPI is not split. */
const ACTIVITIES = { ...MARKS, mpi: { colour: MARKS["point-to-point"].colour, name: "Communicating" } };
