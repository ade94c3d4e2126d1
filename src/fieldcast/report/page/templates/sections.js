// The charts that only the report has. Each draws into a Chart.
const METHODS = [FORECAST, READING, "#9aa5b1", "#2f9e6b", "#8e5bbf", "#c9a400"];
// A gap this many pixels from the pointer still counts, as a finger is wider than most gaps.
const GAP_REACH = 12;

// Returns the station's row, and its nearest column with missing readings if that is within reach.
function gapAt(chart, { edges, missing }, x, y) {
  const row = clamp(Math.round(y), 0, missing.length - 1);
  const apart = (share, at) => share !== 0 ? chart.pixelsApart([x, y], [clamp(x, edges[at], edges[at + 1]), y]) : Infinity;
  const column = least(missing[row], apart);
  return [row, column >= 0 && apart(1, column) <= GAP_REACH ? column : null];
}

function drawGaps(chart, data, { gaps }) {
  const rows = data.stations.length, { edges } = gaps, half = rows <= 50 ? 0.44 : 0.5;
  const cells = { left: [], right: [], top: [], bottom: [], value: [] };
  gaps.missing.forEach((row, station) => row.forEach((value, at) => {
    const cell = { left: edges[at], right: edges[at + 1], top: station - half, bottom: station + half, value: value ?? NaN };
    // Rows that are idle for long are one bar each, not hundreds.
    if (value === null && row[at - 1] === null) cells.right[cells.right.length - 1] = cell.right;
    else if (value !== 0) for (const column in cell) cells[column].push(cell[column]);
  }));
  const plot = figure({
    height: Math.min(40 + 16 * rows, 700), x_axis_type: "datetime", background_fill_color: "#f1f4f6",
    x_range: between(edges[0], edges.at(-1)), y_range: between(rows - 0.5, -0.5),
  });
  plot.grid.visible = false;
  const colour = colourScale(plot, ["#f0b98c", FILL], [0, 100], false);
  plot.quad({ source: source(cells), fill_color: colour, line_color: colour, line_width: 0.4 });
  nameTicks(plot.yaxes[0], data.stations, 55);
  dateTicks(plot);
  return chart.show(plot, (x, y) => {
    const [row, at] = gapAt(chart, gaps, x, y), station = data.stations[row];
    if (at === null) return { x, y: row, text: `${station}: nothing is missing around ${moment(x, { hasHours: false })}` };
    const span = `from ${moment(edges[at], data)} until ${moment(edges[at + 1], data)}`;
    const cut = edges[at + 1] <= data.times[0] ? ", before the series on this page begin" : "";
    const what = gaps.missing[row][at] === null ? "not running" : `${gaps.missing[row][at]}% missing`;
    return { x: (edges[at] + edges[at + 1]) / 2, y: row, text: `${station}: ${what} ${span}${cut}` };
  });
}

function drawDelays(chart, { delays }) {
  const longest = Math.max(...delays.map((each) => each.upper.hours));
  const [unit, hours] = longest >= 72 ? ["days", 24] : longest >= 1 ? ["hours", 1] : ["minutes", 1 / 60];
  const [x, x0, x1] = ["delay", "lower", "upper"].map((end) => delays.map((each) => +(each[end].hours / hours).toPrecision(3)));
  const rows = source({ x, x0, x1, y: indices(delays) });
  const plot = figure({
    height: 70 + 17 * delays.length, x_axis_label: `delay, in ${unit}`, y_range: between(delays.length - 0.5, -0.5),
  });
  plot.segment({ source: rows, y0: field("y"), y1: field("y"), color: FORECAST, line_width: 1.5 });
  plot.scatter({ source: rows, color: FORECAST, size: 7 });
  nameTicks(plot.yaxes[0], delays.map((each) => each.follower), 42);
  return chart.show(plot, (_, y) => {
    const at = clamp(Math.round(y), 0, delays.length - 1), { follower, leader } = delays[at];
    const lag = follower === leader ? "the earliest of its group" : `${x[at]} ${unit} (${x0[at]} to ${x1[at]}) behind ${leader}`;
    return { x: x[at], y: at, text: `${follower}: ${lag}` };
  });
}

function drawCouplings(chart, { stations, couplings }, scale) {
  const count = stations.length, side = Math.min(chart.stage.clientWidth - 170, 140 + 14 * count, 560);
  const matrix = couplings[scale][1], value = numbers(matrix.flat());
  const [x, y] = [(at) => at % count, (at) => Math.floor(at / count)].map((place) => indices(value).map(place));
  const plot = figure({
    sizing_mode: null, frame_width: side, frame_height: side,
    x_range: between(-0.5, count - 0.5), y_range: between(count - 0.5, -0.5),
  });
  const colour = value.some((each) => each < -0.1)
    ? colourScale(plot, ["#b2182b", "#ffffff", "#08519c"], [-1, 1])
    : colourScale(plot, ["#ffffff", "#c6dbef", "#6baed6", "#08306b"], [0, 1]);
  plot.rect({ source: source({ x, y, value }), width: 1, height: 1, fill_color: colour, line_color: colour });
  for (const axis of [plot.xaxes[0], plot.yaxes[0]]) nameTicks(axis, stations, side / 13);
  plot.xaxes[0].major_label_orientation = "vertical";
  return chart.show(plot, (...place) => {
    const [x, y] = place.map((each) => clamp(Math.round(each), 0, count - 1));
    return { x, y, text: `${stations[y]} and ${stations[x]}: ${matrix[y][x] ?? "too few shared readings"}` };
  });
}

function drawBacktest(chart, legend, variable, by) {
  const methods = variable.backtest.filter((each) => each.by === by), { groups } = methods[0];
  const plot = figure({
    height: 340, x_range: between(-0.5, groups.length - 0.5),
    y_range: between(0, 1.06 * extent(methods.flatMap((each) => each.mae))[1]),
  });
  plot.yaxes[0].axis_label = plain(variable.unit || "mean absolute error");
  const colours = methods.map(({ method }, at) => [method, at ? METHODS[(at - 1) % METHODS.length] : FILL]);
  const points = methods.flatMap(({ method, mae }, at) => {
    const own = source({ x: indices(groups), y: mae }), color = colours[at][1];
    if (by !== "station") plot.line({ source: own, color, line_width: at ? 1.2 : 2.5 });
    plot.scatter({ source: own, color, size: at ? 5 : 8 });
    return mae.map((y, x) => ({ x, y, text: `${method}, ${groups[x]}: ${amount(+y.toPrecision(3), variable)}` }));
  });
  nameTicks(plot.xaxes[0], groups, isNarrow() ? 14 : 50);
  if (groups.length > (isNarrow() ? 2 : 6)) plot.xaxes[0].major_label_orientation = "vertical";
  fillLegend(legend, colours);
  return chart.show(plot, chart.nearestOf(points));
}
