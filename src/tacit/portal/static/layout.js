// Places a graph's nodes in a frame, with d3-force. The same graph always comes out the same.

// A small graph is laid out from several starts, for about the work that a large one takes once.
const NODES_SIMULATED = 200;

function untangled(nodes, edges, aspect, start) {
  const turn = 2.4 + 0.7 * start;
  const bodies = nodes.map(({ id, size }, at) => ({ id, size, x: 20 * Math.sqrt(at) * Math.cos(at * turn), y: 20 * Math.sqrt(at) * Math.sin(at * turn) }));
  const links = edges.map((edge) => ({ ...edge }));
  d3.forceSimulation(bodies).stop().alphaDecay(0.03)
    .force("links", d3.forceLink(links).id((body) => body.id))
    .force("charge", d3.forceManyBody().strength(-150))
    .force("x", d3.forceX().strength(0.1 / aspect))
    .force("y", d3.forceY().strength(0.1 * aspect))
    .tick(120);
  return { bodies, crossings: crossings(links) };
}

function crossings(links) {
  const side = ({ source, target }, { x, y }) => Math.sign((target.x - source.x) * (y - source.y) - (target.y - source.y) * (x - source.x));
  const parts = (one, other) => side(one, other.source) * side(one, other.target) < 0;
  return links.reduce((count, one, at) => count + links.slice(at + 1).filter((other) => parts(one, other) && parts(other, one)).length, 0);
}

// Centres the bodies on zero along one axis, and widens their range towards `span`.
function stretch(bodies, axis, span) {
  const [low, high] = [Math.min, Math.max].map((end) => end(...bodies.map((body) => body[axis])));
  for (const body of bodies) body[axis] = (body[axis] - (low + high) / 2) * Math.min(span / (high - low), 3);
}

// Each node's place, from the frame's centre.
export function layOut(nodes, edges, width, height) {
  const starts = Math.min(Math.ceil(NODES_SIMULATED / nodes.length), 10);
  const tries = Array.from({ length: starts }, (_, start) => untangled(nodes, edges, width / height, start));
  const { bodies } = tries.reduce((best, next) => (next.crossings < best.crossings ? next : best));
  stretch(bodies, "x", width);
  stretch(bodies, "y", height);

  // Nodes then make room for their labels, and keep to the frame.
  const room = Math.min(Math.sqrt((width * height) / nodes.length), 130);
  const spacing = d3.forceSimulation(bodies).stop().force("room", d3.forceCollide((body) => 0.38 * room + body.size / 2));
  const within = (value, span) => Math.max(-span / 2, Math.min(value, span / 2));
  for (let step = 0; step < 80; step++) {
    spacing.tick();
    for (const body of bodies) Object.assign(body, { x: within(body.x, width), y: within(body.y, height - body.size) });
  }
  return bodies;
}
