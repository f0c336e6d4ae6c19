// One scenario's lanes on canvases. Time runs to the right, and in a queue offsets run upwards.

const COLOURS = {
  good: "#1f9254", bad: "#d9363e", running: "#c78100", pull: "#8a94a3", commit: "#2b74d9",
  faint: "#7a8594", grid: "#8a94a322", breach: "#d9363e14",
};
const MARKS = {
  send_back: ["◆", "#8e44ad", "send-back"], sweep: ["▲", "#e0700a", "sweep"],
  rebalance: ["●", "#13a3a3", "rebalance"], fault: ["✖", COLOURS.bad, "fault"],
  dead_letter: ["■", "#8e44ad", "dead letter"], step: ["▮", COLOURS.faint, "step"],
};
const GUTTER = 56;
const MARGIN = 16;
const SHORTEST_VIEW_MS = 20;
const TICKS_MS = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 216e5, 864e5];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return made;
}

function clock(ms, exact = true) {
  const pad = (number, width) => String(Math.floor(number)).padStart(width, "0");
  const seconds = `${Math.floor(ms / 36e5)}:${pad((ms / 6e4) % 60, 2)}:${pad((ms / 1e3) % 60, 2)}`;
  return exact ? `${seconds}.${pad(ms % 1e3, 3)}` : seconds;
}

// `first`, `first + step` and so on up to `last`, but at most `most` numbers whatever the step is.
function series(first, last, step, most) {
  const length = step > 0 ? Math.min(Math.floor((last - first) / step) + 1, most) : 0;
  return Array.from({ length }, (_, index) => first + index * step);
}

class Timeline {
  // `lossOf(lane, message)` names the fate of a message that was lost to the lane's consumer.
  constructor(data, lossOf) {
    Object.assign(this, { end: Math.max(data.end, SHORTEST_VIEW_MS), lossOf, evidence: [], visible: new Set() });
    [this.from, this.to] = [0, this.end];
    this.tip = element("div", { className: "tip", hidden: true });
    this.watcher = new IntersectionObserver((changes) => {
      for (const { target, isIntersecting } of changes) this.visible[isIntersecting ? "add" : "delete"](target);
      this.redraw();
    }, { rootMargin: "600px" });
    this.root = element("div", { id: "timeline" }, this.controls(), this.row(null), data.lanes.map((lane) => this.row(lane)), this.tip);
    this.resizer = new ResizeObserver(() => this.redraw());
    this.resizer.observe(this.root);
  }

  // Observers and a pending frame would outlive the page that showed the timeline.
  close() {
    this.watcher.disconnect();
    this.resizer.disconnect();
    this.visible.clear();
    cancelAnimationFrame(this.frame);
  }

  controls() {
    const key = (glyph, colour, label) => element("span", {}, element("span", { style: `color:${colour}` }, glyph), ` ${label}`);
    const button = (label, onclick) => element("button", { onclick }, label);
    return element("div", { className: "controls" },
      button("Zoom in", () => this.zoom(0.5)), button("Zoom out", () => this.zoom(2)), button("All", () => this.show(0, this.end)),
      key("▬", COLOURS.good, "succeeded"), key("▬", COLOURS.bad, "failed"), key("▬", COLOURS.running, "no outcome"),
      key("┅", COLOURS.pull, "pull position"), key("━", COLOURS.commit, "committed offset"),
      Object.values(MARKS).map((mark) => key(...mark)),
      element("span", { className: "faint" }, "Drag to move; Ctrl+wheel or double-click to zoom."));
  }

  // The row of a lane, or with none the row of the time axis.
  row(lane) {
    const queue = lane?.queue;
    const label = !lane ? "" : queue ? `${queue.topic}[${queue.id}] on ${queue.broker}` : lane.consumer ? `${lane.consumer} (group ${lane.group})` : "cluster";
    const height = queue ? Math.min(190, 64 + 16 * Math.max(lane.records.length, lane.calls.length)) : lane ? 26 : 40;
    const canvas = element("canvas", { lane, style: `height:${height}px`, targets: [] });
    const timeAt = (event) => this.from + ((event.offsetX - GUTTER) / (canvas.clientWidth - GUTTER - MARGIN)) * (this.to - this.from);
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.3 : 1 / 1.3, timeAt(event));
    };
    canvas.ondblclick = (event) => this.zoom(0.3, timeAt(event));
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointerleave = () => (this.tip.hidden = true);
    canvas.onpointermove = (event) => {
      if (!event.buttons) return this.hover(canvas, event);
      const shift = (-event.movementX / canvas.clientWidth) * (this.to - this.from);
      this.show(this.from + shift, this.to + shift);
    };
    this.watcher.observe(canvas);
    return element("div", { className: `lane ${!lane ? "axis" : queue ? "" : "head"}` }, element("div", {}, label), canvas);
  }

  hover(canvas, { offsetX, offsetY, clientX, clientY }) {
    const distance = ({ x, until = x, y }) => Math.hypot(Math.max(x - offsetX, offsetX - until, 0), y - offsetY);
    const near = canvas.targets.filter((target) => distance(target) < 7).sort((a, b) => distance(a) - distance(b));
    this.tip.hidden = near.length === 0;
    this.tip.replaceChildren(...near.slice(0, 4).map((target) => element("div", {}, target.text())));
    Object.assign(this.tip.style, { left: `${Math.min(clientX + 12, innerWidth - 420)}px`, top: `${clientY + 14}px` });
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW_MS), this.end);
    this.from = Math.min(Math.max(from, 0), this.end - length);
    this.to = this.from + length;
    this.redraw();
  }

  // Numbers the events that prove a finding, and brings them into view.
  highlight(evidence) {
    this.evidence = evidence;
    if (evidence.length === 0) return this.show(0, this.end);
    const times = evidence.map((it) => it.at_ms);
    const [first, last] = [Math.min(...times), Math.max(...times)];
    const margin = Math.max((last - first) * 0.3, 500);
    this.show(first - margin, last + margin);
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      for (const canvas of this.visible) new Painter(this, canvas).paint();
      this.root.dataset.drawn = this.visible.size;
    });
  }
}

