// Draws one lane of a timeline. Time runs to the right, and in a queue offsets run upwards.

/** Each mark's glyph, the style sheet's name for its colour, and its label. */
const MARKS = {
  send_back: ["◆", "back", "send-back"], sweep: ["▲", "unsure", "sweep"], rebalance: ["●", "change", "rebalance"],
  fault: ["✖", "bad", "fault"], dead_letter: ["■", "back", "dead letter"], step: ["▮", "faint", "step"],
};
const GUTTER = 56;
const MARGIN = 16;
const TICKS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 216e5];
const DAY_MS = 864e5;

// Of things that fall on one pixel it draws the first only.
class Painter {
  low = 0;
  high = 1;
  /** @type {Set<string>} */
  taken = new Set();

  /**
   * @param {Timeline} timeline
   * @param {Strip} strip
   * @param {CanvasRenderingContext2D} pen
   */
  constructor(timeline, strip, pen) {
    this.timeline = timeline;
    this.strip = strip;
    this.pen = pen;
    this.width = strip.canvas.clientWidth;
    this.height = strip.canvas.clientHeight;
    this.proof = new Set(timeline.evidence.map((it) => it.event));
    this.style = getComputedStyle(document.documentElement);
    Object.assign(strip.canvas, { width: this.width * devicePixelRatio, height: this.height * devicePixelRatio });
    strip.targets = [];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
  }

  /** @param {string} name One of the style sheet's colours, which follow the light or dark theme. */
  colour(name, opacity = "") {
    return this.style.getPropertyValue(`--${name}`) + opacity;
  }

  /** @param {number} ms */
  x(ms) {
    const { from, to } = this.timeline;
    return GUTTER + ((ms - from) / (to - from)) * (this.width - GUTTER - MARGIN);
  }

  /** @param {number | null} offset */
  y(offset) {
    if (!this.strip.lane?.queue) return this.height / 2;
    if (offset === null) return 8;
    return this.height - 10 - ((offset - this.low) / (this.high - this.low)) * (this.height - 30);
  }

  /** @type {<Item extends {at: number, until?: number}>(items: Item[]) => Item[]} */
  inView = (items) => items.filter((it) => it.at <= this.timeline.to && (it.until ?? it.at) >= this.timeline.from);

  /** @param {Position[]} points Of a stepped line. Gives those that bear on the view. */
  steps(points) {
    const before = points.findLast((it) => it.at < this.timeline.from);
    return (before ? [before] : []).concat(this.inView(points));
  }

  /** @type {(text: string, x: number, y: number, colour: string, align?: CanvasTextAlign, font?: string) => void} */
  text = (text, x, y, colour, align = "center", font = "11px system-ui") =>
    Object.assign(this.pen, { fillStyle: this.colour(colour), textAlign: align, font }).fillText(text, x, y);

  /** @type {(fillStyle: string, x: number, y: number, width: number, height: number) => void} */
  box = (fillStyle, x, y, width, height) => Object.assign(this.pen, { fillStyle }).fillRect(x, y, width, height);

  /** @type {(x: number, y: number) => void} */
  ring = (x, y) => {
    Object.assign(this.pen, { strokeStyle: this.colour("bad"), lineWidth: 1.5 }).beginPath();
    this.pen.arc(x, y, 8, 0, 2 * Math.PI);
    this.pen.stroke();
  };

  /** @type {(kind: string, x: number, y: number, until?: number) => boolean} */
  isNew = (kind, x, y, until = x) => this.taken.size < this.taken.add(`${kind} ${x >> 1} ${y | 0} ${until >> 1}`).size;

  paint() {
    const { lane } = this.strip;
    if (this.width <= GUTTER + MARGIN || this.height === 0) return;
    this.grid();
    this.breach();
    if (!lane) return;
    const [calls, pulls, commits] = [this.inView(lane.calls), this.steps(lane.pulls), this.steps(lane.commits)];
    const lost = lane.records.filter((it) => it.at <= this.timeline.to && this.timeline.lossOf(lane, it.message));
    const [records, marks] = [this.inView(lane.records), this.inView(lane.marks)];
    if (lane.queue) this.offsets([calls, pulls, commits, records, marks, lost].flat());
    for (const record of records) this.record(record);
    this.line(pulls, "faint", [4, 3], `${lane.consumer} pulls from`);
    this.line(commits, "link", [], `${lane.consumer} commits`);
    for (const call of calls) this.call(call);
    marks.forEach((mark, index) => this.mark(mark, marks[index + 1]));
    this.losses(lane, lost);
  }

  grid() {
    const { from, to } = this.timeline;
    const tick = TICKS_MS.find((ms) => (to - from) / ms < this.width / 110) ?? DAY_MS;
    for (const ms of series(Math.ceil(from / tick) * tick, to, tick, this.width)) {
      this.box(this.colour("faint", "22"), this.x(ms), this.strip.lane ? 0 : 16, 1, this.height);
      const label = clock(ms, tick < 1000);
      this.pen.font = "11px system-ui";
      const rightmost = this.width - this.pen.measureText(label).width / 2 - 1;
      if (!this.strip.lane) this.text(label, Math.min(this.x(ms), rightmost), 9, "faint");
    }
  }

