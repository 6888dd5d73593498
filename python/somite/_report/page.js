// Populates the page and handles its events.

const view = new MapView(getElement("map"));
const columnMenu = createElement("select", { id: "column", ariaLabel: "Show a column" });
const formatUnitName = (unit) => `Unit ${unit} (row ${Math.floor(unit / grid.cols)}, col ${unit % grid.cols})`;
const maxSpread = columns.spread.reduce((a, b) => Math.max(a, b), 0);
/** A constant column has no spread, so its rounding error is judged by the largest spread. */
const isRoundingError = (value, column) => !columns.spread[column] && Math.abs(value) < 1e-12 * maxSpread;
const formatColumnValue = (value, column) =>
  formatNumber(isRoundingError(value, column) ? 0 : value, columns.spread[column]);
const getDeviation = (value, column) =>
  columns.categories[column] ? 0 : (value - columns.mean[column]) / (columns.spread[column] || NaN) || 0;

function showLayer(layer, control) {
  for (const other of getElement("layers").children) other.classList.toggle("selected", other === control);
  if (control !== columnMenu) columnMenu.value = "";
  getElement("caption").textContent = layer.caption;
  // Reinserting a menu would remove its keyboard focus.
  if (getElement("legend").firstChild !== layer.legend[0]) getElement("legend").replaceChildren(...layer.legend);
  view.showLayer(layer);
}

function showColumn(column) {
  columnMenu.value = column;
  showLayer(createColumnLayer(column), columnMenu);
  getElement("map").scrollIntoView({ block: "nearest" });
}

function createLayerControls() {
  const layers = [
    ["U-matrix", createUmatrixLayer],
    ["Hits", createHitsLayer],
    ["Clusters", createClustersLayer],
    ...(content.tree ? [["Tree", createTreeLayer]] : []),
    ...(content.image ? [["Images", createImagesLayer]] : []),
    ...(imageOfRow.size ? [["Row images", createRowImagesLayer]] : []),
    ...(content.outlierCounts.some(Boolean) ? [["Outliers", createOutliersLayer]] : []),
    ...content.labels.map((label) => [label.title, () => createLabelLayer(label)]),
  ];
  const buttons = layers.map(([title, createLayer]) =>
    createElement("button", { onclick: (event) => showLayer(createLayer(), event.target) }, title),
  );
  columnMenu.append(createElement("option", { value: "", disabled: true }, "Column…"));
  columns.names.forEach((name, column) => columnMenu.append(new Option(name, column)));
  columnMenu.onchange = () => showColumn(Number(columnMenu.value));
  getElement("layers").append(...buttons, columnMenu);
  buttons[cut.isStored && cut.names.length > 1 ? 2 : 0].click();
}

function createRowTable(rows, { selectedRow, pageSize, distances = true } = {}) {
  const createRowLink = (row) => createLink(String(row), () => showRow(row));
  const fields = [
    { title: "Row", renderCell: createRowLink },
    ...(content.image || imageOfRow.size ? [{ title: "", renderCell: createRowImage }] : []),
    ...content.labels.map((label, i) => ({
      title: label.title,
      renderCell: (row) => describeRow(row).labels[i],
    })),
  ];
  const distance = { title: "Distance", isNumeric: true, renderCell: (row) => formatNumber(describeRow(row).distance) };
  if (distances) fields.push(distance);
  return createTable(fields, rows, { pageSize, isSelected: (row) => row === selectedRow });
}

const columnField = {
  title: "Column",
  renderCell: (column) => Object.assign(createLink(columns.names[column], () => showColumn(column)), {
    title: columns.names[column],
  }),
};

/** Creates a table of a unit's values, the overall means and, for an example, the row's values. */
function createProfile(unit, row) {
  const values = getRow(content.codebook, unit);
  const example = exampleOfRow.get(row);
  const rowValues = example === undefined ? null : getRow(examples.values, example);
  const order = columns.names.map((_, column) => column);
  // A level other than the most frequent one ranks as one standard deviation.
  const getMagnitude = (c) => (columns.categories[c] ? +(values[c] !== columns.mean[c]) : Math.abs(getDeviation(values[c], c)));
  const isWide = order.length > 12;
  if (isWide) order.sort((a, b) => getMagnitude(b) - getMagnitude(a));
  const createField = (title, list, getFraction = () => undefined) => ({
    title,
    isNumeric: true,
    renderCell: (c) =>
      columns.categories[c] ? formatLevel(list[c], c, getFraction(columns.categories[c])) : formatColumnValue(list[c], c),
  });
  const fields = [
    columnField,
    ...(rowValues ? [createField(`Row ${row}`, rowValues)] : []),
    createField("Unit", values, (category) => category.unitFractions[unit]),
    createField("Mean", columns.mean, (category) => category.overallFraction),
    { title: "", renderCell: (column) => createBar(getDeviation(values[column], column)) },
  ];
  const parts = [createElement("h4", {}, isWide ? "Profile, sorted by deviation from the mean" : "Profile")];
  const rowImage = createRowImage(row);
  const figures = [
    ...(content.image ? [createFigure("Unit", createVectorImage(values))] : []),
    ...(rowImage ? [createFigure(`Row ${row}`, rowImage)] : []),
  ];
  if (figures.length) parts.push(createElement("div", { className: "figures" }, ...figures));
  const pageSize = content.image ? 3 : 12;
  return createElement("div", { id: "profile" }, ...parts, createTable(fields, order, { pageSize }));
}

