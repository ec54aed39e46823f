// Score traces, signal plots and a pack's cells. Lines are SVG stretched to fit; labels are ordinary text beside it.

import { element } from "./dom.js";

const SIZE = 1000;
const SERIES = 4; // colours, and so lines in one plot
const MAX_PLOTS = 8;
const MOST_NUMBERED = 16; // cells whose numbers all fit under their bars
const PAUSE = 30; // a step between rows is a pause when it is this many times the usual one
const GAPS_ACROSS = 25; // a pause is drawn as this part of the plot's width

function drawing(label, paths) {
  const make = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const svg = make("svg", { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none", role: "img", "aria-label": label });
  svg.append(...paths.map(([className, d]) => make("path", { class: className, d })));
  return svg;
}

const scale = (from, to) => (value) => Math.round((SIZE * (value - from)) / (to - from || 1)) || 0;
const short = (value) => String(Number(value.toPrecision(4))).replace("-", "−");

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

// `trace` is time, score, time, score... A score holds until the next one; null is no score.
export function tracePlot(trace, threshold, start, now) {
  const scores = trace.filter((_, index) => index % 2);
  const x = scale(start, now), y = scale(Math.max(1, threshold, ...scores), 0);
  let line = "", area = "";
  scores.forEach((score, index) => {
    const from = Math.max(0, x(trace[2 * index])), to = x(trace[2 * index + 2] ?? now);
    if (score === null || to < 0) return;
    line += `${line && scores[index - 1] !== null ? "L" : "M"}${from} ${y(score)}H${to}`;
    area += `M${from} ${SIZE}V${y(score)}H${to}V${SIZE}Z`;
  });
  const limit = threshold === null ? "" : `M0 ${y(threshold)}H${SIZE}`;
  return drawing("Recent scores", [["grid", `M0 ${SIZE}H${SIZE}`], ["threshold", limit], ["area", area], ["line", line]]);
}

// Channels share a plot when they are neighbours with one unit, so a pack's volts do not flatten a cell's.
function groups(clip) {
  const found = [];
  clip.channels.forEach((name, index) => {
    const values = clip.samples.map((row) => row[index]), unit = clip.units[index], last = found.at(-1);
    if (last?.unit === unit && last.lines.length < SERIES) last.lines.push({ name, values });
    else found.push({ unit, lines: [{ name, values }] });
  });
  for (const group of found) group.lines = group.lines.filter((line) => line.values.some((value) => value !== null));
  // A sensor that is absent, such as a gyroscope, reads zero on every axis.
  const isAbsent = ({ lines }) => lines.length > 2 && lines.every(({ values }) => !values.some(Boolean));
  return found.filter((group) => group.lines.length && !isAbsent(group)).slice(0, MAX_PLOTS);
}

function roundRange(values) {
  let low = values.reduce((a, b) => Math.min(a, b)), high = values.reduce((a, b) => Math.max(a, b));
  if (low === high) [low, high] = [low - 1, high + 1];
  const step = 10 ** Math.floor(Math.log10((high - low) / 2));
  return [Math.floor(low / step) * step, Math.ceil(high / step) * step];
}

// Where each row goes. A long pause, as of a parked pack, would squeeze the rest, so it becomes a small gap.
function timeline(t) {
  const steps = t.map((time, row) => time - (t[row - 1] ?? time));
  const usual = [...steps].sort((a, b) => a - b)[Math.floor(steps.length / 2)], longest = PAUSE * usual || Infinity;
  const gap = (usual * steps.length) / GAPS_ACROSS, places = [];
  let pauses = 0;
  for (const step of steps) {
    if (step > longest) pauses += 1;
    places.push({ at: (places.at(-1)?.at ?? 0) + (step > longest ? gap : step), pauses });
  }
  return places;
}

const isNumber = Number.isFinite;
const spans = (texts) => texts.map((text) => element("span", "", text));

// `draw` turns the vertical scale into paths. `keys` are the legend's [class, text].
function plot(unit, keys, values, draw) {
  const [low, high] = roundRange(values.filter(isNumber)), y = scale(high, low);
  const zero = low < 0 && high > 0 ? `M0 ${y(0)}H${SIZE}` : "";
  return element("div", "plot",
    element("div", "legend", element("span", "", unit === "C" ? "°C" : unit), ...keys.map((key) => element("span", ...key))),
    element("div", "y-axis", ...spans([short(high), short(low)])),
    drawing([unit, ...keys.map(([, text]) => text)].join(", "), [["grid", `M0 0H${SIZE}M0 ${SIZE}H${SIZE}${zero}`], ...draw(y)]),
  );
}

function withAxis(plotted, marks) {
  plotted.append(element("div", "x-axis", ...spans(marks)));
  return plotted;
}

// `suspects` are the numbers of the cells that the alert names.
export function clipPlots(clip, suspects = []) {
  const places = timeline(clip.t), end = places.at(-1), x = scale(0, end.at);
  function line(values, y) {
    const points = places.map((place, row) => ({ ...place, value: values[row] })).filter(({ value }) => isNumber(value));
    return points.map(({ at, pauses, value }, n) => `${pauses === points[n - 1]?.pauses ? "L" : "M"}${x(at)} ${y(value)}h0`).join("");
  }
  const plots = groups(clip).map(({ unit, lines }) => {
    const keys = lines.map(({ name }, index) => [`series-${index}`, name]);
    return plot(unit, keys, lines.flatMap(({ values }) => values), (y) => lines.map(({ values }, n) => [keys[n][0], line(values, y)]));
  });
  for (const [unit, numbers, rows, named] of [["V, each cell", clip.cell_numbers, clip.cells, suspects], ["°C, each probe", clip.probe_numbers, clip.probes, []]]) {
    if (!numbers || !rows?.flat().some(isNumber)) continue;
    const paths = (y, wanted) => numbers.map((number, n) => (named.includes(number) === wanted ? line(rows.map((row) => row[n]), y) : "")).join("");
    const keys = named.length ? [["suspect", `cell ${named.join(", ")}`]] : [];
    plots.push(plot(unit, keys, rows.flat(), (y) => [["others", paths(y, false)], ["suspect", paths(y, true)]]));
  }
  const marks = [`${duration(clip.t.at(-1) - clip.t[0])} before`, end.pauses ? "pauses cut out" : "", "alert"];
  if (plots.length) withAxis(plots.at(-1), marks);
  return plots;
}

// A pack's cells side by side, and the trend of the suspect one.
export function standingPlots(standing, named = []) {
  if (!standing?.offsets_mv.some(isNumber)) return [];
  const { numbers, offsets_mv: offsets, suspect, trend } = standing;
  const suspects = named.length ? named : [suspect], width = SIZE / numbers.length;
  const bars = (y, wanted) => numbers.map((number, n) => {
    if (!isNumber(offsets[n]) || suspects.includes(number) !== wanted) return "";
    return `M${(n + 0.15) * width} ${y(0)}V${y(offsets[n])}h${0.7 * width}V${y(0)}Z`;
  }).join("");
  const keys = numbers.flatMap((number, n) => (suspects.includes(number) && isNumber(offsets[n]) ? [["suspect", `cell ${number}: ${short(offsets[n])} mV`]] : []));
  // A healthy pack's millivolt or two must not look like a mountain range.
  const sideBySide = plot("Each cell at rest, mV from the median", keys.slice(0, SERIES), [...offsets, -10, 10], (y) => [["bars", bars(y, false)], ["suspect-bars", bars(y, true)]]);
  const numbered = numbers.length <= MOST_NUMBERED;
  sideBySide.classList.toggle("numbered", numbered);
  const plots = [withAxis(sideBySide, numbered ? numbers : [`cell ${numbers[0]}`, `cell ${numbers.at(-1)}`])];
  if (trend?.values.length) {
    const { days, values, unit, label } = trend, x = scale(days[0], days.at(-1));
    const line = (y) => `M${days.map((day, n) => `${x(day)} ${y(values[n])}h0`).join("L")}`;
    const history = plot(`Cell ${suspect}, ${unit} ${label}`, [], [...values, 0], (y) => [["suspect", line(y)]]);
    plots.push(withAxis(history, [`${duration(86400 * (days.at(-1) - days[0]))} before`, "latest"]));
  }
  return plots;
}
