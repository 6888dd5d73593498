// Decodes the JSON content of the page, and looks up rows in it.

const ARRAY_TYPES = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** Returns `value` with each packed field replaced by its typed array or JSON value. */
async function unpackContent(value) {
  if (value === null || typeof value !== "object") return value;
  if ("packed" in value) {
    const binary = atob(value.packed);
    const bytes = new Uint8Array(binary.length);
    for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const body = new Response(stream);
    return value.type === "json" ? body.json() : new ARRAY_TYPES[value.type](await body.arrayBuffer());
  }
  for (const key of Object.keys(value)) value[key] = await unpackContent(value[key]);
  return value;
}

const content = await unpackContent(JSON.parse(document.getElementById("content").textContent));
const { grid, columns, examples, index } = content;
const unitCount = grid.rows * grid.cols;

/** Returns one value of a packed table, or NaN if it is missing. */
function getValue(table, row, column) {
  const stored = table.values[row * columns.names.length + column];
  if (!table.step) return stored;
  if (stored === 0) return NaN;
  const step = table.step[column];
  const value = table.low[column] + (stored - 1) * step;
  if (step === 0) return value;
  // Digits below the quantization step are not significant.
  const precision = 10 ** Math.floor(Math.log10(step));
  return Number((Math.round(value / precision) * precision).toPrecision(15));
}

const getRow = (table, row) => columns.names.map((_, column) => getValue(table, row, column));
const exampleOfRow = new Map(Array.from(examples.rows, (row, example) => [row, example]));

/** Resolves to a decoded image, which a canvas can draw. */
const loadImage = (src) =>
  new Promise((resolve) => {
    const image = Object.assign(new Image(), { src, onload: () => resolve(image), onerror: () => resolve(image) });
  });
const imageOfRow = new Map(await Promise.all(content.rowImages.map(async ([row, url]) => [row, await loadImage(url)])));

/** Returns a row's unit and labels, and its distance if it is an example. */
function describeRow(row) {
  const example = exampleOfRow.get(row);
  if (example === undefined) {
    return { row, unit: index.units[row], labels: index.labels.map((texts) => texts[row] ?? "") };
  }
  return {
    row,
    example,
    unit: examples.units[example],
    distance: examples.distances[example],
    labels: examples.labels.map((texts, i) => texts[example] ?? index.labels[i][row] ?? ""),
  };
}

/** Returns the rows of the selected units: the examples by unit and distance, then the others. */
function getRowsOfUnits(isSelected) {
  const rows = Array.from(examples.rows.filter((_, example) => isSelected(examples.units[example])));
  index.units.forEach((winner, row) => {
    if (isSelected(winner) && !exampleOfRow.has(row)) rows.push(row);
  });
  return rows;
}

const foldText = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
let foldedLabels;

/** Returns the rows whose number or label equals `query`, then those whose label contains it. */
function findRows(query) {
  foldedLabels ??= [index, examples].map((part) => part.labels.map((texts) => texts.map(foldText)));
  const foldedQuery = foldText(query);
  const exact = new Set();
  const partial = new Set();
  const number = /^\d+$/.test(query) ? Number(query) : NaN;
  if (number < index.units.length || exampleOfRow.has(number)) exact.add(number);
  const scanLabels = (texts, getRowIndex) =>
    texts.forEach((text, i) => {
      if (text.includes(foldedQuery)) (text === foldedQuery ? exact : partial).add(getRowIndex(i));
    });
  for (const texts of foldedLabels[0]) scanLabels(texts, (row) => row);
  for (const texts of foldedLabels[1]) scanLabels(texts, (example) => examples.rows[example]);
  return [...exact, ...[...partial].filter((row) => !exact.has(row))];
}
