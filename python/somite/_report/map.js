// Draws the map on its canvas, and finds the unit under the pointer.

/** Returns a label's height in lines, including the padding between labels. */
const getLabelHeight = (text) => text.split("\n").length + 0.3;

/** Returns offsets, in lines, that center on each unit a stack of its labels up to `maxHeight`. */
function computeStackOffsets(labels, maxHeight) {
  const stackHeights = new Map();
  const centers = labels.map(([unit, text]) => {
    const [above, lines] = [stackHeights.get(unit) ?? 0, getLabelHeight(text)];
    if (above + lines > maxHeight) return NaN;
    stackHeights.set(unit, above + lines);
    return above + lines / 2;
  });
  return labels.map(([unit], i) => centers[i] - stackHeights.get(unit) / 2);
}

class MapView {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    // Selecting a unit changes only the highlights, so the rendered layer is cached.
    this.layerCanvas = createElement("canvas");
    this.selected = -1;
    this.highlighted = [];
  }

  showLayer(layer = this.layer) {
    this.layer = layer;
    const [left, right, top, bottom] = (layer.tree ?? grid).bounds;
    this.canvas.style.aspectRatio = (right - left) / (bottom - top);
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.step = Math.min((width - 8) / (right - left), (height - 8) / (bottom - top));
    this.left = (width - this.step * (left + right)) / 2;
    this.top = (height - this.step * (top + bottom)) / 2;
    for (const canvas of [this.canvas, this.layerCanvas]) {
      canvas.width = Math.max(1, Math.round(width * devicePixelRatio));
      canvas.height = Math.max(1, Math.round(height * devicePixelRatio));
      canvas.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
    }
    const context = this.layerCanvas.getContext("2d");
    if (layer.tree) this.drawBorders(context, layer.borders, Math.min(1.3, this.step / 8));
    this.drawCells(context);
    if (layer.getThumbnail) this.drawThumbnails(context);
    if (grid.toroidal && !layer.tree) this.drawTorusOutline(context);
    if (layer.borders && !layer.tree) this.drawBorders(context, layer.borders, 1.3);
    if (layer.labels) this.drawLabels(context, layer.labels, layer.bold);
    this.drawHighlights();
  }

  toPixels(x, y) {
    return [this.left + this.step * x, this.top + this.step * y];
  }

  getCenter(unit) {
    const { positions } = this.layer.tree ?? grid;
    return this.toPixels(positions[2 * unit], positions[2 * unit + 1]);
  }

  /** Returns the unit under a mouse event, or -1. */
  findUnit({ offsetX, offsetY }) {
    let nearest = -1;
    let minDistance = this.step * Math.hypot(...grid.cellVertices[0]);
    for (let unit = 0; unit < unitCount; unit++) {
      const [x, y] = this.getCenter(unit);
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < minDistance) [nearest, minDistance] = [unit, distance];
    }
    return nearest;
  }

  traceCell(context, unit) {
    const [x, y] = this.getCenter(unit);
    context.beginPath();
    if (this.layer.tree) context.arc(x, y, this.step * this.layer.tree.radii[unit], 0, 2 * Math.PI);
    else for (const [dx, dy] of grid.cellVertices) context.lineTo(x + this.step * dx, y + this.step * dy);
    context.closePath();
  }

  drawCells(context) {
    const isLarge = this.step > 14;
    context.lineWidth = isLarge ? 1 : 0.6;
    for (let unit = 0; unit < unitCount; unit++) {
      this.traceCell(context, unit);
      context.fillStyle = this.layer.getColor(unit);
      context.strokeStyle = this.layer.tree ? "#1c243070" : isLarge ? "#ffffff70" : context.fillStyle;
      context.fill();
      context.stroke();
    }
  }

  drawThumbnails(context) {
    context.imageSmoothingQuality = "high";
    for (let unit = 0; unit < unitCount; unit++) {
      const source = this.layer.getThumbnail(unit);
      if (!source) continue;
      const [x, y] = this.getCenter(unit);
      const [width, height] = source.slice(3);
      const scale = (0.82 * this.step) / Math.max(width, height);
      const [w, h] = [scale * width, scale * height];
      context.imageSmoothingEnabled = scale < 2;
      context.drawImage(...source, x - w / 2, y - h / 2, w, h);
    }
  }

  drawBorders(context, coordinates, lineWidth) {
    Object.assign(context, { strokeStyle: "#1c2430", lineWidth, lineCap: "round" });
    context.beginPath();
    for (let i = 0; i < coordinates.length; i += 4) {
      context.moveTo(...this.toPixels(coordinates[i], coordinates[i + 1]));
      context.lineTo(...this.toPixels(coordinates[i + 2], coordinates[i + 3]));
    }
    context.stroke();
  }

  drawTorusOutline(context) {
    const [left, right, top, bottom] = grid.bounds;
    context.save();
    Object.assign(context, { strokeStyle: "#1c2430", lineWidth: 1 });
    context.setLineDash([5, 4]);
    context.strokeRect(...this.toPixels(left, top), this.step * (right - left), this.step * (bottom - top));
    context.restore();
  }

  /** Draws each `[unit, text]` on its unit, unless it would overlap an earlier label. */
  drawLabels(context, labels, bold) {
    const size = bold ? 13 : Math.max(9, Math.min(this.step / 7, 12));
    const lineHeight = bold ? 19 : 1.05 * size;
    Object.assign(context, {
      font: `${bold ? 600 : 400} ${size}px system-ui, sans-serif`,
      textAlign: "center",
      textBaseline: "middle",
    });
    const offsets = computeStackOffsets(labels, (0.98 * this.step) / lineHeight);
    const boxes = [];
    labels.forEach(([unit, text], i) => {
      const lines = text.split("\n");
      const halfWidth = Math.max(...lines.map((line) => context.measureText(line).width)) / 2 + (bold ? 5 : 2);
      const halfHeight = ((bold ? lines.length : getLabelHeight(text)) * lineHeight) / 2;
      let [centerX, centerY] = this.getCenter(unit);
      // In a tree, a label would hide its disk, which may be a whole cluster.
      if (this.layer.tree) centerY -= this.step * this.layer.tree.radii[unit] + halfHeight + 1;
      const x = Math.max(halfWidth, Math.min(centerX, this.canvas.clientWidth - halfWidth));
      const isFree = (y) =>
        boxes.every((box) => Math.abs(box.x - x) >= box.halfWidth + halfWidth ||
          Math.abs(box.y - y) > box.halfHeight + halfHeight - 0.5);
      const y = [this.layer.tree ? 0 : offsets[i], 0, 1.3, -1.3]
        .filter((offset) => Math.abs(offset) * lineHeight < 0.4 * this.step)
        .map((offset) => centerY + offset * lineHeight)
        .find(isFree);
      if (y === undefined) return;
      boxes.push({ x, y, halfWidth, halfHeight });
      if (bold) {
        context.fillStyle = "#ffffffe6";
        context.beginPath();
        context.roundRect(x - halfWidth, y - halfHeight - 1, 2 * halfWidth, 2 * halfHeight, 4);
        context.fill();
      }
      context.fillStyle = "#111";
      lines.forEach((line, number) => context.fillText(line, x, y + (number - (lines.length - 1) / 2) * lineHeight));
    });
  }

  drawHighlights() {
    const { context, canvas } = this;
    context.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    context.drawImage(this.layerCanvas, 0, 0, canvas.clientWidth, canvas.clientHeight);
    context.lineJoin = "round";
    const drawOutlines = (units, color, width) => {
      Object.assign(context, { strokeStyle: color, lineWidth: width });
      for (const unit of units) {
        this.traceCell(context, unit);
        context.stroke();
      }
    };
    drawOutlines(this.highlighted, "#f08c00", Math.min(2.5, this.step / 5));
    if (this.selected < 0) return;
    drawOutlines([this.selected], "#fff", 6);
    drawOutlines([this.selected], "#d1004f", 3);
  }
}
