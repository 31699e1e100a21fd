// @ts-check
// The dataflow and the plots, as SVG.

import { clock, count, html, percent, svg } from "./text.js";

/**
 * @typedef {{kind: string, name: string | null, stage: number, inputs: number[], records: number, rate: number}} Operator
 * @typedef {{nodes: Operator[], busy: number[], held_by_workers: number, held_by_output: number}} Graph
 * @typedef {{name: string, points: number[][]}} Series
 */

const BOX = { width: 112, height: 58 };
const STEP = { x: 134, y: 70 };
const MARGIN = 8;
const HEADING = 36;

/** The colour for a share of time. @type {(share: number) => string} */
export const strain = (share) => (share > 0.8 ? "bad" : share > 0.4 ? "warn" : "good");

/**
 * Gives each operator a column after its inputs and after all earlier stages, and a row near its first input.
 * @type {(graph: Graph) => {cells: {column: number, row: number}[], starts: number[]}}
 */
function layOut({ nodes, busy }) {
  /** @type {{column: number, row: number}[]} */
  const cells = [];
  const starts = [0];
  const taken = new Set();
  busy.forEach((_, stage) => {
    starts.push(starts[stage]);
    nodes.forEach((node, index) => {
      if (node.stage !== stage) return;
      const column = Math.max(starts[stage], ...node.inputs.map((input) => cells[input].column + 1));
      const first = cells[node.inputs[0]];
      // The cells that its edge crosses are its own too, so that no edge runs behind a box.
      const from = first ? first.column + 1 : column;
      const crossed = Array.from({ length: column - from + 1 }, (_, offset) => from + offset);
      let row = first?.row ?? 0;
      while (crossed.some((other) => taken.has(`${other} ${row}`))) row += 1;
      crossed.forEach((other) => taken.add(`${other} ${row}`));
      cells[index] = { column, row };
      starts[stage + 1] = Math.max(starts[stage + 1], column + 1);
    });
  });
  return { cells, starts };
}

/** Cuts a text to the width of a box, in which a CJK character takes two places. @type {(text: string) => string} */
function fitted(text) {
  let room = 13;
  const fitting = [...text].filter((character) => (room -= character > "\u2e7f" ? 2 : 1) >= 0);
  return room >= 0 ? text : `${fitting.slice(0, -1).join("")}…`;
}

/** @type {(graph: Graph) => SVGElement} */
export function dataflow(graph) {
  const { cells, starts } = layOut(graph);
  const places = cells.map(({ column, row }) => ({ x: MARGIN + column * STEP.x, y: HEADING + row * STEP.y }));
  const width = Math.max(...places.map(({ x }) => x)) + BOX.width + MARGIN;
  const height = Math.max(...places.map(({ y }) => y)) + BOX.height + MARGIN;
  const stages = graph.busy.flatMap((busy, stage) => {
    const x = starts[stage] * STEP.x;
    const inner = (starts[stage + 1] - starts[stage] - 1) * STEP.x + BOX.width;
    if (inner < 0) return [];
    return [
      svg("rect", { class: "stage", x, width: inner + 2 * MARGIN, height, rx: 6 }),
      svg("text", { x: x + MARGIN, y: 18 }, `stage ${stage}: `, svg("tspan", { class: strain(busy) }, `${percent(busy)} busy`)),
      svg("rect", { class: `meter ${strain(busy)}`, x: x + MARGIN, y: 25, width: inner * Math.min(busy, 1), height: 3 }),
    ];
  });
  const edges = graph.nodes.flatMap((node, index) =>
    node.inputs.map((input) => {
      const [from, to] = [places[input], places[index]];
      const [x, bend, y] = [from.x + BOX.width, (STEP.x - BOX.width) / 2, to.y + BOX.height / 2];
      const curve = `M${x} ${from.y + BOX.height / 2}h2C${x + bend} ${from.y + BOX.height / 2} ${x + 4} ${y} ${x + bend + 4} ${y}`;
      return svg("path", { class: "edge", d: `${curve}H${to.x}m-5 -4l5 4l-5 4` });
    }),
  );
  const boxes = graph.nodes.map((node, index) =>
    svg(
      "g",
      { transform: `translate(${places[index].x} ${places[index].y})` },
      svg("title", {}, `${node.name ?? node.kind}: ${node.records.toLocaleString("en")} records`),
      svg("rect", { class: node.name ? "node named" : "node", ...BOX, rx: 6 }),
      svg("text", { class: "name", x: 8, y: 18 }, fitted(node.name ?? node.kind)),
      svg("text", { class: "faint", x: 8, y: 33 }, node.name ? fitted(node.kind) : ""),
      svg("text", { x: 8, y: 49 }, `${count(node.rate)}/s`),
    ),
  );
  return svg("svg", { width, height, role: "img", "aria-label": "The dataflow" }, ...stages, ...edges, ...boxes);
}

/** The least round number, in units that grow by `step`, that is not below `value`. @type {(value: number, step: number) => number} */
function roundAbove(value, step) {
  if (value > step) return step * roundAbove(value / step, step);
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)));
  return power * ([1, 2, 4, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

/** @type {(title: string, series: Series[], format: (value: number) => string, step?: number) => HTMLElement} */
export function plot(title, series, format, step = 1000) {
  const [left, right, top, bottom] = [58, 396, 8, 112];
  const points = series.flatMap((own) => own.points);
  if (points.length === 0) return html("section", "", html("h2", "", title), html("p", "faint", "Nothing yet."));
  const times = points.map(([time]) => time);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const highest = roundAbove(Math.max(...points.map(([, value]) => value)), step);
  /** @type {(time: number) => number} */
  const x = (time) => right - ((last - time) / Math.max(last - first, 1)) * (right - left);
  /** @type {(value: number) => number} */
  const y = (value) => bottom - (value / highest) * (bottom - top);
  const grid = [0, highest / 2, highest].flatMap((value) => [
    svg("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { class: "faint", x: left - 6, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const colours = ["first", "second"];
  const lines = series.map((own, index) =>
    svg(
      "g",
      { class: colours[index] },
      svg("polyline", { points: own.points.map(([time, value]) => `${x(time)},${y(value)}`).join(" ") }),
      ...own.points.slice(-1).map(([time, value]) => svg("circle", { cx: x(time), cy: y(value), r: 2.5 })),
    ),
  );
  const ends = [
    svg("text", { class: "faint", x: left, y: bottom + 16 }, clock(first)),
    svg("text", { class: "faint", x: right, y: bottom + 16, "text-anchor": "end" }, clock(last)),
  ];
  const legend = series.map((own, index) => html("span", `legend ${colours[index]}`, own.name && `● ${own.name}`));
  const drawing = svg("svg", { class: "plot", viewBox: "0 0 400 132", role: "img", "aria-label": title }, ...grid, ...lines, ...ends);
  return html("section", "", html("h2", "", title, ...legend.reverse()), drawing);
}
