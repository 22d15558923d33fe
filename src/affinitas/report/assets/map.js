// The map: a canvas that pans, zooms, and tells which row is under the pointer.

const css = (name) => getComputedStyle(document.body).getPropertyValue(name);

class Scatter {
  /** The view is the point of the unit square at the centre, and a magnification. */
  view = { x: 0.5, y: 0.5, zoom: 1 };
  lit = null;
  marked = -1;
  scale = { x: 1, y: 1 };
  all = range(0, rows.count);

  constructor(canvas, { onHover, onPick }) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.redraw();

    let travelled = 0;
    let last = null;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      [travelled, last] = [0, event];
    };
    canvas.onpointermove = (event) => {
      if (!last) return onHover(this.rowAt(event), event);
      const [dx, dy] = [event.clientX - last.clientX, event.clientY - last.clientY];
      [travelled, last] = [travelled + Math.hypot(dx, dy), event];
      this.view.x -= dx / this.scale.x;
      this.view.y += dy / this.scale.y;
      onHover(-1);
      this.redraw();
    };
    canvas.onlostpointercapture = () => (last = null);
    canvas.onpointerleave = () => onHover(-1);
    canvas.onclick = (event) => travelled < 5 && onPick(this.rowAt(event));
    canvas.onwheel = (event) => {
      event.preventDefault();
      onHover(-1);
      this.zoom(2 ** (-event.deltaY / 300), event.offsetX, event.offsetY);
    };
  }

  /** Show these rows (or all, for null) in colour, and the others faintly. */
  light(lit) {
    this.lit = lit;
    this.mark(-1);
  }

  mark(row) {
    this.marked = row;
    const [x, y] = [this.left(row), this.top(row)];
    if (x < 0 || x > this.width || y < 0 || y > this.height) {
      Object.assign(this.view, { x: rows.x[row], y: rows.y[row] });
    }
    this.redraw();
  }

  fit() {
    this.view = { x: 0.5, y: 0.5, zoom: 1 };
    this.redraw();
  }

  /** Magnify, keeping the given pixel where it is. */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const zoom = clamp(this.view.zoom * factor, 0.5, 1e4);
    const shift = 1 - this.view.zoom / zoom;
    this.view.x += (shift * (x - this.width / 2)) / this.scale.x;
    this.view.y -= (shift * (y - this.height / 2)) / this.scale.y;
    this.view.zoom = zoom;
    this.measure();
    this.redraw();
  }

  left = (row) => this.width / 2 + (rows.x[row] - this.view.x) * this.scale.x;
  top = (row) => this.height / 2 - (rows.y[row] - this.view.y) * this.scale.y;

  measure() {
    [this.width, this.height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const { shape, axes } = data.map;
    const margin = axes ? 110 : 70;
    let [x, y] = [this.width - margin, this.height - margin];
    if (shape) [x, y] = [Math.min(x, y / shape), Math.min(y, x * shape)];
    this.scale = { x: x * this.view.zoom, y: y * this.view.zoom };
  }

  rowAt({ offsetX, offsetY }) {
    let [found, nearest] = [-1, 14 ** 2];
    for (let row = 0; row < rows.count; row++) {
      const squared = (this.left(row) - offsetX) ** 2 + (this.top(row) - offsetY) ** 2;
      if (squared < nearest) [found, nearest] = [row, squared];
    }
    return found;
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.draw();
    });
  }

  draw() {
    this.measure();
    const { canvas, pen, width, height } = this;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${css("font-family")}`;
    pen.lineJoin = "round";
    if (data.map.axes) this.grid();

    const seen = (row) => {
      const [x, y] = [this.left(row), this.top(row)];
      return x > -9 && x < width + 9 && y > -9 && y < height + 9;
    };
    const visible = this.all.filter(seen);
    const lit = this.lit?.filter(seen) ?? visible;
    const radius = (count) => clamp(18 / count ** 0.26, 0.8, 4);
    if (this.lit) this.dots(visible, radius(visible.length), 0.13);
    if (lit.length <= 3000) this.spokes(lit);
    this.dots(lit, radius(Math.sqrt(lit.length * visible.length)), 0.85);

    const present = new Set(lit.map((row) => rows.cluster[row]));
    const starred = bySize.filter(({ id, start }) => present.has(id) && seen(start));
    this.stars(starred.slice(0, 1500));
    this.labels(starred.slice(0, 300));
    if (this.marked >= 0) this.ring(this.marked);
  }

  grid() {
    const { pen, width, height } = this;
    const { low, span, axes, geographic } = data.map;
    [pen.strokeStyle, pen.fillStyle] = [css("--wash"), css("--faint")];
    const ticks = (axis, centre, scale, length) => {
      const given = data.map.ticks[axis];
      if (given) return given.map(([value, at]) => [value, length / 2 + (at - centre) * scale]);
      const pixels = scale / span[axis];
      const middle = low[axis] + centre * span[axis];
      const power = 10 ** Math.floor(Math.log10(70 / pixels));
      const step = power * [1, 2, 5, 10].find((times) => times * power * pixels >= 70);
      const first = Math.ceil((middle - length / 2 / pixels) / step);
      return range(0, Math.ceil(length / pixels / step)).map((i) => {
        const value = (first + i) * step;
        return [Number(value.toPrecision(12)), length / 2 + (value - middle) * pixels];
      });
    };
    for (const [value, x] of ticks(0, this.view.x, this.scale.x, width)) {
      const wrapped = geographic && Math.abs(value) > 180;
      const text = wrapped ? number(value - 360 * Math.round(value / 360)) : value;
      pen.strokeRect(Math.round(x) + 0.5, -1, 0, height + 2);
      if (x > 40) pen.fillText(text, x + 4, height - 6);
    }
    for (const [value, y] of ticks(1, this.view.y, this.scale.y, height)) {
      if (geographic && Math.abs(value) > 90) continue;
      pen.strokeRect(-1, Math.round(height - y) + 0.5, width + 2, 0);
      if (y > 20 && y < height - 45) pen.fillText(value, 6, height - y - 4);
    }
    pen.fillText(`↑ ${axes[1]}`, 6, 18);
    pen.fillText(`${axes[0]} →`, width - pen.measureText(`${axes[0]} →`).width - 8, height - 24);
  }

  spokes(shown) {
    const { pen } = this;
    [pen.globalAlpha, pen.lineWidth] = [clamp(5 / Math.sqrt(shown.length), 0.12, 0.35), 0.75];
    for (const row of shown) {
      const { start, colour } = clusterOf(row);
      pen.strokeStyle = colour;
      pen.beginPath();
      pen.moveTo(this.left(start), this.top(start));
      pen.lineTo(this.left(row), this.top(row));
      pen.stroke();
    }
  }

  dots(shown, radius, alpha) {
    const { pen } = this;
    pen.globalAlpha = alpha;
    let current = -1;
    for (const row of shown) {
      if (rows.cluster[row] !== current) {
        current = rows.cluster[row];
        pen.fillStyle = clusters[current].colour;
      }
      const x = this.left(row);
      const y = this.top(row);
      // Squares are several times quicker, and at this size look the same.
      if (radius < 1.5) pen.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
      else {
        pen.beginPath();
        pen.arc(x, y, radius, 0, 2 * Math.PI);
        pen.fill();
      }
    }
    pen.globalAlpha = 1;
  }

  stars(shown) {
    const { pen } = this;
    this.reach = clamp(26 / shown.length ** 0.28, 3.5, 11);
    [pen.strokeStyle, pen.lineWidth] = [css("--ink"), this.reach / 9];
    for (const { start, colour } of shown) {
      pen.beginPath();
      for (let corner = 0; corner < 10; corner++) {
        const [length, angle] = [this.reach * (corner % 2 ? 0.45 : 1), (corner * Math.PI) / 5];
        pen.lineTo(
          this.left(start) + length * Math.sin(angle),
          this.top(start) - length * Math.cos(angle),
        );
      }
      pen.closePath();
      pen.fillStyle = colour;
      pen.fill();
      pen.stroke();
    }
  }

  /** The larger clusters are labelled first; one that would crowd them waits for a closer view. */
  labels(shown) {
    const { pen } = this;
    const taken = [];
    const [ink, paper] = [css("--ink"), css("--paper")];
    const air = shown.length > 30 ? 16 : 2;
    for (const { name, start, id } of shown) {
      const letters = [...(rows.named || shown.length <= 12 ? name : String(id))];
      const text = letters.length > 26 ? `${letters.slice(0, 25).join("")}…` : letters.join("");
      const half = pen.measureText(text).width / 2 + 3;
      const x = clamp(this.left(start), half, this.width - half);
      const y = this.top(start) - this.reach - 6;
      const crowds = (other) =>
        Math.abs(other.x - x) < other.half + half + air && Math.abs(other.y - y) < 16 + 1.5 * air;
      if (taken.some(crowds)) continue;
      taken.push({ x, y, half });
      [pen.fillStyle, pen.globalAlpha] = [paper, 0.82];
      pen.beginPath();
      pen.roundRect(x - half, y - 12, 2 * half, 16, 4);
      pen.fill();
      [pen.fillStyle, pen.globalAlpha] = [ink, 1];
      pen.fillText(text, x - half + 3, y);
    }
  }

  ring(row) {
    const { pen } = this;
    [pen.strokeStyle, pen.lineWidth] = [css("--ink"), 2];
    pen.beginPath();
    pen.arc(this.left(row), this.top(row), 8, 0, 2 * Math.PI);
    pen.stroke();
  }
}
