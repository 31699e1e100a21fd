// @ts-check
// Fetches status.json, which status_json.rs writes, and fills the page with it.

import { dataflow, plot, strain } from "./drawings.js";
import { bytes, count, duration, eventTime, html, moment, percent, table } from "./text.js";

/**
 * @typedef {import("./text.js").Content} Content
 * @typedef {{number: number, path: string, restore: string | null, outcome: string, at?: number, took?: number | null,
 *   size?: number, uploaded?: number, cause?: string}} Checkpoint
 * @typedef {{name: string, watermark: number | null, latest: number | null, limiting_split: string | null,
 *   idle_since: number | null}} Watermark
 * @typedef {{name: string, profile: string, workers: number, backend: string, now: number, started: number,
 *   phase: string, health_error: string | null, is_initialized: boolean, restarts: number, completed: number, failed: number,
 *   restored: {path: string, at: number, was_reset: boolean} | null,
 *   failures: {at: number, cause: string, delay: number}[], graph: import("./drawings.js").Graph,
 *   throughput: number[][], checkpoints: Checkpoint[], watermarks: Watermark[],
 *   lags: {source: string, records: number}[], counters: {name: string, count: number}[],
 *   settings: {name: string, value: string, origin: string}[]}} Status
 */

const REFRESH_MILLIS = 2000;
/** Besides all that are kept. */
const CHECKPOINTS_LISTED = 8;

/** Leaves a part alone while text in it is selected, so that it can be copied. @type {(id: string, ...content: Content[]) => void} */
function fill(id, ...content) {
  const [part, selection] = [document.getElementById(id), getSelection()];
  if (selection?.isCollapsed !== false || !part?.contains(selection.anchorNode)) part?.replaceChildren(...content);
}

/** @type {(status: Status) => void} */
function showSummary(status) {
  const { graph, failures, now } = status;
  document.title = `${status.name}: ${status.phase}`;
  const facts = `profile ${status.profile} · ${status.workers} workers · ${status.backend} · up ${duration(now - status.started)}`;
  const mood = status.health_error || status.phase === "restarting" ? "bad" : status.phase === "running" ? "good" : "warn";
  fill("header", html("h1", "", status.name), html("span", `badge ${mood}`, status.phase), html("span", "faint", facts));

  const alerts = status.health_error ? [`Not healthy: ${status.health_error}.`] : [];
  if (status.phase === "restarting" && failures.length > 0) {
    alerts.push(`Restarting in ${duration(failures[0].at + failures[0].delay - now)}, after: ${failures[0].cause}`);
  }
  fill("alerts", ...alerts.map((alert) => html("div", "alert", alert)));

  /** @type {(label: string, figure: string, note: string, colour?: string) => HTMLElement} */
  const tile = (label, figure, note, colour = "") =>
    html("div", "tile", html("span", "faint", label), html("strong", colour, figure), html("small", "faint", note));
  /** @type {(label: string, kind: string) => HTMLElement} */
  const flow = (label, kind) => {
    const nodes = graph.nodes.filter((node) => node.kind === kind);
    /** @type {(field: "rate" | "records") => string} */
    const sum = (field) => count(nodes.reduce((total, node) => total + node[field], 0));
    return tile(label, `${sum("rate")}/s`, `${sum("records")} in all`);
  };
  const held = graph.held_by_workers + graph.held_by_output;
  const holder = graph.held_by_output > graph.held_by_workers ? "a sink or the store" : "the workers";
  const newest = status.checkpoints.find((checkpoint) => checkpoint.size !== undefined)?.at;
  fill(
    "figures",
    flow("Records in", "source"),
    flow("Records out", "sink"),
    tile("Back-pressure", percent(held), held > 0 ? `input waits for ${holder}` : "no input waits", strain(held)),
    tile("Last checkpoint", newest ? `${duration(now - newest)} ago` : "none yet", `${status.completed} completed, ${status.failed} failed`),
    tile("Restarts", String(status.restarts), failures.length > 0 ? `last at ${moment(failures[0].at)}` : "no failures"),
  );
}

