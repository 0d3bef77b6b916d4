// A camera that orbits a target, with z up, and the gestures that move it.

const FOCAL = 2.4; // in half-heights of the view: 45 degrees
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The middle and size of the box that holds most points, so that strays do not set the view.
function boundsOf(positions) {
  const count = positions.length / 3;
  const step = Math.ceil(count / 20000);
  const spans = [0, 1, 2].map((axis) => {
    const values = new Float32Array(Math.ceil(count / step)).map((_, i) => positions[3 * i * step + axis]).sort();
    const strays = Math.floor(values.length / 200);
    return [values[strays], values.at(-1 - strays)];
  });
  return { middle: spans.map(([low, high]) => (low + high) / 2), size: spans.map(([low, high]) => high - low) };
}

class Camera {
  constructor(canvas, bounds) {
    Object.assign(this, { canvas, bounds, radius: Math.hypot(...bounds.size) / 2 || 1 });
    this.reset();
  }

  get aspect() {
    return this.canvas.clientWidth / this.canvas.clientHeight;
  }

  reset(yaw = -0.5, pitch = 0.6) {
    Object.assign(this, { yaw, pitch, target: this.bounds.middle, distance: 0 });
    // Step back until every corner of the bounds is in view.
    const { right, up, ahead } = this.frame();
    const needed = [0, 1, 2, 3, 4, 5, 6, 7].map((signs) => {
      const corner = this.bounds.size.map((side, axis) => side * (signs & (1 << axis) ? 0.5 : -0.5));
      const across = Math.max(Math.abs(dot(corner, right)) / this.aspect, Math.abs(dot(corner, up)));
      return 1.08 * FOCAL * across - dot(corner, ahead);
    });
    this.distance = Math.max(1.2 * this.radius, ...needed);
  }

  // The eye, and the directions that are right, up and ahead for it.
  frame() {
    const [cosYaw, sinYaw] = [Math.cos(this.yaw), Math.sin(this.yaw)];
    const [cosPitch, sinPitch] = [Math.cos(this.pitch), Math.sin(this.pitch)];
    const ahead = [-sinYaw * cosPitch, cosYaw * cosPitch, -sinPitch];
    const eye = this.target.map((value, axis) => value - this.distance * ahead[axis]);
    return { eye, right: [cosYaw, sinYaw, 0], up: [-sinYaw * sinPitch, cosYaw * sinPitch, cosPitch], ahead };
  }

  orbit(dx, dy) {
    this.yaw -= dx / 200;
    this.pitch = clamp(this.pitch + dy / 200, -Math.PI / 2, Math.PI / 2);
  }

  pan(dx, dy) {
    const { right, up } = this.frame();
    const pixel = (2 * this.distance) / (FOCAL * this.canvas.clientHeight);
    this.target = this.target.map((value, axis) => value + pixel * (dy * up[axis] - dx * right[axis]));
  }

  zoom(factor) {
    this.distance = clamp(this.distance * factor, this.radius / 10000, this.radius * 100);
  }

  // The visible point nearest the eye among those within a few pixels of (x, y), or -1.
  pick(positions, colours, x, y) {
    const { eye, right, up, ahead } = this.frame();
    const [halfWidth, halfHeight] = [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
    const offset = [0, 0, 0];
    let [best, nearest] = [-1, Infinity];
    for (let point = 0; point < positions.length / 3; point++) {
      for (let axis = 0; axis < 3; axis++) offset[axis] = positions[3 * point + axis] - eye[axis];
      const depth = dot(offset, ahead);
      if (depth <= 0 || depth >= nearest || colours[4 * point + 3] === 0) continue;
      const scale = (FOCAL * halfHeight) / depth;
      const miss = Math.hypot(halfWidth + scale * dot(offset, right) - x, halfHeight - scale * dot(offset, up) - y);
      if (miss < 6) [best, nearest] = [point, depth];
    }
    return best;
  }

  listen(onMove) {
    const pointers = new Map();
    this.canvas.oncontextmenu = (event) => event.preventDefault();
    this.canvas.onpointerdown = (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, event);
    };
    this.canvas.onpointerup = this.canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
    this.canvas.onpointermove = (event) => {
      const last = pointers.get(event.pointerId);
      if (!last) return;
      pointers.set(event.pointerId, event);
      const [dx, dy] = [event.x - last.x, event.y - last.y];
      const otherFinger = [...pointers.values()].find((pointer) => pointer !== event);
      if (otherFinger) {
        const gap = (finger) => Math.hypot(finger.x - otherFinger.x, finger.y - otherFinger.y) || 1;
        this.zoom(gap(last) / gap(event));
        this.pan(dx / 2, dy / 2);
      } else if (event.buttons === 1 && !event.shiftKey) {
        this.orbit(dx, dy);
      } else {
        this.pan(dx, dy);
      }
      onMove();
    };
    this.canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(clamp(event.deltaY, -200, 200) / 700));
      onMove();
    };
  }
}
