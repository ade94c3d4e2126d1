// What the charts share.
const READING = "#33404d", FILL = "#e2711d", FORECAST = "#1d78c1", LIMIT = "#c2183b", FLAG = "#8e5bbf", RULE = "#dde3e8";
const isNarrow = () => innerWidth < 640;
const field = (name) => ({ field: name });
const source = (data) => new Bokeh.ColumnDataSource({ data });
const between = (start, end) => new Bokeh.Range1d({ start, end });
const numbers = (list) => list.map((value) => value ?? NaN);
const indices = (list) => list.map((_, at) => at);
const percent = (share) => `${+(100 * share).toFixed(3)}%`;
const amount = (value, { unit }) => `${value} ${unit}`.trim();
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
// Bokeh would read a name between dollar signs as a formula.
const plain = (text) => new Bokeh.PlainText({ text });

// Times are on the record's own clock, written as if that were UTC.
function moment(time, { hasHours }) {
  return new Date(time).toISOString().slice(0, hasHours ? 19 : 10).replace("T", " ").replace(/:00$/, "");
}

function make(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Lists the names in a menu, and keeps the reader's choice if it is still among them.
function offer(menu, names) {
  const chosen = menu.value;
  // An open menu closes if its options are replaced.
  if (names.length === menu.length && names.every((name, at) => name === menu[at].value)) return;
  menu.replaceChildren(...names.map((name) => new Option(name, name)));
  if (names.includes(chosen)) menu.value = chosen;
}

// The index of the item with the least score.
function least(list, score) {
  let best = -1, lowest = Infinity;
  list.forEach((item, at) => {
    const own = score(item, at);
    if (own < lowest) [best, lowest] = [at, own];
  });
  return best;
}

function describeEstimate([value, lower, upper, chance], variable, { level }) {
  const said = chance < 1 ? "under 1" : chance > 99 ? "over 99" : chance;
  return `${amount(value, variable)} (${percent(level)} interval: ${lower} to ${upper})`
    + (Number.isFinite(chance) ? `, ${said}% chance above ${variable.limit}` : "");
}

function extent(values, margin = 0) {
  let low = Infinity, high = -Infinity;
  for (const value of values) if (Number.isFinite(value)) low = Math.min(low, value), high = Math.max(high, value);
  if (low > high) return [0, 1];
  const room = low < high ? margin * (high - low) : Math.abs(low) / 100 || 1;
  return [low - room, high + room];
}

function figure(options) {
  const plot = Bokeh.Plotting.figure({
    sizing_mode: "stretch_width", tools: [], toolbar_location: null, outline_line_color: null, ...options,
  });
  for (const axis of [...plot.xaxes, ...plot.yaxes]) {
    axis.setv({
      axis_line_color: null, major_tick_line_color: RULE, minor_tick_line_color: null,
      axis_label_text_font_style: "normal", major_label_text_font_size: "12px",
    });
  }
  plot.grid.grid_line_color = "#edf0f3";
  return plot;
}

function nameTicks(axis, names, most) {
  const stride = Math.ceil(names.length / most), longest = isNarrow() ? 14 : 24;
  const ticks = indices(names).filter((at) => at % stride === 0);
  const short = (name) => name.length > longest ? `${name.slice(0, longest - 6)}…${name.slice(-5)}` : name;
  axis.ticker = new Bokeh.FixedTicker({ ticks });
  axis.major_label_overrides = new Map(ticks.map((at) => [at, plain(short(names[at]))]));
}

function dateTicks(plot) {
  plot.xaxes[0].ticker.desired_num_ticks = isNarrow() ? 3 : 6;
  plot.min_border_right = isNarrow() ? 8 : 40;
  plot.xaxes[0].formatter = new Bokeh.DatetimeTickFormatter({
    minutes: "%H:%M", hourmin: "%H:%M", hours: "%d %b %H:%M", days: "%d %b %Y", months: "%b %Y",
  });
}

function colourScale(plot, stops, [low, high], hasBar = true) {
  const channels = stops.map((stop) => [1, 3, 5].map((at) => parseInt(stop.slice(at, at + 2), 16)));
  const palette = Array.from({ length: 100 }, (_, step) => {
    const place = step / 99.001 * (stops.length - 1), [from, to] = channels.slice(Math.floor(place));
    return `rgb(${from.map((value, at) => Math.round(value + (to[at] - value) * (place % 1)))})`;
  });
  const transform = new Bokeh.LinearColorMapper({ palette, low, high, nan_color: "#c5c9cc" });
  if (hasBar) plot.add_layout(new Bokeh.ColorBar({ color_mapper: transform, width: 12, padding: 4 }), "right");
  return { field: "value", transform };
}

function fillLegend(legend, entries) {
  legend.replaceChildren(...entries.map(([name, colour, style = "solid"]) => {
    const entry = make("span", {}, name);
    entry.style.setProperty("--line", `3px ${style} ${colour}`);
    return entry;
  }));
}