// Draws one canvas once. Of things that fall on one pixel it draws the first only.
class Painter {
  constructor(timeline, canvas) {
    const [width, height] = [canvas.clientWidth, canvas.clientHeight];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio, targets: [] });
    Object.assign(this, { timeline, canvas, width, height, lane: canvas.lane, pen: canvas.getContext("2d"), taken: new Set() });
    this.proof = new Set(timeline.evidence.map((it) => it.event));
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.pen.textBaseline = "middle";
  }

  x(ms) {
    const { from, to } = this.timeline;
    return GUTTER + ((ms - from) / (to - from)) * (this.width - GUTTER - MARGIN);
  }

  y(offset) {
    if (!this.lane.queue) return this.height / 2;
    if (offset == null) return 8;
    return this.height - 10 - ((offset - this.low) / (this.high - this.low)) * (this.height - 30);
  }

  inView(items) {
    const { from, to } = this.timeline;
    return items.filter((it) => it.at <= to && (it.until ?? it.at) >= from);
  }

  // The points of a stepped line that bear on the view.
  steps(points) {
    const before = points.findLast((it) => it.at < this.timeline.from);
    return (before ? [before] : []).concat(this.inView(points));
  }

  text(text, x, y, colour, align = "center", font = "11px system-ui") {
    Object.assign(this.pen, { fillStyle: colour, textAlign: align, font }).fillText(text, x, y);
  }

  box(colour, x, y, width, height) {
    Object.assign(this.pen, { fillStyle: colour }).fillRect(x, y, width, height);
  }

  ring(x, y) {
    Object.assign(this.pen, { strokeStyle: COLOURS.bad, lineWidth: 1.5 }).beginPath();
    this.pen.arc(x, y, 8, 0, 2 * Math.PI);
    this.pen.stroke();
  }

  isNew(kind, x, y, until = x) {
    const key = `${kind} ${x >> 1} ${y | 0} ${until >> 1}`;
    return !this.taken.has(key) && this.taken.add(key);
  }

  paint() {
    if (this.width <= GUTTER + MARGIN || this.height === 0) return;
    this.grid();
    this.breach();
    if (!this.lane) return;
    const [calls, pulls, commits] = [this.inView(this.lane.calls), this.steps(this.lane.pulls), this.steps(this.lane.commits)];
    const lost = this.lane.records.filter((it) => it.at <= this.timeline.to && this.timeline.lossOf(this.lane, it.message));
    const [records, marks] = [this.inView(this.lane.records), this.inView(this.lane.marks)];
    if (this.lane.queue) this.offsets([calls, pulls, commits, records, marks, lost]);
    for (const record of records) this.record(record);
    this.line(pulls, COLOURS.pull, [4, 3], "pulls from");
    this.line(commits, COLOURS.commit, [], "commits");
    for (const call of calls) this.call(call);
    marks.forEach((mark, index) => this.mark(mark, marks[index + 1]));
    this.losses(lost);
  }

  grid() {
    const { from, to } = this.timeline;
    const tick = TICKS_MS.find((ms) => (to - from) / ms < this.width / 110) ?? TICKS_MS.at(-1);
    for (const ms of series(Math.ceil(from / tick) * tick, to, tick, this.width)) {
      this.box(COLOURS.grid, this.x(ms), this.lane ? 0 : 16, 1, this.height);
      if (!this.lane) this.text(clock(ms, tick < 1000), this.x(ms), 9, COLOURS.faint);
    }
  }

  breach() {
    const places = this.timeline.evidence.map((it) => this.x(it.at_ms));
    if (places.length) this.box(COLOURS.breach, Math.min(...places), 0, Math.max(...places) - Math.min(...places), this.height);
    let free = -Infinity;
    places.forEach((x, index) => {
      this.box(`${COLOURS.bad}66`, x, this.lane ? 0 : 34, 1, this.height);
      free = Math.max(x, free + 12);
      if (!this.lane) this.text(index + 1, free, 27, COLOURS.bad, "center", "bold 13px system-ui");
    });
  }

  offsets(lists) {
    [this.low, this.high] = [Infinity, -Infinity];
    for (const list of lists) {
      for (const { offset } of list) {
        if (offset != null) [this.low, this.high] = [Math.min(this.low, offset), Math.max(this.high, offset)];
      }
    }
    if (this.low > this.high) this.low = 0;
    this.high = Math.max(this.high, this.low + 1);
    const every = Math.ceil(((this.high - this.low) * 16) / (this.height - 30));
    for (const offset of series(this.low, this.high, every, this.height)) this.text(offset, GUTTER - 14, this.y(offset), COLOURS.faint, "right");
    this.pen.beginPath();
    this.pen.rect(GUTTER - 10, 0, this.width, this.height);
    this.pen.clip();
  }

  record({ at, offset, message }) {
    const [x, y] = [this.x(at), this.y(offset)];
    if (!this.isNew("record", x, y)) return;
    this.box(COLOURS.faint, x - 1, y - 1, 2, 2);
    this.canvas.targets.push({ x, y, text: () => `${clock(at)} message ${message} is stored at offset ${offset}` });
  }

  line(points, colour, dashes, verb) {
    Object.assign(this.pen, { strokeStyle: colour, lineWidth: dashes.length ? 1 : 2 }).beginPath();
    this.pen.setLineDash(dashes);
    let level;
    for (const { at, offset } of points) {
      const [x, y] = [Math.max(this.x(at), 0), this.y(offset)];
      if (level != null && !this.isNew(verb, x, y) && y === level) continue;
      this.pen.lineTo(x, level ?? y);
      this.pen.lineTo(x, (level = y));
      this.canvas.targets.push({ x, y, text: () => `${clock(at)} ${this.lane.consumer} ${verb} offset ${offset}` });
    }
    if (level != null) this.pen.lineTo(this.x(this.timeline.to), level);
    this.pen.stroke();
    this.pen.setLineDash([]);
    for (const point of points) if (this.proof.has(point.event)) this.ring(this.x(point.at), this.y(point.offset));
  }

  call({ at, until, offset, message, retries, succeeded, events }) {
    const [x, right, y] = [Math.max(this.x(at), 0), Math.min(this.x(until), this.width), this.y(offset)];
    const [colour, outcome] = succeeded == null ? [COLOURS.running, "has no outcome"] : succeeded ? [COLOURS.good, "succeeds"] : [COLOURS.bad, "fails"];
    if (this.proof.has(events[0]) || this.proof.has(events[1])) this.ring(this.proof.has(events[0]) ? x : right, y);
    if (!this.isNew(outcome, x, y, right)) return;
    const thickness = Math.min(7, Math.max(1.5, Math.abs(this.y(offset + 1) - y) - 1));
    this.box(colour, x - 3, y - thickness / 2, right - x + 6, thickness);
    const text = () => `${clock(at)} message ${message} (offset ${offset}, retry ${retries}) ${outcome} after ${(until - at) / 1000} s`;
    this.canvas.targets.push({ x, until: right, y, text });
  }

  mark({ at, kind, offset, event, text }, next) {
    // A send-back stands beside its call, and a fault beside the send-back that it hit.
    const [x, y] = [this.x(at) + (offset == null ? 0 : kind === "fault" ? 32 : 16), this.y(offset)];
    if (this.proof.has(event)) this.ring(x, y);
    if (!this.isNew(kind, x, y)) return;
    this.text(MARKS[kind][0], x, y, MARKS[kind][1]);
    this.canvas.targets.push({ x, y, text: () => `${clock(at)} ${text}` });
    const room = (next ? this.x(next.at) : this.width) - x - 20;
    const captioned = !this.lane.queue || kind === "fault";
    if (captioned && room > this.pen.measureText(text).width) this.text(text, x + 11, y - (offset == null ? 0 : 8), COLOURS.faint, "left");
  }

  losses(records) {
    const labelled = [];
    for (const { at, offset, message } of records) {
      const [x, y] = [Math.max(this.x(at), GUTTER), this.y(offset)];
      if (this.isNew("loss", 0, y)) this.box(`${COLOURS.bad}33`, x, y - 1, this.width, 2);
      if (labelled.some((other) => Math.abs(other - y) < 13)) continue;
      labelled.push(y);
      const label = `message ${message}: ${this.timeline.lossOf(this.lane, message)}`;
      this.text(label, this.width - MARGIN, y - 8, COLOURS.bad, "right", "bold 12px system-ui");
    }
  }
}
