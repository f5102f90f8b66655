// Draws the graph with Cytoscape. Choosing a node dims all but its neighbours.

const container = document.querySelector("#graph");
const LABELS_AT_ONCE = 45;
const PADDING = 50;

function style() {
  const colours = getComputedStyle(document.documentElement);
  const colour = (name) => colours.getPropertyValue(`--${name}`).trim();
  const size = (node) => Math.min(14 + 5 * Math.sqrt(node.degree()), 50);
  return Object.entries({
    node: {
      width: size, height: size, "background-color": colour("info"), color: colour("ink"),
      "font-family": colours.fontFamily, "font-size": 12, "text-valign": "bottom", "text-margin-y": 4,
      "text-wrap": "ellipsis", "text-max-width": 150, "text-outline-width": 2, "text-outline-color": colour("surface"),
    },
    "node.named, node.near, node.hovered": { label: "data(label)" },
    "node[kind='table']": { shape: "round-rectangle", "background-color": colour("good") },
    "node[kind='term']": { shape: "diamond", "background-color": colour("muted"), color: colour("muted") },
    "node[kind='orphan']": { "background-color": colour("warn-soft"), "border-width": 3, "border-color": colour("warn") },
    "node[kind='broken']": { shape: "triangle", "background-color": colour("bad"), color: colour("bad") },
    "node.centre": { "underlay-color": colour("info"), "underlay-opacity": 0.2, "underlay-padding": 8, "underlay-shape": "ellipse" },
    edge: {
      width: 1.5, "line-color": colour("edge"), "curve-style": "straight",
      "target-arrow-shape": "triangle", "target-arrow-color": colour("edge"), "arrow-scale": 0.8,
    },
    "edge[kind='suggested']": { "line-style": "dotted" },
    "edge.broken": { "line-style": "dashed", "line-color": colour("bad"), "target-arrow-color": colour("bad") },
    ".dimmed": { opacity: 0.12 },
  }).map(([selector, rules]) => ({ selector, style: rules }));
}

function choose(cy, node) {
  cy.elements().removeClass("dimmed near");
  document.querySelector("#chosen").hidden = !node;
  if (!node) return;
  cy.elements().not(node.closedNeighborhood().addClass("near")).addClass("dimmed");
  document.querySelector("#chosen-label").textContent = node.data("label");
  document.querySelector("#chosen-about").textContent = node.data("about") ?? "";
  for (const [id, href] of [["#chosen-open", node.data("href")], ["#chosen-around", node.data("around")]]) {
    Object.assign(document.querySelector(id), { href: href ?? "", hidden: !href });
  }
}

// Labels keep a readable size, and go to the nodes in view that matter most.
function nameNodes(cy, ranked) {
  const view = cy.extent();
  const inView = ({ x, y }) => x >= view.x1 && x <= view.x2 && y >= view.y1 && y <= view.y2;
  const zoom = cy.zoom();
  const taken = [];
  cy.batch(() => {
    cy.nodes().style({ "font-size": 12 / zoom, "text-max-width": 150 / zoom, "text-outline-width": 2 / zoom });
    ranked.forEach((node) => {
      const { x, y } = node.renderedPosition();
      const label = { x, y: y + node.renderedHeight() / 2, half: Math.min(node.data("label").length * 3.2, 75) };
      const overlaps = (other) => Math.abs(other.x - x) < other.half + label.half && Math.abs(other.y - label.y) < 14;
      const named = taken.length < LABELS_AT_ONCE && inView(node.position()) && !taken.some(overlaps);
      if (named) taken.push(label);
      node.toggleClass("named", named);
    });
  });
}

function draw({ nodes, edges, centre }) {
  // Starting from a spiral makes the same graph come out nearly the same each time.
  const start = (at) => ({ x: 60 * Math.sqrt(at) * Math.cos(at * 2.4), y: 40 * Math.sqrt(at) * Math.sin(at * 2.4) });
  const cy = cytoscape({
    container,
    elements: [...nodes.map((data, at) => ({ data, position: start(at) })), ...edges.map((data) => ({ data }))],
    style: style(),
    layout: { name: "preset" },
    minZoom: 0.1,
    maxZoom: 1.6,
    boxSelectionEnabled: false,
  });
  cy.nodes("[kind='broken']").connectedEdges().addClass("broken");
  cy.getElementById(centre ?? "").addClass("centre");
  cy.layout({
    name: "cose", animate: false, padding: PADDING, componentSpacing: 110, gravity: 0.6,
    nodeRepulsion: () => 400000, idealEdgeLength: () => 70,
    // Cools to a standstill in under 400 steps.
    initialTemp: 300, coolingFactor: 0.985,
  }).run();

  const weight = (node) => node.degree() + (node.hasClass("centre") ? 1000 : 0) + ({ broken: 6, orphan: 4 }[node.data("kind")] ?? 0);
  const ranked = cy.nodes().sort((one, other) => weight(other) - weight(one));
  let pause;
  cy.on("viewport free", () => {
    clearTimeout(pause);
    pause = setTimeout(() => nameNodes(cy, ranked), 60);
  });
  nameNodes(cy, ranked);

  cy.on("tap", (event) => choose(cy, event.target !== cy && event.target.isNode() ? event.target : null));
  cy.on("dbltap", "node[?href]", (event) => location.assign(event.target.data("href")));
  cy.on("mouseover mouseout", "node", (event) => event.target.toggleClass("hovered", event.type === "mouseover"));
  const zoom = (by) => cy.zoom({ level: cy.zoom() * by, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
  document.querySelector("#zoom-in").addEventListener("click", () => zoom(1.4));
  document.querySelector("#zoom-out").addEventListener("click", () => zoom(1 / 1.4));
  document.querySelector("#fit").addEventListener("click", () => cy.fit(PADDING));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => cy.style(style()));
  container.dataset.drawn = cy.nodes().length;
}

if (container) draw(JSON.parse(container.dataset.drawing));
