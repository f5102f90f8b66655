// Draws the graph with Cytoscape. Choosing a node dims all but its neighbours.
import { layOut } from "./layout.js";

const container = document.querySelector("#graph");
const LABEL = { width: 104, letter: 6, line: 13, longest: 32 };
const MARGIN = { x: 56, top: 18, bottom: 44 };

const shortened = (text) => (text.length > LABEL.longest ? `${text.slice(0, LABEL.longest - 1).trimEnd()}…` : text);

function sized(nodes, edges) {
  const most = Math.max(...nodes.map((node) => node.pages ?? 0));
  const widest = Math.min(container.clientWidth / 7, 96);
  return nodes.map((node) => {
    const degree = edges.filter((edge) => edge.source === node.id || edge.target === node.id).length;
    const size = node.pages ? Math.max(widest * Math.sqrt(node.pages / most), 16) : Math.min(10 + 3 * Math.sqrt(degree), 30);
    const count = node.pages ? ` (${node.pages.toLocaleString("en")})` : "";
    return { ...node, degree, size, caption: shortened(node.label) + count };
  });
}

function positions(nodes, edges) {
  const width = container.clientWidth - 2 * MARGIN.x;
  const height = container.clientHeight - MARGIN.top - MARGIN.bottom;
  return layOut(nodes, edges, width, height).map(({ x, y }) => ({ x: x + MARGIN.x + width / 2, y: y + MARGIN.top + height / 2 }));
}

// Everything keeps its size on the screen, so zooming in makes room for more labels.
function style(zoom) {
  const colours = getComputedStyle(document.documentElement);
  const colour = (name) => colours.getPropertyValue(`--${name}`).trim();
  const size = (node) => node.data("size") / zoom;
  return Object.entries({
    node: {
      width: size, height: size, "background-color": colour("info"), color: colour("ink"),
      "font-family": colours.fontFamily, "font-size": 11.5 / zoom, "text-valign": "bottom", "text-margin-y": 3 / zoom,
      "text-wrap": "wrap", "text-max-width": LABEL.width / zoom,
      "text-outline-width": 2 / zoom, "text-outline-color": colour("surface"),
    },
    "node.named": { label: "data(caption)" },
    "node.hovered": { label: "data(label)", "z-index": 1, "text-background-color": colour("surface"), "text-background-opacity": 1 },
    "node[kind='group']": {
      "pie-1-background-color": colour("bad"), "pie-1-background-size": "mapData(broken, 0, 1, 0, 100)",
      "pie-2-background-color": colour("orphans"), "pie-2-background-size": "mapData(orphans, 0, 1, 0, 100)",
    },
    "node[kind='table']": { shape: "round-rectangle", "background-color": colour("good") },
    "node[kind='term']": { shape: "diamond", "background-color": colour("muted"), color: colour("muted") },
    "node[kind='orphan']": { "background-color": colour("warn-soft"), "border-width": 2.5 / zoom, "border-color": colour("warn") },
    "node[kind='broken']": { shape: "triangle", "background-color": colour("bad"), color: colour("bad") },
    "node.centre": { "underlay-color": colour("info"), "underlay-opacity": 0.2, "underlay-padding": 8 / zoom, "underlay-shape": "ellipse" },
    edge: {
      width: 1.2 / zoom, "line-color": colour("edge"), "curve-style": "straight",
      "target-arrow-shape": "triangle", "target-arrow-color": colour("edge"), "arrow-scale": 0.75 / zoom,
    },
    "edge[kind='between']": { "target-arrow-shape": "none" },
    "edge[kind='suggested']": { "line-style": "dotted" },
    "edge.broken": { "line-style": "dashed", "line-color": colour("bad"), "target-arrow-color": colour("bad") },
    ".dimmed": { opacity: 0.12 },
  }).map(([selector, rules]) => ({ selector, style: rules }));
}

function choose(cy, node) {
  cy.elements().removeClass("dimmed");
  document.querySelector("#chosen").hidden = !node;
  if (!node) return;
  cy.elements().not(node.closedNeighborhood()).addClass("dimmed");
  document.querySelector("#chosen-label").textContent = node.data("label");
  document.querySelector("#chosen-about").textContent = node.data("about") ?? "";
  for (const [id, href] of [["#chosen-open", node.data("href")], ["#chosen-around", node.data("around")]]) {
    Object.assign(document.querySelector(id), { href: href ?? "", hidden: !href });
  }
}

// Labels go to the nodes that matter most, wherever they would cover no other label.
function nameNodes(cy) {
  const standing = { broken: 6, orphan: 2 };
  const weight = (node) => (node.data("pages") ?? node.data("degree")) + (standing[node.data("kind")] ?? 0) + (node.hasClass("centre") ? 1000 : 0);
  const taken = [];
  cy.batch(() => {
    cy.nodes().removeClass("named");
    cy.nodes().not(".dimmed").sort((one, other) => weight(other) - weight(one)).forEach((node) => {
      const { x, y } = node.renderedPosition();
      const length = node.data("caption").length * LABEL.letter;
      const half = Math.min(length, LABEL.width - 10) / 2;
      const top = y + node.data("size") / 2;
      const box = { left: x - half, right: x + half, top, bottom: top + LABEL.line * Math.ceil(length / LABEL.width) };
      if (taken.some((other) => box.left < other.right && other.left < box.right && box.top < other.bottom && other.top < box.bottom)) return;
      taken.push(box);
      node.addClass("named");
    });
  });
}

function draw(drawing) {
  const nodes = sized(drawing.nodes, drawing.edges);
  const places = positions(nodes, drawing.edges);
  const cy = cytoscape({
    container,
    elements: [...nodes.map((data, at) => ({ data, position: places[at] })), ...drawing.edges.map((data) => ({ data }))],
    style: style(1),
    layout: { name: "preset", fit: false },
    minZoom: 0.4,
    maxZoom: 5,
    boxSelectionEnabled: false,
  });
  cy.nodes("[kind='broken']").connectedEdges().addClass("broken");
  cy.getElementById(container.dataset.centre).addClass("centre");
  nameNodes(cy);

  function restyle() {
    cy.style(style(cy.zoom()));
    nameNodes(cy);
  }
  let pause;
  cy.on("zoom free", () => {
    clearTimeout(pause);
    pause = setTimeout(restyle, 60);
  });
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", restyle);

  cy.on("tap", (event) => {
    choose(cy, event.target !== cy && event.target.isNode() ? event.target : null);
    nameNodes(cy);
  });
  cy.on("dbltap", "node[?href]", (event) => location.assign(event.target.data("href")));
  cy.on("mouseover mouseout", "node", (event) => event.target.toggleClass("hovered", event.type === "mouseover"));
  const zoom = (by) => cy.zoom({ level: cy.zoom() * by, renderedPosition: { x: cy.width() / 2, y: cy.height() / 2 } });
  document.querySelector("#zoom-in").addEventListener("click", () => zoom(1.4));
  document.querySelector("#zoom-out").addEventListener("click", () => zoom(1 / 1.4));
  document.querySelector("#fit").addEventListener("click", () => cy.fit(MARGIN.top));
  let width = cy.width();
  cy.on("resize", () => {
    if (cy.width() !== width) cy.fit(MARGIN.top);
    width = cy.width();
  });
  container.dataset.drawn = nodes.length;
}

if (container) draw(JSON.parse(container.dataset.drawing));
