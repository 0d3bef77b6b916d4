// Colourings: from their stored values to a colour for each point, and their legends.

function decoded(text, ArrayType) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new ArrayType(bytes.buffer);
}

// Strings among the children become text nodes, so no name is ever read as HTML.
function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function legendRow({ name, colour }, tally, onToggle) {
  const swatch = element("span", "swatch");
  swatch.style.background = colour;
  const row = element("button", "", swatch, element("span", "name", name), tally);
  row.ariaPressed = true;
  row.onclick = () => onToggle((row.ariaPressed = row.ariaPressed !== "true"));
  return row;
}

function channelsOf(hex) {
  return [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16));
}

// Four bytes a point. An alpha of zero hides the point.
function lookedUp(values, table) {
  const packed = new Uint32Array(Uint8Array.from(table.flat()).buffer);
  return new Uint8Array(new Uint32Array(values).map((value) => packed[value]).buffer);
}

function rgbColouring({ values }) {
  const rgb = decoded(values, Uint8Array);
  const rgba = new Uint8Array((rgb.length / 3) * 4).fill(255);
  for (let i = 0; i < rgb.length; i++) rgba[i + Math.floor(i / 3)] = rgb[i];
  return { colours: () => rgba, legend: () => [] };
}

function rampColouring({ values, stops, gap, low, high }) {
  const levels = decoded(values, Uint8Array);
  const table = Array.from({ length: 255 }, (_, level) => {
    const place = (level / 254) * (stops.length - 1);
    const [below, above] = [Math.floor(place), Math.ceil(place)].map((stop) => channelsOf(stops[stop]));
    return [...below.map((channel, i) => channel + (above[i] - channel) * (place % 1)), 255];
  });
  table.push([...channelsOf(gap), 255]);
  const bar = element("div", "ramp");
  bar.style.background = `linear-gradient(to right, ${stops})`;
  const ends = element("div", "ends", element("span", "", low), element("span", "", high));
  return { colours: () => lookedUp(levels, table), legend: () => [bar, ends] };
}

function categoryColouring({ name, values, entries }, onChange) {
  const places = decoded(values, Uint16Array);
  const table = entries.map((entry) => [...channelsOf(entry.colour), 255]);
  const rows = entries.map((entry, place) => {
    const percent = (100 * entry.points) / places.length;
    const share = element("span", "share", percent < 0.1 ? "<0.1%" : `${percent.toFixed(1)}%`);
    const row = legendRow(entry, share, (shown) => {
      table[place][3] = 255 * shown;
      onChange();
    });
    row.title = `${entry.points.toLocaleString("en")} of the points on this page. Click to hide or show them.`;
    return row;
  });
  return {
    colours: () => lookedUp(places, table),
    legend: () => rows,
    describe: (point) => `${name}: ${entries[places[point]].name}`,
  };
}

const COLOURINGS = { rgb: rgbColouring, ramp: rampColouring, categories: categoryColouring };
