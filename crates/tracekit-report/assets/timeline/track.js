// A row's runs, and their pixels. `src/track.rs` describes the encoding.

function decodeNumbers(base64) {
  const numbers = [];
  let value = 0;
  let scale = 1;
  for (const character of atob(base64)) {
    const byte = character.charCodeAt(0);
    value += (byte & 127) * scale;
    scale *= 128;
    if (byte < 128) {
      numbers.push(value);
      value = 0;
      scale = 1;
    }
  }
  return numbers;
}

/** Run `i` has `labels[i]` from `starts[i]` until `starts[i + 1]`, in ns from the start of the selection. */
class Track {
  constructor({ step_ns, runs }) {
    const numbers = decodeNumbers(runs);
    this.step = step_ns;
    this.length = numbers.length / 4;
    this.labels = new Uint16Array(this.length);
    this.depths = new Uint16Array(this.length);
    this.kept = new Uint16Array(this.length);
    this.starts = new Float64Array(this.length + 1);
    for (let run = 0; run < this.length; run++) {
      this.labels[run] = numbers[4 * run];
      this.depths[run] = numbers[4 * run + 1];
      this.kept[run] = numbers[4 * run + 2];
      this.starts[run + 1] = this.starts[run] + numbers[4 * run + 3] * step_ns;
    }
  }

  /** The last run that starts at or before `time`: `length` past the end. */
  runAt(time) {
    let low = 0;
    let high = this.starts.length;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (this.starts[middle] <= time) low = middle;
      else high = middle;
    }
    return low;
  }

  /** The innermost call of a run, with the part of it that is not in callees. Outside calls, the run itself. */
  callOf(run) {
    const depth = this.depths[run];
    let first = run;
    let last = run;
    while (depth > 0 && first > 0 && this.kept[first] >= depth) first--;
    while (depth > 0 && last + 1 < this.length && this.kept[last + 1] >= depth) last++;
    let exclusive = 0;
    for (let part = first; part <= last; part++) {
      if (this.depths[part] === depth) exclusive += this.starts[part + 1] - this.starts[part];
    }
    return { start: this.starts[first], end: this.starts[last + 1], exclusive };
  }

  /** Fills one line of `image`. A pixel mixes the colours of its runs by their share of its time. */
  paint(image, imageLine, palette, from, to) {
    const { starts, labels } = this;
    const pixelTime = (to - from) / image.width;
    let run = this.runAt(from);
    for (let x = 0; x < image.width; x++) {
      const begin = from + x * pixelTime;
      const end = begin + pixelTime;
      const mix = [0, 0, 0];
      let opacity = 0;
      for (; run < this.length; run++) {
        const colour = palette[labels[run]];
        const weight = ((Math.min(starts[run + 1], end) - Math.max(starts[run], begin)) / pixelTime) * colour[3];
        for (let channel = 0; channel < 3; channel++) mix[channel] += weight * colour[channel];
        opacity += weight;
        if (starts[run + 1] > end) break;
      }
      if (opacity > 0) image.data.set([mix[0] / opacity, mix[1] / opacity, mix[2] / opacity, opacity], 4 * (imageLine * image.width + x));
    }
  }
}
