// Joins the scene, the panel, the camera and the renderer.

const find = (selector) => document.querySelector(selector);

function show(scene, gl) {
  const positions = decoded(scene.positions, Float32Array).map((value, i) => value * scene.stretch[i % 3]);
  const bounds = boundsOf(positions);
  const [width, depth, height] = bounds.size;
  const surface = 1.5 * (width * depth + depth * height + height * width);
  const spacing = Math.sqrt(surface / (positions.length / 3));
  const camera = new Camera(gl.canvas, bounds);
  let renderer = new Renderer(gl, positions);
  let current, colours, pendingFrame;
  const boxes = scene.boxes && new BoxOverlay(scene.boxes, scene.stretch, find("#boxes"), redraw);
  if (boxes) gl.canvas.after(boxes.canvas);

  function redraw() {
    pendingFrame ??= requestAnimationFrame(() => {
      pendingFrame = null;
      renderer.draw(camera, { spacing, size: 2 ** find("#size").value, shading: +find("#shading").value });
      boxes?.draw(camera);
    });
  }

  function recolour() {
    colours = current.colours();
    renderer.setColours(colours);
    redraw();
  }

  function choose(colouring) {
    current = colouring;
    for (const other of colourings) other.button.ariaPressed = other === colouring;
    find("#legend").replaceChildren(...colouring.legend());
    recolour();
  }

  function centreOn(point) {
    camera.target = [...positions.subarray(3 * point, 3 * point + 3)];
    const coordinates = camera.target.map((value, axis) => {
      const original = scene.origin[axis] + value / scene.stretch[axis];
      return `${"xyz"[axis]} ${original.toFixed(axis < 2 ? scene.decimals : 3)}`;
    });
    const classes = colourings.flatMap((colouring) => colouring.describe?.(point) ?? []);
    find("#status").textContent = [...coordinates, ...classes].join(" · ");
    redraw();
  }

  const colourings = scene.colourings.map((stored) => {
    const button = element("button", "", stored.name);
    const colouring = { name: stored.name, button, ...COLOURINGS[stored.kind](stored, recolour) };
    button.onclick = () => choose(colouring);
    return colouring;
  });
  find("nav").append(...colourings.map((colouring) => colouring.button));
  const named = (name) => colourings.find((colouring) => colouring.name === name);
  choose(named("Prediction") ?? named("Truth") ?? colourings[0]);

  camera.listen(redraw);
  window.onresize = find("#size").oninput = find("#shading").oninput = redraw;
  for (const [button, angles] of [["#reset", []], ["#top", [0, Math.PI / 2]]]) {
    find(button).onclick = () => {
      camera.reset(...angles);
      redraw();
    };
  }
  gl.canvas.ondblclick = (event) => {
    const point = camera.pick(positions, colours, event.offsetX, event.offsetY);
    if (point >= 0) centreOn(point);
  };
  // A laptop that sleeps can lose the context. Preventing the default asks for it back.
  gl.canvas.addEventListener("webglcontextlost", (event) => event.preventDefault());
  gl.canvas.addEventListener("webglcontextrestored", () => {
    renderer = new Renderer(gl, positions);
    recolour();
  });
}

const scene = JSON.parse(find("#scene").textContent);
document.title = find("h1").textContent = scene.title;
find("#notes").textContent = scene.notes.join("\n");
const gl = find("canvas").getContext("webgl2", { antialias: false });
if (gl) show(scene, gl);
else find("#status").textContent = "This browser has no WebGL 2. Turn on graphics acceleration, or try another.";
