// What every page is built from. The scripts are joined into one module, and so share their names.

/** @param {string} id */
const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");

/** @type {Report} */
const report = embedded("data");
const { scenarios } = report.results;

/**
 * Text goes only into text nodes, so that no name can become markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">> & {style?: string}} properties
 * @param {Content[]} children
 */
function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  /** @param {Content} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child || child === 0) made.append(child instanceof Node ? child : String(child));
  };
  add(children);
  return made;
}

/** @param {number} ms */
function clock(ms, exact = true) {
  /** @type {(number: number, width: number) => string} */
  const pad = (number, width) => String(Math.floor(number)).padStart(width, "0");
  const seconds = `${Math.floor(ms / 36e5)}:${pad((ms / 6e4) % 60, 2)}:${pad((ms / 1e3) % 60, 2)}`;
  return exact ? `${seconds}.${pad(ms % 1e3, 3)}` : seconds;
}

/**
 * `first`, `first + step` and so on up to `last`, but at most `most` numbers whatever the step is.
 * @type {(first: number, last: number, step: number, most: number) => number[]}
 */
const series = (first, last, step, most) => {
  const length = step > 0 ? Math.min(Math.floor((last - first) / step) + 1, most) : 0;
  return Array.from({ length }, (_, index) => first + index * step);
};

/** @type {(count: number, noun: string) => string} */
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Record<string, string | undefined>} place */
const address = (place) => `#${new URLSearchParams(Object.entries(place).flatMap(([key, value]) => (value ? [[key, value]] : [])))}`;

/** @param {string} word */
const badge = (word) => element("span", { className: `status ${word}` }, word);

/** @param {Content} text */
const faint = (text) => element("span", { className: "faint" }, text);

/** @param {string} id */
const clauseLink = (id) => element("a", { href: address({ clause: id }) }, id);

/** @param {{name: string, client?: string}} scenario */
const scenarioLink = ({ name, client }) => element("a", { href: address({ scenario: name, client }) }, name);

/** @param {{id: string, title: string, client?: string}} bug */
const bugLink = ({ id, title, client }) => element("a", { href: address({ bug: id, client }) }, title);

/** @param {JudgedClause} clause */
const statusOf = (clause) => (clause.known ? "known" : clause.status === "fail" && clause.warning ? "warning" : clause.status);

/**
 * A narrow window shows each row as a block, in which a cell is labelled with its heading.
 * @param {string} className
 * @param {string[]} head
 * @param {Content[][]} rows
 */
function table(className, head, rows) {
  /** @type {(content: Content, column: number) => HTMLElement} */
  const cell = (content, column) => {
    const made = element("td", {}, content);
    made.dataset.label = head[column];
    return made;
  };
  return element("table", { className },
    element("thead", {}, element("tr", {}, head.map((text) => element("th", {}, text)))),
    element("tbody", {}, rows.map((cells) => element("tr", {}, cells.map(cell)))));
}

/**
 * Text with a button that copies it. Where a page may not write to the clipboard, it is selected.
 * @param {string} text
 */
function copyable(text) {
  const block = element("pre", {}, text);
  const button = element("button", {}, "Copy");
  button.onclick = async () => {
    getSelection()?.selectAllChildren(block);
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  };
  return element("div", { className: "copyable" }, block, button);
}
