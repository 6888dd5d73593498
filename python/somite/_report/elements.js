// Creates DOM elements. Strings become text nodes, so user-supplied text is never parsed as markup.

const getElement = (id) => document.getElementById(id);

function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const createNote = (text) => createElement("p", { className: "muted" }, text);
const createLink = (text, onclick) => createElement("button", { className: "link", onclick }, text);
const formatCount = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const formatPercent = (fraction) => (fraction > 0 && fraction < 0.005 ? "<1%" : `${Math.round(100 * fraction)}%`);

/** Formats `value` with enough digits to resolve a hundredth of `spread`. */
function formatNumber(value, spread = Math.abs(value)) {
  if (!Number.isFinite(value)) return "–";
  const getExponent = (x) => Math.floor(Math.log10(Math.abs(x) || 1));
  const decimals = 2 - getExponent(spread || value);
  if (decimals > 8 || getExponent(value) > 14) {
    return value.toExponential(Math.min(Math.max(decimals + getExponent(value), 2), 15));
  }
  // A value far below the spread, as in a heavy-tailed column, keeps two significant digits.
  const minDecimals = Math.abs(value) > spread * 1e-9 ? 1 - getExponent(value) : 0;
  const digits = Math.max(decimals, Math.min(minDecimals, 2), 0);
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return value.toLocaleString("en", { ...options, signDisplay: "negative" });
}

function createSwatch(color) {
  const node = createElement("span", { className: "swatch" });
  node.style.background = color;
  return node;
}

/** Creates a diverging bar that saturates at two standard deviations. */
function createBar(deviations) {
  const fill = createElement("div", { className: deviations > 0 ? "above" : "below" });
  fill.style.width = `${(Math.min(Math.abs(deviations) || 0, 2) / 2) * 50}%`;
  return createElement("div", { className: "bar" }, fill);
}

/** `fields` are `{ title, renderCell(item), isNumeric }`. At first, `pageSize` items are shown. */
function createTable(fields, items, { pageSize = 50, isSelected = () => false } = {}) {
  const createCell = (tag, field, child) => {
    const title = typeof child === "string" ? child : "";
    return createElement(tag, { className: field.isNumeric ? "number" : "", title }, child);
  };
  const createRow = (item) =>
    createElement(
      "tr",
      { className: isSelected(item) ? "selected" : "" },
      ...fields.map((field) => createCell("td", field, field.renderCell(item))),
    );
  const body = createElement("tbody");
  const moreLink = createLink("", () => appendRows(200));
  function appendRows(count) {
    body.append(...items.slice(body.rows.length, body.rows.length + count).map(createRow));
    moreLink.textContent = `Show more (${(items.length - body.rows.length).toLocaleString("en")} left)`;
    if (body.rows.length === items.length) moreLink.remove();
  }
  const header = createElement("tr", {}, ...fields.map((field) => createCell("th", field, field.title)));
  const table = createElement("table", {}, createElement("thead", {}, header), body);
  const node = createElement("div", { className: "scroll" }, table, moreLink);
  appendRows(pageSize);
  return node;
}

/** Draws rows as a grid of images. In grayscale, high values are dark. */
function createMosaic(rowCount, imagesPerLine, getValues) {
  const { height, width, channels, low, high } = content.image;
  const canvas = createElement("canvas", { width: imagesPerLine * width, height: (rowCount / imagesPerLine) * height });
  const context = canvas.getContext("2d");
  const tile = context.createImageData(width, height);
  for (let row = 0; row < rowCount; row++) {
    const values = getValues(row);
    for (let pixel = 0; pixel < width * height; pixel++) {
      for (let channel = 0; channel < 3; channel++) {
        const level = (values[pixel * channels + (channel % channels)] - low) / (high - low);
        tile.data[4 * pixel + channel] = 255 * (channels === 1 ? 1 - level : level);
      }
      tile.data[4 * pixel + 3] = Number.isNaN(values[pixel * channels]) ? 0 : 255;
    }
    context.putImageData(tile, (row % imagesPerLine) * width, Math.floor(row / imagesPerLine) * height);
  }
  return canvas;
}

const createVectorImage = (values) => createMosaic(1, 1, () => values);

/** Creates the image that the caller gave for a row or else, if the rows are pixels, draws it. */
function createRowImage(row) {
  const image = imageOfRow.get(row);
  if (image) return createElement("img", { src: image.src, alt: `Row ${row}`, className: image.width < 28 ? "pixelated" : "" });
  const example = exampleOfRow.get(row);
  return content.image && example !== undefined ? createVectorImage(getRow(examples.values, example)) : "";
}

const createFigure = (caption, image) =>
  createElement("figure", {}, image, createElement("figcaption", { className: "muted" }, caption));
