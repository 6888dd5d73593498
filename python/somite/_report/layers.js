// The layers of the map. A layer is `{ title, caption, getColor(unit), describeUnit(unit), legend }`,
// optionally with `labels` as `[unit, text]`, `borders`, `getThumbnail(unit)`, which returns
// `[image, x, y, width, height]`, or a `tree` that replaces the grid.

const EMPTY_COLOR = "#eef0f3";
const getClusterColor = (cluster) => content.clusters.colors[cluster];
/** The selected clustering. */
let cut = content.clusters.cuts[content.clusters.best];
const isNamedCluster = (name, cluster) => name !== String(cluster);
const formatCluster = (cluster) => (isNamedCluster(cut.names[cluster], cluster) ? `${cluster}: ${cut.names[cluster]}` : cluster);

function createScalarLayer(title, caption, values, colormap, transform = (x) => x, formatValue = formatNumber) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  const interpolateColor = (fraction) => colormap[Math.round(transform(fraction) * (colormap.length - 1))];
  const colorbar = createElement("span", { className: "colorbar" });
  const stops = Array.from({ length: 33 }, (_, stop) => interpolateColor(stop / 32));
  colorbar.style.background = `linear-gradient(to right, ${stops})`;
  const formatInRange = (value) => formatValue(value, high - low);
  return {
    title,
    caption,
    getColor: (unit) =>
      Number.isFinite(values[unit]) ? interpolateColor((values[unit] - low) / (high - low || 1)) : EMPTY_COLOR,
    describeUnit: (unit) => `${title}: ${formatInRange(values[unit])}`,
    legend: [createElement("span", {}, formatInRange(low)), colorbar, createElement("span", {}, formatInRange(high))],
  };
}

function createUmatrixLayer() {
  const caption =
    "Each unit's distance to its neighbors. Light areas contain similar rows; dark areas separate them.";
  const label = content.labels[content.writtenLabel];
  const colormap = label?.kind === "names" ? content.colormaps.light : content.colormaps.umatrix;
  const layer = createScalarLayer("U-matrix", caption, content.umatrix, colormap);
  return { ...layer, labels: label?.words, bold: label?.kind === "classes" };
}

const formatHits = (rows) => (rows || 0).toLocaleString("en");

function createOutliersLayer() {
  const caption = "The number of rows in each unit that exceed the outlier threshold. Gray units have none.";
  const counts = content.outlierCounts.map((rows) => rows || NaN);
  return createScalarLayer("Outliers", caption, counts, content.colormaps.hits, undefined, formatHits);
}

function createHitsLayer() {
  const caption = "The number of rows in each unit. Gray units have none.";
  const hits = content.hits.map((rows) => rows || NaN);
  const transform = (fraction) => fraction ** content.hitsGamma;
  const layer = createScalarLayer("Hits", caption, hits, content.colormaps.hits, transform, formatHits);
  return { ...layer, describeUnit: () => "" };
}

// One menu is below the map, and one is above the cluster descriptions.
const cutMenus = [document.querySelector(".cut").cloneNode(), document.querySelector(".cut")];

function createClustersLayer() {
  const { ofUnit, words: labels, borders } = cut;
  const kind = cut.isStored ? "The stored clusters. One can occupy several areas" : "Connected regions of similar units";
  return {
    title: "Clusters",
    caption: cut.names.length === 1 ? cut.message : `${kind}. Each is described below.`,
    getColor: (unit) => getClusterColor(ofUnit[unit]),
    describeUnit: (unit) => `cluster ${formatCluster(ofUnit[unit])}`,
    legend: [cutMenus[0]],
    labels,
    bold: true,
    borders,
  };
}

function createTreeLayer() {
  const caption = "The units, joined to the most similar ones by a minimum spanning tree. " +
    "Size shows the number of rows, and color the cluster.";
  const layer = createClustersLayer();
  const labels = layer.labels.slice(0, cut.names.length > 1 ? cut.names.length : 0);
  return { ...layer, title: "Tree", caption, tree: content.tree, borders: content.tree.edges, labels };
}

