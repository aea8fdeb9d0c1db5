// Tables sort by any column, long ones can be searched, and those too wide for the screen stack.
"use strict";
const SEARCHED_FROM = 13, MOST_AT_ONCE = 500;
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// Keyboards have no prime, so 3'UTR must find 3′UTR.
function plain(text) {
  return text.trim().toLowerCase().replace(/[′’]/g, "'");
}

// Numbers are compared by their logarithms, since an E-value can be too small for a float.
function magnitude(text) {
  const found = text.replaceAll(",", "").replace("−", "-").match(/(-?)(\d[\d.]*)(?:e([+-]?\d+))?/);
  if (!found) return null;
  const [, minus, digits, exponent = 0] = found;
  return +digits ? (minus ? -1 : 1) * (Math.log10(digits) + +exponent + 1e5) : 0;
}

function enliven(box) {
  const table = box.querySelector("table"), body = table.tBodies[0];
  const headings = [...table.tHead.rows[0].cells];
  const rows = [...body.rows].map((row) => ({ row, cells: [...row.cells].map(wording) }));
  const search = element("input", {
    type: "search", placeholder: "Search", ariaLabel: "Search", autocomplete: "off",
  });
  const tally = element("span", { role: "status" });
  const more = element("button", { textContent: "Show more" });
  let limit = +box.dataset.shown;

  function wording(cell) {
    return cell.className === "picture" ? "" : plain(cell.textContent);
  }

  // A row must hold every word, or be named by one, so that several genes can be looked up.
  // A row with a cell that is just what was typed comes first: FUS, then FUSIP1.
  function matching() {
    const wanted = plain(search.value), words = wanted.split(/,?\s+/);
    if (!wanted) return rows;
    const found = rows.filter(({ cells }) =>
      words.includes(cells[0]) || words.every((w) => cells.some((c) => c.includes(w))));
    return found.sort((a, b) => b.cells.includes(wanted) - a.cells.includes(wanted));
  }

  function show() {
    const found = matching(), shown = found.slice(0, limit).map(({ row }) => row);
    for (const row of shown) {
      row.hidden = false;
      headings.forEach((heading, i) => (row.cells[i].dataset.label = heading.textContent));
    }
    body.replaceChildren(...shown);
    const [some, all] = [shown, found].map((each) => each.length.toLocaleString("en"));
    const noun = (search.value.trim() ? "matching row" : "row") + (found.length === 1 ? "" : "s");
    tally.textContent = `${some === all ? all : `${some} of ${all}`} ${noun}`;
    more.hidden = some === all;
    fit();
  }

  function fit() {
    table.className = "";
    table.style.width = "min-content";
    const needed = table.offsetWidth;
    table.style = `--ems: ${needed / parseFloat(getComputedStyle(table).fontSize)}`;
    if (needed > box.offsetWidth) table.className = "tight";
    if (table.offsetWidth > box.offsetWidth) table.className = "stacked";
  }

  // Numbers start with the largest, and words with A. Cells with no value stay last.
  function sort(heading, column) {
    const numeric = heading.className === "number";
    const before = heading.getAttribute("aria-sort");
    const sign = (before ? before === "ascending" : numeric) ? -1 : 1;
    for (const each of headings) each.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    for (const each of rows) {
      const text = each.cells[column];
      each.key = numeric ? magnitude(text) : text === "" || text === "–" ? null : text;
    }
    const compare = numeric ? (a, b) => a - b : collator.compare;
    rows.sort(({ key: a }, { key: b }) =>
      a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b));
    show();
  }

  headings.forEach((heading, column) => {
    if (rows.length < 2 || !heading.textContent || !rows.some(({ cells }) => cells[column])) return;
    const onclick = () => sort(heading, column);
    heading.replaceChildren(element("button", { textContent: heading.textContent, onclick }));
  });
  if (rows.length >= SEARCHED_FROM || rows.length > limit || "searchable" in box.dataset) {
    const tools = element("div", { className: "tools" });
    tools.append(search, tally, more);
    box.prepend(tools);
    search.oninput = show;
    addEventListener("pageshow", show); // After Back, the rows must agree with the box.
    more.onclick = () => { limit += MOST_AT_ONCE; show(); };
  }
  addEventListener("resize", () => matchMedia("print").matches || fit());
  show();
}

document.querySelectorAll(".table").forEach(enliven);
