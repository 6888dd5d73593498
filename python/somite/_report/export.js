// Exports rows as CSV, from the data that the page contains.

// Above this number of cells, the file would exceed the browser's memory.
const MAX_CSV_CELL_COUNT = 5e7;

/** Quotes `text`, and prefixes an apostrophe wherever a spreadsheet could start a formula. */
function formatCsvText(text) {
  if (/^(-?\d+(\.\d+)?(e[+-]?\d+)?)?$/i.test(text)) return text;
  // In some locales a spreadsheet splits at semicolons, and then ignores these quotes.
  const escaped = text.replace(/(^|[;\t\r\n])(?=[ "]*[=+\-@＝＋－＠])/g, "$1'");
  return `"${escaped.replaceAll('"', '""')}"`;
}

const formatCsvNumber = (value) => (Number.isFinite(value) ? value : "");
const formatCsvValue = (value, column) =>
  columns.categories[column] ? formatCsvText(formatLevel(value, column)) : formatCsvNumber(value);

/** Returns the lines of a CSV file. A cell is empty if the page lacks its value. */
function formatCsvLines(rows) {
  const hasValues = rows.length * columns.names.length <= MAX_CSV_CELL_COUNT;
  const userTitles = [...content.labels.map((label) => label.title), ...(hasValues ? columns.names : [])];
  const names = cut.names.map(formatCsvText);
  const threshold = content.outlierThreshold;
  const isOutlier = ({ unit, distance }) =>
    distance === undefined ? "" : distance > (content.unitThresholds[unit] ?? threshold);
  const fields = [
    ["row", ({ row }) => row],
    ["unit", ({ unit }) => unit],
    ["cluster", ({ unit }) => cut.ofUnit[unit] ?? -1],
    ...(cut.names.some(isNamedCluster) ? [["cluster_name", ({ unit }) => names[cut.ofUnit[unit]] ?? ""]] : []),
    ["distance", ({ distance }) => formatCsvNumber(distance)],
    ...(threshold === null ? [] : [["outlier", isOutlier]]),
  ];
  let prefix = "";
  while (fields.some(([title]) => userTitles.includes(prefix + title))) prefix += "som_";
  const emptyValues = ",".repeat(columns.names.length - 1);
  const formatValues = (example) =>
    example === undefined ? emptyValues : getRow(examples.values, example).map(formatCsvValue).join(",");
  const formatLine = (row) => {
    const description = describeRow(row);
    const cells = [...fields.map(([, getCell]) => getCell(description)), ...description.labels.map(formatCsvText)];
    if (hasValues) cells.push(formatValues(description.example));
    return `${cells.join(",")}\r\n`;
  };
  const header = [...fields.map(([title]) => prefix + title), ...userTitles.map(formatCsvText)];
  return [`${header.join(",")}\r\n`, ...rows.map(formatLine)];
}

/** Creates a link that downloads the rows of `getRows()` as `name`.csv. */
function createExportLink(name, getRows) {
  const link = createLink("Export CSV", () => {
    // Excel reads UTF-8 only after a byte order mark.
    const href = URL.createObjectURL(new Blob(["\ufeff", ...formatCsvLines(getRows())], { type: "text/csv" }));
    createElement("a", { href, download: `${name}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  link.classList.add("export");
  return link;
}
