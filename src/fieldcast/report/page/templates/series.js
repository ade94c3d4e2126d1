// One station's readings, fills, forecast and limit.
const FEWEST_ZOOMED_STEPS = 6;
// A limit is left off the chart if it would squeeze the values into less than this share of it.
const LEAST_HEIGHT = 0.3;

// Every step's time, kind, value, interval and chance, with the forecast's steps at the end.
function unfold(times, series, forecast) {
  const kind = Array(times.length).fill("reading"), flag = [];
  const columns = { value: [], lower: [], upper: [], percent: [] };
  for (const [start, length] of series.gaps) kind.fill("filled", start, start + length);
  for (const [start, length, name] of series.flags) for (let at = start; at < start + length; at++) flag[at] = name;
  let reading = 0, cell = 0;
  for (const each of kind) {
    const isRead = each === "reading";
    for (const name in columns) columns[name].push((isRead ? series.readings[reading] : series[name]?.[cell]) ?? NaN);
    isRead ? reading++ : cell++;
  }
  const ahead = series.forecast, later = ahead ? forecast.times : [];
  // A variable is forecast from its own last reading, though other variables may go on.
  const x = [...times];
  while (kind.at(-1) === "filled" && x.at(-1) >= later[0]) for (const list of [x, kind, ...Object.values(columns)]) list.pop();
  for (const at of indices(later)) {
    kind.push("forecast");
    for (const name in columns) columns[name].push(ahead[name]?.[at] ?? NaN);
  }
  return { x: [...x, ...later], kind, flag, ...columns };
}

// Returns a function that draws the steps that pass a test as a line with its band.
function addEstimate(plot, colour) {
  const band = source({ xs: [], ys: [] }), line = source({ x: [], y: [] }), lone = source({ x: [], y: [], y0: [], y1: [] });
  plot.patches({ source: band, fill_color: colour, fill_alpha: 0.22, line_color: null });
  plot.line({ source: line, color: colour, line_width: 1.6 });
  plot.segment({ source: lone, x0: field("x"), x1: field("x"), color: colour, alpha: 0.35, line_width: 5 });
  plot.scatter({ source: lone, color: colour, size: 6 });
  return ({ x, value, lower, upper }, isDrawn) => {
    const y = value.map((each, at) => isDrawn(at) ? each : NaN), outline = { xs: [], ys: [] }, alone = [];
    for (let start = 0, end = 0; start < x.length; start = ++end) {
      while (Number.isFinite(y[end])) end++;
      if (end === start + 1) alone.push(start);
      if (end <= start + 1) continue;
      const part = (list) => list.slice(start, end);
      outline.xs.push([...part(x), ...part(x).reverse()]);
      outline.ys.push([...part(upper), ...part(lower).reverse()]);
    }
    const pick = (list) => alone.map((at) => list[at]);
    [band.data, line.data, lone.data] = [outline, { x, y }, { x: pick(x), y: pick(y), y0: pick(lower), y1: pick(upper) }];
  };
}

class SeriesPanel {
  // `span` is what the reader chose to see: two times, "whole", or null for the usual view.
  span = null;

  constructor(host, onStation) {
    const button = (name, onclick) => make("button", { type: "button", onclick }, name);
    this.menu = make("select", { name: "station", autocomplete: "off", onchange: onStation });
    this.toGap = button("Longest gap", () => this.zoomToGap(this.longestGap()));
    this.toForecast = button("Forecast", () => this.zoom(null));
    this.legend = make("p", { className: "legend" });
    const holder = make("div"), toWhole = button("Whole record", () => this.zoom("whole"));
    const controls = [make("label", {}, "Station ", this.menu), this.toForecast, this.toGap, toWhole];
    host.append(make("div", { className: "controls" }, ...controls), holder, this.legend);
    const hint = "Point at the chart or tap it to read a value. Drag across it to zoom.";
    this.chart = new Chart(holder, hint, { onDrag: (from, to) => this.zoom([from, to]) });

    const plot = this.plot = figure({ height: 340, x_axis_type: "datetime", x_range: between(0, 1), y_range: between(0, 1) });
    [this.flags, this.readings, this.alone] = [source({ left: [], right: [], bottom: [], top: [] }), source({ x: [], y: [] }), source({ x: [], y: [] })];
    plot.quad({ source: this.flags, color: FLAG, fill_alpha: 0.14, line_alpha: 0.3 });
    [this.drawFills, this.drawForecast] = [addEstimate(plot, FILL), addEstimate(plot, FORECAST)];
    plot.line({ source: this.readings, color: READING, line_width: 1.1 });
    plot.scatter({ source: this.alone, color: READING, size: 3 });
    this.limit = new Bokeh.Span({ dimension: "width", line_color: LIMIT, line_dash: "dashed", line_width: 1.5 });
    plot.add_layout(this.limit);
    this.chart.show(plot, (time) => this.read(time));
  }