/** Returns the classes of a unit's rows as `[code, rowCount]`, by descending count. */
function getUnitClasses(label, unit) {
  const size = label.names.length;
  const counts = Array.from(label.counts.subarray(unit * size, (unit + 1) * size));
  return [...counts.entries()].filter(([, rows]) => rows > 0).sort((a, b) => b[1] - a[1]);
}

function formatUnitClasses(label, unit) {
  const formatFraction = (rows) => formatPercent(rows / content.hits[unit]);
  const classes = getUnitClasses(label, unit).slice(0, 4);
  return classes.map(([code, rows]) => `${label.names[code]} (${formatFraction(rows)})`).join(", ");
}

function createLabelLayer(label) {
  if (label.kind === "numbers") {
    return createScalarLayer(label.title, "The mean of each unit's rows.", label.means, content.colormaps.value);
  }
  if (label.kind === "names") {
    const caption = "The rows' names over the clusters. A frequent name appears only where it is concentrated.";
    return { ...createClustersLayer(), title: label.title, caption, labels: label.words, bold: false };
  }
  return {
    title: label.title,
    caption: "The most frequent class in each unit, lighter where classes are mixed. Gray units have none. " +
      (label.words.length ? "A name marks where its class is concentrated." : "No class is significantly concentrated."),
    getColor(unit) {
      const [first] = getUnitClasses(label, unit);
      if (!first) return EMPTY_COLOR;
      const opacity = Math.round(255 * (0.25 + (0.75 * first[1]) / content.hits[unit]));
      return label.colors[first[0]] + opacity.toString(16);
    },
    describeUnit: (unit) => formatUnitClasses(label, unit),
    legend: label.names.map((name, code) => createElement("span", {}, createSwatch(label.colors[code]), name)),
    labels: label.words,
    bold: true,
  };
}

function createImagesLayer() {
  const { width, height } = content.image;
  const mosaic = createMosaic(unitCount, grid.cols, (unit) => getRow(content.codebook, unit));
  return {
    title: "Images",
    caption: "Each unit's vector as an image.",
    getColor: () => "#fff",
    describeUnit: () => "",
    legend: [],
    getThumbnail: (unit) => [mosaic, (unit % grid.cols) * width, Math.floor(unit / grid.cols) * height, width, height],
  };
}

function createRowImagesLayer() {
  const thumbnails = [];
  // The examples are sorted by distance within a unit.
  examples.rows.forEach((row, example) => {
    const image = imageOfRow.get(row);
    if (image) thumbnails[examples.units[example]] ??= [image, 0, 0, image.width, image.height];
  });
  return {
    title: "Row images",
    caption: "The image of each unit's nearest row.",
    getColor: () => "#fff",
    describeUnit: () => "",
    legend: [],
    getThumbnail: (unit) => thumbnails[unit],
  };
}

function createCategoryLayer(column) {
  const { unitClasses, unitFractions, classNames, colors } = columns.categories[column];
  const title = columns.names[column];
  return {
    title,
    caption: "Each unit's most frequent level, lighter where levels are mixed.",
    getColor: (unit) =>
      unitClasses[unit] < 0
        ? EMPTY_COLOR
        : colors[unitClasses[unit]] + Math.round(255 * (0.25 + 0.75 * unitFractions[unit])).toString(16),
    describeUnit: (unit) => `${title}: ${formatLevel(getValue(content.codebook, unit, column), column, unitFractions[unit])}`,
    legend: classNames.map((name, code) => createElement("span", {}, createSwatch(colors[code]), name)),
  };
}

/** Returns the name of a categorical column's level, with its `fraction` if that is given. */
function formatLevel(level, column, fraction) {
  const name = columns.categories[column].levels[level];
  return name === undefined ? "" : name + (fraction === undefined ? "" : ` (${formatPercent(fraction)})`);
}

function createColumnLayer(column) {
  if (columns.categories[column]) return createCategoryLayer(column);
  const values = Array.from({ length: unitCount }, (_, unit) =>
    getValue(content.codebook, unit, column),
  );
  const caption = "Each unit's value in this column, in the data's units.";
  return createScalarLayer(columns.names[column], caption, values, content.colormaps.value);
}
