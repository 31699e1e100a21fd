// @ts-check
// Elements and figures. Strings only ever become text nodes, so nothing from the job is read as markup.

/** @typedef {Node | string} Content */

/** @type {(tag: string, className: string, ...content: Content[]) => HTMLElement} */
export function html(tag, className, ...content) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...content);
  return element;
}

/** @type {(tag: string, attributes: Record<string, string | number>, ...content: Content[]) => SVGElement} */
export function svg(tag, attributes, ...content) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...content);
  return element;
}

/** @type {(headings: string[], rows: Content[][], whenEmpty: string) => HTMLElement} */
export function table(headings, rows, whenEmpty) {
  if (rows.length === 0) return html("p", "faint", whenEmpty);
  /** @type {(tag: string, cells: Content[]) => HTMLElement} */
  const row = (tag, cells) => html("tr", "", ...cells.map((cell) => html(tag, "", cell)));
  return html("table", "", row("th", headings), ...rows.map((cells) => row("td", cells)));
}

/** @type {(value: number) => string} */
const rounded = (value) => String(value >= 100 ? Math.round(value) : Number(value.toPrecision(value < 1 ? 1 : 3)));

/** @type {(value: number, step: number, units: string[]) => string} */
function scaled(value, step, [unit, ...larger]) {
  return value >= step && larger.length > 0 ? scaled(value / step, step, larger) : rounded(value) + unit;
}

/** @type {(value: number) => string} */
export const count = (value) => scaled(value, 1000, ["", "k", "M", "G", "T"]);

/** @type {(value: number) => string} */
export const bytes = (value) => scaled(value, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);

/** @type {(share: number) => string} */
export const percent = (share) => `${Math.round(share * 100)}%`;

/** @type {(millis: number) => string} */
export function duration(millis) {
  if (millis < 60_000) return scaled(Math.max(millis, 0), 1000, [" ms", " s"]);
  return millis < 172_800_000 ? scaled(millis / 60_000, 60, [" min", " h"]) : `${rounded(millis / 86_400_000)} days`;
}

/** The time of day where the browser is. @type {(millis: number) => string} */
export const clock = (millis) => new Date(millis).toLocaleTimeString("en-GB");

/** The same, with the date unless that is today. @type {(millis: number) => string} */
export function moment(millis) {
  const date = new Date(millis);
  return date.toDateString() === new Date().toDateString() ? clock(millis) : date.toLocaleString("sv-SE");
}

/** An event time, which may lie beyond any calendar. @type {(millis: number | null) => string} */
export function eventTime(millis) {
  return millis === null ? "none yet" : (new Date(millis).toJSON()?.replace("T", " ") ?? String(millis));
}