  breach() {
    const places = this.timeline.evidence.map((it) => this.x(it.at_ms));
    const [first, last] = [Math.min(...places), Math.max(...places)];
    if (places.length > 0) this.box(this.colour("bad", "14"), first, 0, last - first, this.height);
    let free = -Infinity;
    places.forEach((x, index) => {
      this.box(this.colour("bad", "66"), x, this.strip.lane ? 0 : 34, 1, this.height);
      free = Math.max(x, free + 12);
      if (!this.strip.lane) this.text(`${index + 1}`, free, 27, "bad", "center", "bold 13px system-ui");
    });
  }

  /** @param {{offset: number | null}[]} items */
  offsets(items) {
    [this.low, this.high] = [Infinity, -Infinity];
    for (const { offset } of items) {
      if (offset !== null) [this.low, this.high] = [Math.min(this.low, offset), Math.max(this.high, offset)];
    }
    if (this.low > this.high) this.low = 0;
    this.high = Math.max(this.high, this.low + 1);
    const every = Math.ceil(((this.high - this.low) * 16) / (this.height - 30));
    for (const offset of series(this.low, this.high, every, this.height)) this.text(`${offset}`, GUTTER - 14, this.y(offset), "faint", "right");
    this.pen.beginPath();
    this.pen.rect(GUTTER - 10, 0, this.width, this.height);
    this.pen.clip();
  }

  /** @param {Stored} record */
  record({ at, offset, message }) {
    const [x, y] = [this.x(at), this.y(offset)];
    if (!this.isNew("record", x, y)) return;
    this.box(this.colour("faint"), x - 1, y - 1, 2, 2);
    this.strip.targets.push({ x, y, text: () => `${clock(at)} message ${message} is stored at offset ${offset}` });
  }

  /**
   * @param {Position[]} points
   * @param {string} colour
   * @param {number[]} dashes
   * @param {string} action
   */
  line(points, colour, dashes, action) {
    Object.assign(this.pen, { strokeStyle: this.colour(colour), lineWidth: dashes.length > 0 ? 1 : 2 }).beginPath();
    this.pen.setLineDash(dashes);
    let level;
    for (const { at, offset } of points) {
      const [x, y] = [Math.max(this.x(at), 0), this.y(offset)];
      if (!this.isNew(action, x, y) && y === level) continue;
      this.pen.lineTo(x, level ?? y);
      this.pen.lineTo(x, y);
      level = y;
      this.strip.targets.push({ x, y, text: () => `${clock(at)} ${action} offset ${offset}` });
    }
    if (level !== undefined) this.pen.lineTo(this.x(this.timeline.to), level);
    this.pen.stroke();
    this.pen.setLineDash([]);
    for (const point of points) if (this.proof.has(point.event)) this.ring(this.x(point.at), this.y(point.offset));
  }

  /** @param {Bar} call */
  call({ at, until, offset, message, retries, succeeded, events }) {
    const [x, right, y] = [Math.max(this.x(at), 0), Math.min(this.x(until), this.width), this.y(offset)];
    const [colour, outcome] = succeeded === null ? ["unsure", "has no outcome"] : succeeded ? ["good", "succeeds"] : ["bad", "fails"];
    if (events.some((it) => this.proof.has(it))) this.ring(this.proof.has(events[0]) ? x : right, y);
    if (!this.isNew(outcome, x, y, right)) return;
    const thickness = Math.min(7, Math.max(1.5, Math.abs(this.y(offset + 1) - y) - 1));
    this.box(this.colour(colour), x - 3, y - thickness / 2, right - x + 6, thickness);
    const text = () => `${clock(at)} message ${message} (offset ${offset}, retry ${retries}) ${outcome} after ${(until - at) / 1000} s`;
    this.strip.targets.push({ x, until: right, y, text });
  }

  /**
   * @param {Mark} mark
   * @param {Mark | undefined} next
   */
  mark({ at, kind, offset, event, text }, next) {
    // A send-back stands beside its call, and a fault beside the send-back that it hit.
    const [x, y] = [this.x(at) + (offset === null ? 0 : kind === "fault" ? 32 : 16), this.y(offset)];
    if (this.proof.has(event)) this.ring(x, y);
    if (!this.isNew(kind, x, y)) return;
    this.text(MARKS[kind][0], x, y, MARKS[kind][1]);
    this.strip.targets.push({ x, y, text: () => `${clock(at)} ${text}` });
    const room = (next ? this.x(next.at) : this.width) - x - 20;
    const isCaptioned = !this.strip.lane?.queue || kind === "fault";
    if (isCaptioned && room > this.pen.measureText(text).width) this.text(text, x + 11, y - (offset === null ? 0 : 8), "faint", "left");
  }

  /**
   * @param {Lane} lane
   * @param {Stored[]} records
   */
  losses(lane, records) {
    /** @type {number[]} */
    const labelled = [];
    for (const { at, offset, message } of records) {
      const [x, y] = [Math.max(this.x(at), GUTTER), this.y(offset)];
      if (this.isNew("loss", 0, y)) this.box(this.colour("bad", "33"), x, y - 1, this.width, 2);
      if (labelled.some((other) => Math.abs(other - y) < 13)) continue;
      labelled.push(y);
      this.text(`message ${message}: ${this.timeline.lossOf(lane, message)}`, this.width - MARGIN, y - 8, "bad", "right", "bold 12px system-ui");
    }
  }
}