function showUnit(unit, selectedRow) {
  getElement("hint").hidden = true;
  view.selected = unit;
  view.drawHighlights();
  const cluster = cut.ofUnit[unit];
  const swatch = createSwatch(getClusterColor(cluster));
  const rows = getRowsOfUnits((other) => other === unit);
  if (rows.indexOf(selectedRow) >= 20) rows.unshift(...rows.splice(rows.indexOf(selectedRow), 1));
  const classNotes = content.labels
    .filter((label) => label.kind === "classes" && formatUnitClasses(label, unit))
    .map((label) => createNote(`${label.title}: ${formatUnitClasses(label, unit)}`));
  const heading = createElement("h4", {}, "Rows", createExportLink(`unit-${unit}`, () => rows));
  const list = rows.length ? [heading, createRowTable(rows, { selectedRow, pageSize: 20 })] : [];
  getElement("unit").replaceChildren(
    createElement("h3", {}, formatUnitName(unit)),
    createElement("p", {}, `${formatCount(content.hits[unit], "row")} · `, swatch, ` cluster ${formatCluster(cluster)}`),
    ...classNotes,
    createProfile(unit, selectedRow),
    createElement("div", { id: "rows" }, ...list),
  );
}

function showRow(row) {
  const { unit } = describeRow(row);
  if (unit >= 0) showUnit(unit, row);
  else {
    getElement("hint").hidden = true;
    view.selected = -1;
    view.drawHighlights();
    getElement("unit").replaceChildren(createNote(`Row ${row} has no observed value, so it is not mapped.`));
  }
  getElement("search").scrollIntoView({ block: "nearest" });
}

function runSearch() {
  const query = getElement("search").value.trim();
  const rows = query ? findRows(query) : [];
  const units = new Set(rows.map((row) => index.units[row] ?? describeRow(row).unit));
  view.highlighted = [...units].filter((unit) => unit >= 0);
  view.drawHighlights();
  const parts = query ? [createNote(`${formatCount(rows.length, "row")} found. ${index.note}`)] : [];
  if (rows.length) {
    parts[0].prepend(createExportLink("search", () => rows));
    parts.push(createRowTable(rows, { pageSize: 20, distances: false }));
  }
  getElement("found").replaceChildren(...parts);
  if (rows.length) showRow(rows[0]);
}

function createDiagnosticCard({ title, grade, message, recommendation }) {
  const heading = createElement("h3", {}, title, createElement("span", { className: "grade" }, grade));
  const card = createElement("div", { className: `card ${grade}` }, heading, createElement("p", {}, message));
  if (recommendation) card.append(createElement("p", {}, createElement("b", {}, "Recommendation: "), recommendation));
  return card;
}

