// One scenario's lanes, and the view of them that the mouse, the keys and the buttons move.

const SHORTEST_VIEW_MS = 20;

class Timeline {
  /** @type {Evidence[]} */
  evidence = [];
  /** @type {number | undefined} The time that zooming keeps in view. */
  focus;
  /** @type {Map<Element, Strip>} */
  strips = new Map();
  /** @type {Set<Element>} */
  visible = new Set();
  frame = 0;
  from = 0;
  tip = element("div", { className: "tip", hidden: true });
  theme = matchMedia("(prefers-color-scheme: dark)");
  resizer = new ResizeObserver(() => this.redraw());
  watcher = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) this.visible[isIntersecting ? "add" : "delete"](target);
    this.redraw();
  }, { rootMargin: "600px" });

  /**
   * @param {Lanes} data
   * @param {LossFinder} lossOf
   */
  constructor(data, lossOf) {
    this.end = Math.max(data.end, SHORTEST_VIEW_MS);
    this.to = this.end;
    this.lossOf = lossOf;
    const properties = { id: "timeline", tabIndex: 0, role: "group", ariaLabel: "Timeline" };
    this.root = element("div", properties, this.controls(), this.row(null), data.lanes.map((lane) => this.row(lane)), this.tip);
    this.root.addEventListener("keydown", (event) => this.press(event));
    this.theme.onchange = () => this.redraw();
    this.resizer.observe(this.root);
  }

  // Observers and a pending frame would outlive the page that showed the timeline.
  close() {
    this.watcher.disconnect();
    this.resizer.disconnect();
    this.theme.onchange = null;
    this.visible.clear();
    cancelAnimationFrame(this.frame);
  }

  controls() {
    /** @type {(key: string[]) => HTMLElement} */
    const key = ([glyph, colour, label]) => element("span", {}, element("span", { style: `color:var(--${colour})` }, glyph), ` ${label}`);
    /** @type {(label: string, onclick: () => void) => HTMLElement} */
    const button = (label, onclick) => element("button", { onclick }, label);
    const lines = [["▬", "good", "succeeded"], ["▬", "bad", "failed"], ["▬", "unsure", "no outcome"], ["┅", "faint", "pull position"], ["━", "link", "committed offset"]];
    return element("div", { className: "controls" },
      button("Zoom in", () => this.zoom(0.5)), button("Zoom out", () => this.zoom(2)),
      button("To the finding", () => this.highlight(this.evidence)), button("All", () => this.show(0, this.end)),
      [...lines, ...Object.values(MARKS)].map(key),
      faint("Drag or press ← → to move. Double-click, Ctrl+wheel or + − to zoom."));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowLeft: () => this.pan(-0.2), ArrowRight: () => this.pan(0.2), Home: () => this.highlight(this.evidence),
      "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2),
    };
    const action = actions[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  /** @param {Lane | null} lane With none, the row of the time axis. */
  row(lane) {
    const queue = lane?.queue;
    const label = !lane ? "" : queue ? `${queue.topic}[${queue.id}] on ${queue.broker}` : lane.consumer ? `${lane.consumer} (group ${lane.group})` : "cluster";
    const height = queue ? Math.min(190, 64 + 16 * Math.max(lane.records.length, lane.calls.length)) : lane ? 26 : 40;
    const canvas = element("canvas", { style: `height:${height}px` });
    const strip = { canvas, lane, targets: [] };
    /** @param {MouseEvent} event */
    const timeAt = (event) => this.from + ((event.offsetX - GUTTER) / (canvas.clientWidth - GUTTER - MARGIN)) * (this.to - this.from);
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.3 : 1 / 1.3, timeAt(event));
    };
    canvas.ondblclick = (event) => this.zoom(0.3, timeAt(event));
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointerleave = () => (this.tip.hidden = true);
    canvas.onpointermove = (event) => (event.buttons ? this.pan(-event.movementX / canvas.clientWidth) : this.hover(strip, event));
    this.strips.set(canvas, strip);
    this.watcher.observe(canvas);
    return element("div", { className: `lane ${!lane ? "axis" : queue ? "" : "head"}` }, element("div", {}, label), canvas);
  }

  /**
   * @param {Strip} strip
   * @param {MouseEvent} event
   */
  hover({ targets }, { offsetX, offsetY, clientX, clientY }) {
    /** @param {Target} target */
    const distance = ({ x, until = x, y }) => Math.hypot(Math.max(x - offsetX, offsetX - until, 0), y - offsetY);
    const near = targets.filter((target) => distance(target) < 7).toSorted((a, b) => distance(a) - distance(b));
    this.tip.hidden = near.length === 0;
    this.tip.replaceChildren(...near.slice(0, 4).map((target) => element("div", {}, target.text())));
    const { clientWidth, clientHeight } = document.documentElement;
    const { width, height } = this.tip.getBoundingClientRect();
    const left = Math.max(0, Math.min(clientX + 12, Math.floor(clientWidth - width)));
    const isLow = clientY + 14 + height > clientHeight;
    const top = Math.max(0, isLow ? clientY - 14 - height : clientY + 14);
    this.tip.style.translate = `${left}px ${top}px`;
  }

  /** @param {number} share Of the view's width. */
  pan(share) {
    const shift = share * (this.to - this.from);
    this.show(this.from + shift, this.to + shift);
  }

  /**
   * @param {number} factor
   * @param {number} [around] Default: the chosen event, unless the reader has moved away from it.
   */
  zoom(factor, around) {
    const { from, to, focus = -1 } = this;
    const fixed = around ?? (from <= focus && focus <= to ? focus : (from + to) / 2);
    const length = Math.max((to - from) * factor, SHORTEST_VIEW_MS);
    const start = fixed - ((fixed - from) / (to - from)) * length;
    this.show(start, start + length);
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const length = Math.min(Math.max(to - from, SHORTEST_VIEW_MS), this.end);
    this.from = Math.min(Math.max(from, 0), this.end - length);
    this.to = this.from + length;
    Object.assign(this.root.dataset, { from: this.from, to: this.to });
    this.redraw();
  }

  /** @param {Evidence[]} evidence The events that prove a finding, which are numbered and brought into view. */
  highlight(evidence) {
    this.evidence = evidence;
    this.focus = evidence.at(-1)?.at_ms;
    if (this.focus === undefined) return this.show(0, this.end);
    const margin = Math.max((this.focus - evidence[0].at_ms) * 0.3, 500);
    return this.show(evidence[0].at_ms - margin, this.focus + margin);
  }

  /** @param {number} ms */
  visit(ms) {
    this.focus = ms;
    this.show(ms - 1000, ms + 1000);
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => {
      for (const canvas of this.visible) {
        const strip = this.strips.get(canvas);
        const pen = strip?.canvas.getContext("2d");
        if (strip && pen) new Painter(this, strip, pen).paint();
      }
      this.root.dataset.drawn = `${this.visible.size}`;
    });
  }
}
