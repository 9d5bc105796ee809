// The timeline's viewport: which times and rows are in sight, and their picture.
import { el, fill } from "./dom.js";
import { count, duration, moment } from "./format.js";
import { prepare, readPalette, redrawOnChange, write } from "./paint.js";
import { formatReading, GROUP_HEIGHT, hasSlices, holds, LANE, PADDING, shownLanes, USUAL_LANES } from "./rows.js";

export const RULER = 26;
const LABELS = 190;
const SETTLE_MS = 350;
const SHORTEST_NS = 20;

export class Stage {
  /**
   * @param {import("./rows.js").Rows} rows
   * @param {Span} whole
   * @param {AbortSignal} signal
   * @param {(error?: Error) => void} settled Called when the view has come to rest, or has failed.
   */
  constructor(rows, whole, signal, settled) {
    this.rows = rows;
    this.whole = whole;
    this.signal = signal;
    this.settled = settled;
    this.view = { ...whole };
    this.find = "";
    /** @type {Selected | null} */
    this.selected = null;
    this.palette = readPalette();
    this.width = this.height = this.frame = this.timer = 0;
    this.asked = this.labelled = "";
    this.isAsking = false;
    this.canvas = el("canvas", { tabindex: 0, role: "application", "aria-label": "Timeline. Press ? for its keys." });
    this.labels = el("div", { class: "labels" });
    this.spacer = el("div");
    this.element = el("div", { class: "stage", scroll: () => this.update() }, el("div", { class: "sheet" }, this.labels, this.canvas), this.spacer);
    redrawOnChange(this.element, signal, () => {
      this.palette = readPalette();
      this.update();
    });
  }

  /** @param {number} time */
  x(time) {
    return ((time - this.view.start) / (this.view.end - this.view.start)) * this.width;
  }

  /** @param {number} x */
  time(x) {
    return this.view.start + (x / this.width) * (this.view.end - this.view.start);
  }

  /** @param {{ top: number }} row */
  y({ top }) {
    return RULER + top - this.element.scrollTop;
  }

  visible() {
    return this.rows.between(this.element.scrollTop, this.element.scrollTop + this.height - RULER);
  }

  /** @param {Span} wanted It is kept within the trace. */
  show({ start, end }) {
    const margin = (this.whole.end - this.whole.start) / 100;
    const [first, last] = [this.whole.start - margin, this.whole.end + margin];
    const length = Math.max(Math.min(end - start, last - first), SHORTEST_NS);
    const from = Math.max(Math.min((start + end - length) / 2, last - length), first);
    this.view = { start: from, end: from + length };
    this.update();
  }

  showAll() {
    const { start, end } = this.whole;
    this.show({ start: 2 * start - end, end: 2 * end - start });
  }

  /**
   * @param {number} scale
   * @param {number} x What stays in place.
   */
  zoom(scale, x) {
    const { start, end } = this.view;
    const fixed = this.time(x);
    const allowed = Math.max(scale, SHORTEST_NS / (end - start));
    this.show({ start: fixed - (fixed - start) * allowed, end: fixed + (end - fixed) * allowed });
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show({ start: this.time(pixels), end: this.time(this.width + pixels) });
  }

  /**
   * Scrolls to a row.
   * @param {TrackRow} row
   */
  reveal(row, lane = 0) {
    row.group.isOpen = true;
    row.showsAll = row.showsAll || lane >= USUAL_LANES;
    this.rows.place();
    this.measure();
    const y = this.y(row) + lane * LANE;
    if (y < RULER || y + LANE > this.height) this.element.scrollTop += y - this.height / 2;
    this.update();
  }

  /**
   * The row, and in it the slice or the reading, at a point of the canvas.
   * @param {number} x
   * @param {number} y
   */
  locate(x, y) {
    const row = y < RULER ? undefined : this.visible().find((each) => y >= this.y(each) && y < this.y(each) + each.height);
    const lane = row ? Math.floor((y - this.y(row) - PADDING) / LANE) : 0;
    /** @param {Span} span */
    const distance = ({ start, end }) => Math.max(this.x(start) - x, x - this.x(end), 0);
    const near = row?.slices.filter((slice) => lane >= slice.lane && lane < slice.lane + slice.height && distance(slice) < 2);
    const reading = row?.readings.filter(({ start }) => this.x(start) <= x).pop();
    return {
      row,
      slice: near?.sort((a, b) => distance(a) - distance(b))[0],
      reading: row && reading && (holds(row) || distance(reading) < 2) ? reading : undefined,
    };
  }

  measure() {
    this.width = Math.max(this.element.clientWidth - LABELS, 1);
    this.height = this.element.clientHeight;
    this.spacer.style.height = `${this.rows.height + RULER}px`;
  }

