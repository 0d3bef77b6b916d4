// Drawing in two passes: round points, then eye-dome lighting, which darkens what lies behind its neighbours
// and so shows shape without normals.

const POINT_VERTEX = `
  layout(location = 0) in vec3 position;
  layout(location = 1) in vec4 colour;
  uniform vec3 eye, right, up, ahead;
  uniform vec2 focal;
  uniform float unit, size, smallest;
  out vec3 shade;
  void main() {
    vec3 offset = position - eye;
    float depth = dot(offset, ahead);
    float logDepth = log2(depth / unit) / 16.0; // even precision from near to far
    gl_Position = vec4(focal * vec2(dot(offset, right), dot(offset, up)) / depth, logDepth, 1.0);
    if (depth <= 0.0 || colour.a == 0.0) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
    gl_PointSize = clamp(size / depth, smallest, 8.0 * smallest);
    shade = colour.rgb;
  }`;
const POINT_FRAGMENT = `
  in vec3 shade;
  out vec4 pixel;
  void main() {
    if (length(gl_PointCoord - 0.5) > 0.55) discard;
    pixel = vec4(shade, 1.0);
  }`;
const SCREEN_VERTEX = `
  void main() { gl_Position = vec4(gl_VertexID == 1 ? 3.0 : -1.0, gl_VertexID == 2 ? 3.0 : -1.0, 0.0, 1.0); }`;
const LIGHT_FRAGMENT = `
  uniform highp sampler2D colours, depths;
  uniform float strength, reach;
  out vec4 pixel;
  float depthAt(vec2 offset) {
    return texture(depths, (gl_FragCoord.xy + reach * offset) / vec2(textureSize(depths, 0))).r;
  }
  float behind(float here, vec2 offset) { return clamp(32.0 * (here - depthAt(offset)), 0.0, 0.03); }
  void main() {
    float here = depthAt(vec2(0));
    float shadow = 0.0;
    for (float turn = 0.0; turn < 12.0; turn++) { // a spiral: near turns draw outlines, far ones soft shadows
      shadow += behind(here, (1.0 + 0.5 * turn) * vec2(cos(2.4 * turn), sin(2.4 * turn)));
    }
    vec4 colour = texelFetch(colours, ivec2(gl_FragCoord.xy), 0);
    pixel = vec4(colour.rgb * exp(-3.0 * strength * shadow), colour.a);
  }`;

class Renderer {
  constructor(gl, positions) {
    Object.assign(this, { gl, count: positions.length / 3 });
    this.points = this.program(POINT_VERTEX, POINT_FRAGMENT);
    this.light = this.program(SCREEN_VERTEX, LIGHT_FRAGMENT);
    this.frame = gl.createFramebuffer();
    this.textures = [gl.createTexture(), gl.createTexture()];
    this.attributes = gl.createVertexArray();
    gl.bindVertexArray(this.attributes);
    this.bindAttribute(0, 3, gl.FLOAT);
    gl.bufferData(gl.ARRAY_BUFFER, positions, gl.STATIC_DRAW);
    this.bindAttribute(1, 4, gl.UNSIGNED_BYTE); // it stays bound, for setColours
    gl.enable(gl.DEPTH_TEST);
  }

  setColours(colours) {
    this.gl.bufferData(this.gl.ARRAY_BUFFER, colours, this.gl.DYNAMIC_DRAW);
  }

  // `spacing` is the usual distance between points; `size` and `shading` are factors around 1.
  draw(camera, { spacing, size, shading }) {
    const { gl } = this;
    this.fitCanvas();
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.frame);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    this.use(this.points, {
      ...camera.frame(),
      focal: [FOCAL / camera.aspect, FOCAL],
      unit: [camera.distance],
      size: [(size * spacing * FOCAL * gl.canvas.height) / 2],
      smallest: [Math.max(1, 2 * size * devicePixelRatio)],
    });
    gl.bindVertexArray(this.attributes);
    gl.drawArrays(gl.POINTS, 0, this.count);

    gl.bindFramebuffer(gl.FRAMEBUFFER, null);
    gl.clear(gl.DEPTH_BUFFER_BIT);
    this.use(this.light, { strength: [shading], reach: [devicePixelRatio] });
    gl.uniform1i(gl.getUniformLocation(this.light, "depths"), 1);
    gl.bindVertexArray(null);
    gl.drawArrays(gl.TRIANGLES, 0, 3);
  }

  fitCanvas() {
    const { gl } = this;
    const { canvas } = gl;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.ceil(side * devicePixelRatio));
    if (width === this.width && height === this.height) return;
    for (const sized of [this, canvas]) Object.assign(sized, { width, height });
    gl.viewport(0, 0, width, height);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.frame);
    [
      [gl.COLOR_ATTACHMENT0, gl.RGBA8, gl.RGBA, gl.UNSIGNED_BYTE],
      [gl.DEPTH_ATTACHMENT, gl.DEPTH_COMPONENT24, gl.DEPTH_COMPONENT, gl.UNSIGNED_INT],
    ].forEach(([attachment, storage, format, type], unit) => {
      gl.activeTexture(gl.TEXTURE0 + unit);
      gl.bindTexture(gl.TEXTURE_2D, this.textures[unit]);
      gl.texImage2D(gl.TEXTURE_2D, 0, storage, width, height, 0, format, type, null);
      for (const filter of [gl.TEXTURE_MIN_FILTER, gl.TEXTURE_MAG_FILTER]) gl.texParameteri(gl.TEXTURE_2D, filter, gl.NEAREST);
      for (const wrap of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, wrap, gl.CLAMP_TO_EDGE);
      gl.framebufferTexture2D(gl.FRAMEBUFFER, attachment, gl.TEXTURE_2D, this.textures[unit], 0);
    });
  }

  bindAttribute(location, size, type) {
    const { gl } = this;
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, type, true, 0, 0);
  }

  program(vertexSource, fragmentSource) {
    const { gl } = this;
    const program = gl.createProgram();
    for (const [type, source] of [[gl.VERTEX_SHADER, vertexSource], [gl.FRAGMENT_SHADER, fragmentSource]]) {
      const shader = gl.createShader(type);
      gl.shaderSource(shader, `#version 300 es\nprecision highp float;${source}`);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.linkProgram(program);
    if (!gl.getProgramParameter(program, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(program));
    return program;
  }

  use(program, uniforms) {
    this.gl.useProgram(program);
    for (const [name, values] of Object.entries(uniforms)) {
      this.gl[`uniform${values.length}fv`](this.gl.getUniformLocation(program, name), values);
    }
  }
}
