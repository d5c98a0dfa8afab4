// What a track's labels mean, and the two ways to colour them.

class Labels {
  /** Each label that the `tracks` use, with its `mark`, its `name` if it has one, and its `time`. */
  #used = new Map();

  constructor({ marks, names }, tracks) {
    for (const { labels, starts } of tracks) {
      labels.forEach((label, run) => {
        if (!this.#used.has(label)) {
          this.#used.set(label, { mark: marks[label % marks.length], name: names[Math.floor(label / marks.length)], time: 0 });
        }
        this.#used.get(label).time += starts[run + 1] - starts[run];
      });
    }
  }

  get(label) {
    return this.#used.get(label);
  }

  /** Whether colouring by activity would show more than work and idleness. */
  showLosses() {
    return [...this.#used.values()].some(({ mark }) => !isUseful(mark) && !["idle", "absent", "flushing"].includes(mark));
  }

  byActivity() {
    return this.#colouring(({ mark }) => MARKS[mark], Object.values(MARKS));
  }

  byRegion() {
    const useful = this.#longest(isUseful, USEFUL_REGION_COLOURS);
    const lost = this.#longest((mark) => !isUseful(mark) && mark !== "idle", LOST_REGION_COLOURS);
    const entryOf = ({ mark, name }) => {
      if (mark === "idle" || mark === "absent" || (mark === "computing" && !name)) return MARKS[mark];
      return isUseful(mark) ? (useful.get(name) ?? OTHER_USEFUL) : (lost.get(name) ?? OTHER_LOST);
    };
    const order = [...useful.values(), MARKS.computing, OTHER_USEFUL, ...lost.values(), OTHER_LOST, MARKS.idle, MARKS.absent];
    // A region can hold both work and something else, such as scheduling.
    for (const [name, entry] of lost) {
      if (useful.has(name)) entry.name = `${name} (not computing)`;
    }
    return this.#colouring(entryOf, order);
  }

  /** A legend entry for each of the names with the most time under the wanted marks. */
  #longest(isWanted, colours) {
    const times = new Map();
    for (const { mark, name, time } of this.#used.values()) {
      if (name && isWanted(mark)) times.set(name, (times.get(name) ?? 0) + time);
    }
    const longest = [...times].sort((a, b) => b[1] - a[1]).slice(0, colours.length);
    return new Map(longest.map(([name], index) => [name, { name, colour: colours[index] }]));
  }

  /** The colours by label, and the legend of those in use. Whatever no row covers is not recorded. */
  #colouring(entryOf, order) {
    const palette = [];
    const shown = new Set([MARKS.absent]);
    for (const [label, meaning] of this.#used) {
      const entry = entryOf(meaning);
      palette[label] = channels(entry.colour);
      shown.add(entry);
    }
    return { palette, entries: order.filter((entry) => shown.has(entry)) };
  }
}