  /** Draws with what is known, and asks for what is not. */
  update() {
    this.element.setAttribute("aria-busy", "true");
    clearTimeout(this.timer);
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      if (this.signal.aborted) return;
      this.draw();
      this.request().catch((error) => this.signal.aborted || this.settled(error));
    });
  }

  // One question at a time, so that a quick hand skips views and does not queue them.
  async request() {
    const rows = this.visible();
    const wanted = { start: Math.floor(this.view.start), end: Math.ceil(this.view.end), pixels: Math.min(Math.ceil(this.width), 4096), find: this.find };
    const key = JSON.stringify([wanted, rows.map(({ track }) => track.id)]);
    if (this.isAsking) return;
    if (key === this.asked) {
      this.timer = setTimeout(() => this.settle(), SETTLE_MS);
      return;
    }
    this.asked = key;
    this.isAsking = true;
    try {
      await this.rows.fill(rows, wanted, this.signal);
    } finally {
      this.isAsking = false;
    }
    this.update();
  }

  settle() {
    if (this.signal.aborted) return;
    const before = this.rows.height;
    this.rows.shrink(this.visible().filter((row) => this.y(row) >= RULER));
    if (this.rows.height !== before) {
      this.update();
      return;
    }
    this.element.removeAttribute("aria-busy");
    this.settled();
  }

  drawLabels() {
    const rows = this.visible();
    const groups = this.rows.groups.filter((group) => this.y(group) > 0 && this.y(group) < this.height);
    const key = JSON.stringify([groups.map((group) => [this.y(group), group.isOpen]), rows.map((row) => [row.track.id, this.y(row), row.lanes, row.showsAll, row.hidden])]);
    if (key === this.labelled) return;
    this.labelled = key;
    /** @param {() => void} change */
    const toggle = (change) => () => {
      change();
      this.rows.place();
      this.update();
    };
    const focused = document.activeElement?.id;
    fill(
      this.labels,
      groups.map((group) =>
        el(
          "button",
          { id: `group-${this.rows.groups.indexOf(group)}`, class: "group", "aria-expanded": `${group.isOpen}`, style: { top: `${this.y(group)}px` }, click: toggle(() => (group.isOpen = !group.isOpen)) },
          group.title,
        ),
      ),
      rows.map((row) =>
        el(
          "div",
          { class: "label", title: `${row.title}: ${count(row.track.events)} events`, style: { top: `${this.y(row)}px`, height: `${row.height}px` } },
          el("span", {}, row.title),
          row.showsAll && row.hidden > 0 && el("span", { class: "dim" }, `${count(row.hidden)} are too deep to draw`),
          row.lanes > USUAL_LANES &&
            el("button", { id: `row-${row.track.id}`, click: toggle(() => (row.showsAll = !row.showsAll)) }, row.showsAll ? "Fewer levels" : `${row.lanes - USUAL_LANES} more levels`),
        ),
      ),
    );
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  draw() {
    this.measure();
    this.drawLabels();
    const pen = prepare(this.canvas, this.width, this.height);
    const ticks = this.ticks();
    pen.fillStyle = this.palette.band;
    for (const time of ticks.times) pen.fillRect(Math.round(this.x(time)), 0, 1, this.height);
    for (const row of this.visible()) {
      if (hasSlices(row)) this.drawSlices(pen, row);
      else this.drawReadings(pen, row);
      pen.fillStyle = this.palette.line;
      pen.fillRect(0, this.y(row) + row.height - 1, this.width, 1);
    }
    pen.fillStyle = this.palette.band;
    for (const group of this.rows.groups) pen.fillRect(0, this.y(group), this.width, GROUP_HEIGHT);
    if (this.selected?.kind === "event") this.drawEvent(pen, this.selected);
    pen.fillStyle = this.palette.ground;
    pen.fillRect(0, 0, this.width, RULER);
    pen.fillStyle = this.palette.dim;
    for (const time of ticks.times) {
      pen.fillRect(Math.round(this.x(time)), RULER - 18, 1, 18);
      pen.fillText(moment(time, ticks.step), this.x(time) + 5, RULER / 2);
    }
    if (this.selected && this.selected.kind !== "event") this.drawStretch(pen, this.selected);
  }

  ticks() {
    const least = Math.max(((this.view.end - this.view.start) / this.width) * 125, 1);
    const unit = 10 ** Math.floor(Math.log10(least));
    const step = unit * ([1, 2, 5].find((factor) => factor * unit >= least) ?? 10);
    const first = Math.ceil(this.view.start / step);
    return { step, times: Array.from({ length: Math.floor(this.view.end / step) - first + 1 }, (_, i) => (first + i) * step) };
  }

  /**
   * Where a span is, cut to the canvas and at least a pixel wide.
   * @param {Span} span
   */
  extent({ start, end }) {
    const left = Math.max(this.x(start), -2);
    return { left, width: Math.max(Math.min(this.x(end), this.width + 2) - left, 1) };
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {TrackRow} row
   */
  drawSlices(pen, row) {
    const top = this.y(row) + PADDING;
    const lanes = shownLanes(row);
    for (const slice of row.slices) {
      if (slice.lane >= lanes || slice.end < this.view.start || slice.start > this.view.end) continue;
      const { left, width } = this.extent(slice);
      const y = top + slice.lane * LANE;
      const isFaint = this.find && !slice.matches;
      pen.globalAlpha = isFaint ? 0.25 : 0.55 + (0.45 * slice.busy) / 100;
      pen.fillStyle = this.palette.of(slice.label, slice.sort);
      if (slice.start === slice.end && slice.sort === "region") pen.fill(new Path2D(`M${left} ${y}l5 ${LANE - 1}h-10z`));
      for (let lane = 0; lane < Math.min(slice.height, lanes - slice.lane); lane++) {
        pen.fillRect(left, y + lane * LANE, width > 4 ? width - 0.7 : width, LANE - 1);
      }
      pen.globalAlpha = isFaint ? 0.5 : 1;
      pen.fillStyle = this.palette.text;
      if (slice.count === 1) write(pen, slice.label, Math.max(left, 0) + 4, y + LANE / 2, width - 8);
    }
    pen.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {TrackRow} row
   */
  drawReadings(pen, row) {
    if (!row.readings.length) return;
    const high = row.readings.reduce((most, reading) => Math.max(most, reading.high), 0);
    const low = row.readings.reduce((least, reading) => Math.min(least, reading.low), 0);
    const bottom = this.y(row) + row.height - 2;
    /** @param {number} value */
    const y = (value) => bottom - ((value - low) / (high - low || 1)) * (row.height - 7);
    const [area, edge] = [new Path2D(), new Path2D()];
    row.readings.forEach((reading, i) => {
      const { left, width } = this.extent({ start: reading.start, end: holds(row) ? row.readings[i + 1]?.start ?? this.whole.end : reading.end });
      area.rect(left, Math.min(y(0), y(reading.last)), width, Math.abs(y(0) - y(reading.last)));
      edge.rect(left, y(reading.last) - 0.6, width, 1.2);
      if (reading.high > reading.low) edge.rect(left, y(reading.high), 1, y(reading.low) - y(reading.high));
    });
    pen.fillStyle = this.palette.accent;
    pen.globalAlpha = 0.2;
    pen.fill(area);
    pen.globalAlpha = 1;
    pen.fill(edge);
    this.drawBadge(pen, `up to ${formatReading(row, high)}`, 0, this.y(row) + 1, this.palette.ground, this.palette.dim);
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {string} text
   * @param {number} middle
   * @param {number} y
   * @param {string} ground
   * @param {string} ink
   */
  drawBadge(pen, text, middle, y, ground, ink) {
    const width = pen.measureText(text).width + 10;
    const x = Math.max(Math.min(middle - width / 2, this.width - width), 0);
    pen.fillStyle = ground;
    pen.fillRect(x, y, width, 16);
    pen.fillStyle = ink;
    pen.fillText(text, x + 5, y + 8.5);
  }

  /**
   * The middle of an event's lane. One that is too short to be drawn is put where its run is.
   * @param {Link} event
   */
  laneOf({ track, id, start, end }) {
    const row = this.rows.all[track];
    if (!row.group.isOpen) return this.y(row.group) + GROUP_HEIGHT / 2;
    const around = row.slices.filter((slice) => slice.start <= start && slice.end >= end);
    const slice = around.find((each) => each.id === id) ?? around.sort((a, b) => b.lane - a.lane)[0];
    return this.y(row) + PADDING + (Math.min(slice?.lane ?? 0, shownLanes(row) - 1) + 0.5) * LANE;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Link & { links: Link[] }} event
   */
  drawEvent(pen, event) {
    const { left, width } = this.extent(event);
    pen.strokeStyle = pen.fillStyle = this.palette.text;
    pen.lineWidth = 2;
    if (event.end >= this.view.start) pen.strokeRect(left, this.laneOf(event) - LANE / 2, width, LANE - 1);
    pen.lineWidth = 1.3;
    for (const other of event.links) {
      const [call, op] = this.rows.all[event.track].track.kind === "queue" ? [other, event] : [event, other];
      const [from, to] = [call, op].map(({ start }) => Math.min(Math.max(this.x(start), -1e4), 1e4));
      const [up, down] = [this.laneOf(call), this.laneOf(op)];
      pen.stroke(new Path2D(`M${from} ${up}C${from + 30} ${up} ${to - 45} ${down} ${to - 6} ${down}`));
      pen.fill(new Path2D(`M${to} ${down}l-8 -4v8zM${from - 2.5} ${up}a2.5 2.5 0 1 0 0 -0.1`));
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Selected} stretch
   */
  drawStretch(pen, stretch) {
    if (stretch.end < this.view.start || stretch.start > this.view.end) return;
    const { left, width } = this.extent(stretch);
    const tracks = stretch.kind === "range" && stretch.tracks.length ? new Set(stretch.tracks) : null;
    pen.fillStyle = this.palette.accent;
    pen.globalAlpha = 0.14;
    for (const row of this.visible()) {
      if (!tracks || tracks.has(row.track.id)) pen.fillRect(left, this.y(row), width, row.height);
    }
    pen.globalAlpha = 1;
    for (const x of [left, left + width - 1]) pen.fillRect(x, RULER - 2, 1, this.height);
    pen.fillRect(left, RULER - 3, width, 2);
    this.drawBadge(pen, duration(stretch.end - stretch.start), left + width / 2, 5, this.palette.accent, this.palette.ground);
  }
}
