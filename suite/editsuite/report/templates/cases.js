// The table of cases. Only the rows in view are built, and every value is set as text.
const PAGE = 200;
const COMPARE = {
  "<=": (a, b) => a <= b,
  ">=": (a, b) => a >= b,
  "!=": (a, b) => a !== b,
  "<": (a, b) => a < b,
  ">": (a, b) => a > b,
  "=": (a, b) => a === b,
};
const find = (selector) => document.querySelector(selector);
const data = JSON.parse(find("#case-data").textContent);
const columns = data.columns.map((column, index) => ({ ...column, index }));
const view = { sortedBy: null, direction: 1, shown: PAGE };

const text = (value) => (value === null ? "" : typeof value === "object" ? JSON.stringify(value) : String(value));
const comparable = (value, column) => (column.numeric ? Number(value) : text(value).toLowerCase());

function display(value) {
  if (typeof value !== "number" || Number.isInteger(value)) return text(value);
  return Math.abs(value) < 1e-3 ? value.toExponential(1) : value.toFixed(3);
}

function condition(term) {
  const [, name, operator, operand] = term.match(/^(.+?)(<=|>=|!=|<|>|=)(.+)$/) ?? [];
  const column = columns.find((column) => column.name.toLowerCase() === name);
  if (!column) {
    const searched = columns.filter((column) => !column.numeric || column.name === "case_id");
    return (row) => searched.some(({ index }) => text(row[index]).toLowerCase().includes(term));
  }
  const holds = (value) => COMPARE[operator](comparable(value, column), comparable(operand, column));
  return (row) => row[column.index] !== null && holds(row[column.index]);
}

function order(first, second) {
  const [a, b] = [first, second].map((row) => row[view.sortedBy.index]);
  if (a === null || b === null) return (a === null) - (b === null); // missing values last, either way
  return view.direction * (view.sortedBy.numeric ? a - b : text(a).localeCompare(text(b)));
}

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function heading(column) {
  const sorted = view.sortedBy === column;
  const onclick = () => {
    update({ sortedBy: column, direction: sorted ? -view.direction : 1 });
    find("th[aria-sort] button").focus();
  };
  const ariaSort = sorted ? (view.direction > 0 ? "ascending" : "descending") : null;
  const className = column.numeric ? "number" : "";
  const breakable = column.name.split(/(?<=_)/).flatMap((part) => [part, element("wbr")]);
  return element("th", { className, ariaSort }, element("button", { onclick }, ...breakable));
}

function cell(value, column) {
  return element("td", { className: column.numeric ? "number" : "", title: text(value) }, display(value));
}

function update(changes) {
  Object.assign(view, { shown: PAGE }, changes);
  const terms = find("#search").value.toLowerCase().replace(/\s*([<>!=]+)\s*/g, "$1").match(/\S+/g) ?? [];
  const conditions = terms.map(condition);
  const rows = data.rows.filter((row) => conditions.every((holds) => holds(row)));
  if (view.sortedBy) rows.sort(order);
  const visible = columns.filter((column) => column.main || find("#all-columns").checked);
  const line = (row) => element("tr", {}, ...visible.map((column) => cell(row[column.index], column)));
  find("#cases thead").replaceChildren(element("tr", {}, ...visible.map(heading)));
  find("#cases tbody").replaceChildren(...rows.slice(0, view.shown).map(line));
  find("#more").hidden = rows.length <= view.shown;
  const cut = find("#more").hidden ? "" : `, the first ${view.shown} shown`;
  find("#count").textContent = `${rows.length} of ${data.rows.length} cases${cut}`;
}

find("#search").oninput = find("#all-columns").onchange = () => update({});
find("#more").onclick = () => update({ shown: view.shown + 5 * PAGE });
update({});