/** @type {(status: Status) => void} */
function showPlots({ throughput, checkpoints }) {
  const completed = checkpoints.filter((checkpoint) => checkpoint.size !== undefined).reverse();
  /** @type {(name: string, column: number) => import("./drawings.js").Series} */
  const rates = (name, column) => ({ name, points: throughput.map((row) => [row[0], row[column]]) });
  /** @type {(name: string, field: "took" | "size" | "uploaded") => import("./drawings.js").Series} */
  const each = (name, field) => ({ name, points: completed.map((own) => [own.at ?? 0, own[field] ?? 0]) });
  fill(
    "plots",
    plot("Records a second", [rates("in", 1), rates("out", 2)], count),
    plot("Checkpoint time", [each("", "took")], duration),
    plot("Checkpoint size", [each("whole", "size"), each("uploaded", "uploaded")], bytes, 1024),
  );
}

/** @type {(status: Status) => void} */
function showCheckpoints({ restored, is_initialized, checkpoints }) {
  if (restored?.was_reset) fill("restored", "Started with no state, after a reset.");
  else if (restored) fill("restored", `Restored at ${moment(restored.at)} from `, html("code", "", restored.path));
  else fill("restored", is_initialized ? "Started as a new job: there was no checkpoint to restore." : "Still starting.");

  /** @type {(value: number | null | undefined, format: (value: number) => string) => string} */
  const known = (value, format) => (typeof value === "number" ? format(value) : "–");
  /** @type {(checkpoint: Checkpoint) => Content[]} */
  const row = ({ number, outcome, at, took, size, uploaded, path, restore, cause }) => [
    String(number),
    html("span", restore ? "good" : cause ? "bad" : "faint", restore ? "kept" : outcome === "completed" ? "deleted" : outcome),
    known(at, moment),
    known(took, duration),
    known(size, bytes),
    known(uploaded, bytes),
    html("div", "", html("code", cause ? "bad" : restore ? "" : "faint", cause ?? path), restore ? html("code", "command", restore) : ""),
  ];
  const listed = checkpoints.filter((checkpoint, index) => index < CHECKPOINTS_LISTED || checkpoint.restore);
  const headings = ["No.", "State", "Began", "Took", "Size", "Uploaded", "Path, and the command that goes back to it"];
  fill("checkpoints", table(headings, listed.map(row), "None yet."));
}

/** @type {(status: Status) => void} */
function showTables({ watermarks, lags, counters, failures, settings, now }) {
  const clocks = watermarks.map(({ name, watermark, latest, limiting_split, idle_since }) => {
    const quiet = idle_since !== null && now - idle_since > 3000 ? `, quiet for ${duration(now - idle_since)}` : "";
    const holder = html("span", quiet ? "warn" : "", limiting_split ? limiting_split + quiet : "nothing: its inputs are idle or have ended");
    return [name, eventTime(watermark), watermark === null || latest === null ? "–" : duration(latest - watermark), holder];
  });
  fill("watermarks", table(["Clock", "Watermark", "Behind newest record", "Held by"], clocks, "No event time is in use."));
  const counts = [
    ...lags.map(({ source, records }) => [`lag of ${source}`, records.toLocaleString("en")]),
    ...counters.map((counter) => [counter.name, counter.count.toLocaleString("en")]),
  ];
  fill("counters", table(["Name", "Count"], counts, "This job has none."));
  const restarts = failures.map(({ at, delay, cause }) => [moment(at), duration(delay), html("code", "", cause)]);
  fill("restarts", table(["Failed at", "Delay", "Cause"], restarts, "None."));
  const values = settings.map(({ name, value, origin }) => [name, html("code", "", value), html("span", "faint", origin)]);
  fill("settings", table(["Name", "Value", "Origin"], values, "None."));
}

/** @type {() => Promise<Status>} */
const fetchStatus = async () => (await fetch("status.json", { signal: AbortSignal.timeout(30_000) })).json();

/** @type {() => Promise<void>} */
async function refresh() {
  const status = await fetchStatus().catch(() => null);
  setTimeout(refresh, REFRESH_MILLIS);
  if (!status) {
    document.title = "No answer";
    document.querySelector(".badge")?.replaceWith(html("span", "badge bad", "no answer"));
    return fill("alerts", html("div", "alert", "The job does not answer, so it may have ended. These figures are its last."));
  }
  fill("graph", dataflow(status.graph));
  [showSummary, showPlots, showCheckpoints, showTables].forEach((show) => show(status));
}

refresh();
