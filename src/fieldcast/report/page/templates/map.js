// The median, the interval's width and any chance, as three maps of one time.
const VIRIDIS = ["#440154", "#3b528b", "#21918c", "#5ec962", "#fde725"];
const MAP_KINDS = {
  value: { colours: VIRIDIS, title: (variable) => variable.label, of: (layer, at) => numbers(layer.value[at]) },
  width: {
    colours: ["#f7f4fb", "#a887c9", "#3f1668"],
    title: (_, data) => `Width of the ${percent(data.level)} interval`,
    of: (layer, at) => layer.upper[at].map((upper, place) => (upper ?? NaN) - layer.lower[at][place]),
  },
  percent: {
    colours: ["#fff5f0", "#fb6a4a", "#67000d"],
    title: (variable) => `Chance above ${amount(variable.limit, variable)}, in %`,
    of: (layer, at) => numbers(layer.percent[at]),
  },
};
// A station this many pixels from the pointer is read out, and not the cell under it.
const STATION_REACH = 9;

class MapPanel {
  // `time` is the one that the reader chose, if any.
  time = null;

  constructor(host) {
    const oninput = () => (this.time = this.variable.map.times[this.slider.valueAsNumber], this.move());
    this.slider = make("input", { type: "range", min: 0, autocomplete: "off", oninput });
    this.moment = make("output");
    this.holders = Object.keys(MAP_KINDS).map((kind) => make("div", { className: `map-${kind}` }));
    this.charts = this.holders.map((holder) => new Chart(holder, "Point at the map or tap it to read a value."));
    this.caption = make("p", { className: "aside" });
    const controls = make("div", { className: "controls" }, make("label", { className: "wide" }, "Time ", this.slider), this.moment);
    this.body = make("div", {}, controls, make("div", { className: "side-by-side" }, ...this.holders), this.caption);
    host.append(this.body);
  }

  async draw(data, variable) {
    Object.assign(this, { data, variable });
    const { map } = variable;
    this.body.hidden = !map;
    if (!map) return;
    const { cells, points, sensors, times } = map;
    const total = (at) => (cells ?? points).value[at].reduce((sum, value) => sum + value, 0);
    const at = least(times, this.time === null ? (_, at) => -total(at) : (time) => Math.abs(time - this.time));
    Object.assign(this.slider, { max: times.length - 1, value: at, disabled: times.length === 1 });
    this.caption.textContent = [
      points && (cells ? "Dots are the stations' own forecasts." : "Coloured dots are the estimates."),
      sensors.x.length && "White dots are sensors.",
      times.length > 1 && "The colour scales of the value and the width change with the time.",
      "A wide interval means that little is known there.",
    ].filter(Boolean).join(" ");
    this.holders[2].hidden = !(cells ?? points).percent;

    // New numbers at the same places need no new plots.
    const places = [cells, points, sensors].map((each) => each && [each.x, each.y]);
    const layout = JSON.stringify([variable.label, variable.limit, data.level, this.holders[0].clientWidth, places]);
    if (layout !== this.layout) {
      this.layout = layout;
      this.movers = [];
      await Promise.all(Object.keys(MAP_KINDS).map((kind, at) => this.holders[at].hidden || this.build(kind, at)));
    }
    this.move();
  }

  build(kind, panel) {
    const { data, variable } = this, { cells, points, sensors, outlines } = variable.map, [tall, wide] = cells?.size ?? [];
    const bounds = (axis, side) => cells
      ? extent(extent(cells[axis]).flatMap((end) => [end - side / 2, end + side / 2]))
      : extent([...points[axis], ...sensors[axis]], 0.08);
    const [[south, north], [west, east]] = [bounds("y", tall), bounds("x", wide)];
    const shape = clamp((north - south) / (east - west) / Math.max(Math.cos((south + north) * Math.PI / 360), 0.1), 0.2, 4);
    const across = Math.round(clamp(this.holders[panel].clientWidth - 115, 50, 420 / shape));
    const { colours, title, of } = MAP_KINDS[kind];
    const plot = figure({
      sizing_mode: null, frame_width: across, frame_height: Math.round(across * shape),
      x_range: between(west, east), y_range: between(south, north), title: new Bokeh.Title({ text: plain(title(variable, data)) }),
    });
    plot.grid.visible = false;
    plot.xaxes[0].ticker.desired_num_ticks = 3;
    const colour = colourScale(plot, colours, [0, 100]), empty = () => source({ x: [], y: [], value: [] });
    const sources = { cells: empty(), points: empty() }, dot = ({ x }) => clamp(60 / Math.sqrt(x.length), 3, 7);
    if (cells) plot.rect({ source: sources.cells, width: wide, height: tall, fill_color: colour, line_color: colour });
    for (const [color, line_width] of [["white", 2], [READING, 0.8]]) plot.multi_line({ source: source(outlines), color, line_width });
    if (points) plot.scatter({ source: sources.points, size: dot(points) * (cells ? 1.7 : 2.2), fill_color: colour, line_color: "black", line_width: 0.7 });
    const size = dot(sensors);
    plot.scatter({ source: source({ x: sensors.x, y: sensors.y }), size, fill_color: "white", line_color: "black", line_width: size / 7 });
    this.movers.push((map, at) => {
      const layers = Object.keys(sources).filter((name) => map[name]);
      for (const name of layers) sources[name].data = { x: map[name].x, y: map[name].y, value: of(map[name], at) };
      const [low, high] = kind === "percent" ? [0, 100] : extent(layers.flatMap((name) => sources[name].data.value));
      colour.transform.setv({ low, high });
    });
    return this.charts[panel].show(plot, (x, y) => this.read(this.charts[panel], [x, y]));
  }

  move() {
    const { map } = this.variable, at = this.slider.valueAsNumber;
    if (!map) return;
    const isAhead = map.times[at] > this.data.times.at(-1) || map.times[at] >= this.variable.forecast?.times[0];
    this.moment.value = moment(map.times[at], this.data) + (isAhead ? ", forecast" : "");
    for (const move of this.movers) move(map, at);
    for (const chart of this.charts) chart.point(chart.pointed);
  }

  read(chart, place) {
    const { variable, data } = this, { cells, points, sensors } = variable.map ?? {}, time = this.slider.valueAsNumber;
    const nearest = (layer) => {
      const apart = (_, at) => chart.pixelsApart(place, [layer.x[at], layer.y[at]]), at = least(layer.x, apart);
      return { layer, at, isNear: at >= 0 && apart(null, at) <= STATION_REACH };
    };
    if (!variable.map) return null;
    const point = points && nearest(points), sensor = nearest(sensors);
    const { layer, at } = point?.isNear || !cells ? point : nearest(cells), [x, y] = [layer.x[at], layer.y[at]];
    const beside = sensor.isNear && sensors.names[sensor.at];
    const name = layer.names?.[at] ?? (beside ? `Near ${beside}` : `${y.toFixed(3)}, ${x.toFixed(3)}`);
    const estimate = ["value", "lower", "upper", "percent"].map((column) => layer[column]?.[time][at]);
    return { x, y, text: `${name}: ${estimate[0] === null ? "no estimate" : describeEstimate(estimate, variable, data)}` };
  }
}