  async draw(data, variable) {
    const series = variable.series[this.menu.selectedIndex] ?? { gaps: [[0, data.times.length]], flags: [], readings: [] };
    const steps = unfold(data.times, series, variable.forecast), { x, kind, value } = steps;
    Object.assign(this, { data, variable, series, steps });
    const isRead = (at) => kind[at] === "reading", isFilled = (at) => kind[at] === "filled" && Number.isFinite(value[at]);
    // The readings on either side of a gap keep its line unbroken.
    this.drawFills(steps, (at) => isFilled(at) || isRead(at) && (isFilled(at - 1) || isFilled(at + 1)));
    this.drawForecast(steps, (at) => kind[at] === "forecast");
    this.hasFills = indices(x).some(isFilled);
    this.readings.data = { x, y: value.map((each, at) => isRead(at) ? each : NaN) };
    const alone = indices(x).filter((at) => isRead(at) && !isRead(at - 1) && !isRead(at + 1));
    this.alone.data = { x: alone.map((at) => x[at]), y: alone.map((at) => value[at]) };
    this.limit.location = variable.limit;
    this.plot.yaxes[0].axis_label = plain(variable.label);
    dateTicks(this.plot);
    this.toGap.disabled = !series.gaps.length;
    this.toForecast.hidden = !variable.forecast;
    await this.zoom(this.span);
  }

  async zoom(span) {
    const { data, variable, series, plot } = this, { x, lower, upper } = this.steps;
    const [first, last] = extent(x), step = (last - first) / Math.max(x.length - 1, 1);
    // On a live page, the readings move on past a span that was chosen long ago.
    this.span = Array.isArray(span) && (span[1] < first || span[0] > last) ? null : span;
    const usual = series.forecast ? [x.at(-5 * variable.forecast.times.length - 24) ?? first, last] : [first, last];
    const [from, to] = this.span === "whole" ? [first, last] : this.span ?? usual;
    const margin = Math.max((FEWEST_ZOOMED_STEPS * step - (to - from)) / 2, Array.isArray(this.span) ? 0 : (to - from) / 150);
    const [start, end] = [from - margin, to + margin];
    plot.x_range.setv({ start, end });

    // The values' range follows, so that a calm spell is not drawn flat under the year's peak.
    const isSeen = (_, at) => x[at] >= start && x[at] <= end, seen = [...lower.filter(isSeen), ...upper.filter(isSeen)];
    const own = extent(seen, 0.05), withLimit = extent([...seen, variable.limit], 0.05);
    const hasRoom = own[1] - own[0] >= LEAST_HEIGHT * (withLimit[1] - withLimit[0]), [bottom, top] = hasRoom ? withLimit : own;
    plot.y_range.setv({ start: bottom, end: top });
    const each = (find) => series.flags.map(find);
    this.flags.data = {
      left: each(([at]) => data.times[at] - step / 2), right: each(([at, length]) => data.times[at + length - 1] + step / 2),
      bottom: each(() => bottom), top: each(() => top),
    };
    const interval = `with its ${percent(data.level)} interval`;
    const where = hasRoom ? "" : variable.limit > top ? ", above the chart" : ", below the chart";
    fillLegend(this.legend, [
      ["readings", READING],
      this.hasFills && [`filled, ${interval}`, FILL],
      series.forecast && [`forecast, ${interval}`, FORECAST],
      variable.limit !== null && [`limit of ${amount(variable.limit, variable)}${where}`, LIMIT, "dashed"],
      series.flags.length && ["flagged readings", `${FLAG}66`],
    ].filter(Boolean));
    const { chart } = this, time = chart.pointed?.[0];
    if (time < start || time > end) chart.pointed = null;
    // The marker's place is known once the new ranges are drawn.
    await chart.drawn;
    await chart.view.ready;
    chart.point(chart.pointed);
  }

  longestGap() {
    const { gaps } = this.series, inside = gaps.filter(([start, length]) => start && start + length < this.data.times.length);
    return (inside.length ? inside : gaps).reduce((a, b) => b[1] > a[1] ? b : a);
  }

  // Shows a run of steps with what lies around it, and reads out its middle.
  zoomToGap([start, length]) {
    const { times } = this.data, margin = Math.max(length, 24), timeAt = (at) => times[clamp(at, 0, times.length - 1)];
    this.chart.pointed = [timeAt(start + Math.floor(length / 2)), 0];
    return this.zoom([timeAt(start - margin), timeAt(start + length + margin)]);
  }

  read(time) {
    if (!this.steps) return null;
    const { data, variable } = this, { x, kind, flag, value, lower, upper, percent } = this.steps;
    const at = least(x, (each) => Math.abs(each - time)), isRead = kind[at] === "reading";
    const what = isRead ? `read ${amount(value[at], variable)}`
      : Number.isNaN(value[at]) ? "no reading"
      : `${kind[at]} ${describeEstimate([value[at], lower[at], upper[at], percent[at]], variable, data)}`;
    const doubt = flag[at] ? `; ${isRead ? "flagged" : "a reading was rejected"} (${flag[at]})` : "";
    return { x: x[at], y: value[at], text: `${moment(x[at], data)}: ${what}${doubt}` };
  }
}