function createClusterCard(cluster, number) {
  const rows = `${formatCount(cluster.rows, "row")} (${formatPercent(cluster.fraction)})`;
  const summary = createNote(`${rows} in ${formatCount(cluster.units, "unit")}`);
  const getRows = () => getRowsOfUnits((unit) => cut.ofUnit[unit] === number).sort((a, b) => a - b);
  if (cluster.rows) summary.append(" · ", createExportLink(`cluster-${number}`, getRows));
  const card = createElement(
    "div",
    { className: "card" },
    createElement("h3", {}, createSwatch(getClusterColor(number)), `Cluster ${formatCluster(number)}`),
    summary,
    ...cluster.labels.map(([title, text]) => createElement("p", {}, createElement("b", {}, `${title}: `), text)),
  );
  if (cluster.image) card.prepend(createFigure("Mean", createVectorImage(cluster.image)));
  const thumbnails = cluster.representatives
    .filter((row) => imageOfRow.has(row))
    .map((row) => createLink(createRowImage(row), () => showRow(row)));
  if (thumbnails.length) card.append(createElement("div", { className: "thumbnails" }, ...thumbnails));
  if (cut.names.length === 1) return card;
  if (!cluster.columns.length) {
    card.append(createNote(cluster.rows ? "Its rows are close to the overall mean." : "It contains none of these rows."));
    return card;
  }
  const formatDeviation = ({ deviation }) => `${deviation > 0 ? "+" : "−"}${Math.abs(deviation).toFixed(1)}`;
  const renderName = (item) =>
    item.column === null ? item.name : item.isLevel ? createLink(item.name, () => showColumn(item.column)) : columnField.renderCell(item.column);
  const formatMean = (value, item) => (item.isLevel ? formatPercent(value) : formatNumber(value, item.spread));
  const fields = [
    { title: "Column", renderCell: renderName },
    { title: "Cluster", isNumeric: true, renderCell: (item) => formatMean(item.mean, item) },
    { title: "Overall", isNumeric: true, renderCell: (item) => formatMean(item.overall, item) },
    { title: "SD", isNumeric: true, renderCell: formatDeviation },
    { title: "", renderCell: (item) => createBar(item.deviation) },
  ];
  card.append(createTable(fields, cluster.columns));
  return card;
}

function showCut(cutIndex) {
  cut = content.clusters.cuts[cutIndex];
  for (const menu of cutMenus) menu.value = cutIndex;
  getElement("separation").textContent = cut.message;
  getElement("clusters-help").hidden = cut.names.length === 1;
  getElement("clusters").replaceChildren(
    ...cut.clusters.map((i, number) => createClusterCard(content.clusters.list[i], number)),
  );
  if (view.layer.borders) document.querySelector("#layers > .selected").click();
  if (view.selected >= 0) showUnit(view.selected);
}

function createCutControls() {
  const { cuts, best } = content.clusters;
  const defaultSuffix = cuts[best].isStored ? " (stored)" : " (best)";
  const formatOption = (i) => formatCount(cuts[i].names.length, "cluster") + (i === best ? defaultSuffix : "");
  for (const menu of cutMenus) {
    menu.append(...cuts.map((_, cutIndex) => new Option(formatOption(cutIndex), cutIndex)).reverse());
    menu.onchange = () => showCut(Number(menu.value));
  }
  showCut(best);
}

function addEventListeners() {
  const canvas = getElement("map");
  canvas.onclick = (event) => {
    const unit = view.findUnit(event);
    if (unit >= 0) showUnit(unit);
  };
  canvas.onmousemove = (event) => {
    const unit = view.findUnit(event);
    const parts =
      unit < 0 ? [] : [formatUnitName(unit), formatCount(content.hits[unit], "row"), view.layer.describeUnit(unit)];
    getElement("tooltip").textContent = parts.filter(Boolean).join(" · ");
  };
  canvas.onkeydown = (event) => {
    const offset = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -grid.cols, ArrowDown: grid.cols }[event.key];
    if (!offset) return;
    event.preventDefault();
    const unit = view.selected < 0 ? 0 : view.selected + offset;
    if (unit >= 0 && unit < unitCount) showUnit(unit);
  };
  new ResizeObserver(() => view.showLayer()).observe(canvas);
  // Debounced, because searching a million labels at each keystroke would delay typing.
  let timer;
  getElement("search").oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(runSearch, 150);
  };
}

getElement("subtitle").textContent = content.subtitle;
Object.assign(getElement("summary"), {
  textContent: content.summary.message,
  className: `link ${content.summary.grade}`,
  // In a notebook's iframe, a link to a fragment would load the notebook's own URL.
  onclick: () => getElement("quality").scrollIntoView(),
});
getElement("search").placeholder = `Find a row by ${content.labels.length ? "label or " : ""}number (from 0)`;
getElement("diagnostics").append(...content.diagnostics.map(createDiagnosticCard));
getElement("outlier-message").textContent = content.outlierMessage;
getElement("outliers").hidden = !content.outliers.length;
getElement("outliers").append(
  createExportLink("outliers", () => content.outliers),
  createRowTable(content.outliers, { pageSize: 10 }),
);
getElement("notes").append(...content.notes.map((note) => createElement("p", {}, note)));
createLayerControls();
createCutControls();
showUnit(content.hits.reduce((best, rows, unit) => (rows > content.hits[best] ? unit : best), 0));
getElement("hint").hidden = false;
addEventListeners();
document.body.dataset.ready = "true";
