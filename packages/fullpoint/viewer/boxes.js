// Boxes, drawn over the points on a canvas of their own, with their legend.

// A corner's bits say: at the front, on the left, at the top. A cross marks the front face.
const BOX_EDGES = [0, 1, 2, 3, 4, 5, 6, 7].flatMap((from) =>
  [1, 2, 4].filter((bit) => !(from & bit)).map((bit) => [from, from | bit]),
);
const FRONT_CROSS = [[1, 7], [3, 5]];
const FIRST_LEAST_SCORE = 0.3;

function cornersOf({ centre, size, yaw }, stretch) {
  return [0, 1, 2, 3, 4, 5, 6, 7].map((bits) => {
    const [along, across, up] = size.map((side, axis) => side * (bits & (1 << axis) ? 0.5 : -0.5));
    const [cos, sin] = [Math.cos(yaw), Math.sin(yaw)];
    const offset = [along * cos - across * sin, along * sin + across * cos, up];
    return offset.map((value, axis) => (centre[axis] + value) * stretch[axis]);
  });
}

class BoxOverlay {
  constructor({ classes, boxes }, stretch, panel, onChange) {
    this.canvas = element("canvas", "overlay");
    this.classes = classes.map((entry) => ({ ...entry, shown: true }));
    this.boxes = boxes.map((box) => ({ ...box, corners: cornersOf(box, stretch) }));
    this.boxes.sort((a, b) => b.score - a.score);
    this.haveHeadings = boxes.some((box) => box.yaw);

    const legend = panel.querySelector("div");
    for (const entry of this.classes.filter(({ count }) => count)) {
      entry.tally = element("span", "share");
      const row = legendRow(entry, entry.tally, (shown) => {
        entry.shown = shown;
        onChange();
      });
      legend.append(row);
    }
    this.least = panel.querySelector("input");
    this.leastText = panel.querySelector("output");
    const best = this.boxes[0]?.score ?? null;
    this.least.value = best >= FIRST_LEAST_SCORE ? FIRST_LEAST_SCORE : 0;
    this.least.oninput = onChange;
    this.least.parentElement.hidden = best === null;
    panel.hidden = false;
  }

  draw(camera) {
    const least = +this.least.value;
    const passing = this.boxes.filter((box) => !least || box.score === null || box.score >= least);
    this.leastText.value = least.toFixed(2);
    this.classes.forEach(({ tally, count }, place) => {
      if (tally) tally.textContent = `${passing.filter((box) => box.class === place).length} of ${count}`;
    });

    const { clientWidth: width, clientHeight: height } = this.canvas;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const { eye, right, up, ahead } = camera.frame();
    const near = camera.distance / 100;
    const seen = (corner) => [right, up, ahead].map((axis) => dot(corner, axis) - dot(eye, axis));
    const focal = (FOCAL * height) / 2;
    const pixel = ([x, y, depth]) => [width / 2 + (focal * x) / depth, height / 2 - (focal * y) / depth];
    const cut = (end, other) => {
      const share = end[2] >= near ? 0 : (near - end[2]) / (other[2] - end[2]); // of the edge, behind the eye
      return end.map((value, axis) => value + share * (other[axis] - value));
    };

    const captions = [];
    for (const box of passing.filter((box) => this.classes[box.class].shown)) {
      const { name, colour } = this.classes[box.class];
      const corners = box.corners.map(seen);
      for (const [edges, lineWidth] of [[BOX_EDGES, 2], [this.haveHeadings ? FRONT_CROSS : [], 1]]) {
        Object.assign(pen, { lineWidth, strokeStyle: colour }).beginPath();
        for (const [from, to] of edges.map((edge) => edge.map((corner) => corners[corner]))) {
          if (Math.max(from[2], to[2]) < near) continue;
          pen.moveTo(...pixel(cut(from, to)));
          pen.lineTo(...pixel(cut(to, from)));
        }
        pen.stroke();
      }
      const [highest] = corners.filter((corner) => corner[2] >= near).map(pixel).sort((a, b) => a[1] - b[1]);
      const text = box.score === null ? name : `${name} ${box.score.toFixed(2)}`;
      if (highest) captions.push({ text, colour, x: highest[0], y: highest[1] - 4 });
    }
    writeCaptions(pen, captions);
  }
}

// Where two captions would collide, the earlier one stays.
function writeCaptions(pen, captions) {
  Object.assign(pen, { font: "600 12px system-ui, sans-serif", textAlign: "center", textBaseline: "bottom" });
  const written = [];
  for (const { text, colour, x, y } of captions) {
    const half = pen.measureText(text).width / 2 + 3;
    if (written.some((other) => Math.abs(other.x - x) < other.half + half && Math.abs(other.y - y) < 15)) continue;
    written.push({ x, y, half });
    pen.fillStyle = "#101318cc";
    pen.fillRect(x - half, y - 14, 2 * half, 15);
    pen.fillStyle = colour;
    pen.fillText(text, x, y);
  }
}
