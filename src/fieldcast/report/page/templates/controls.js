// The report: its data, and which chart each control draws.
const element = (id) => document.getElementById(id);

function unpack(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

async function openReport() {
  const data = await unpack(element("data").textContent);
  const hosts = { variable: element("variable"), series: element("series-chart"), map: element("map-chart") };
  let shown = null;
  const network = new NetworkCharts(hosts, { onChange: () => network.variable === shown || showSections(), onResize: showSections });
  const hint = "Point at the chart or tap it to read a value.";
  const gaps = new Chart(element("gaps-chart"), "Orange is missing, and dark grey is not running. Click or tap a gap to see it.", { onTap: showGap });
  const [delays, couplings, backtest] = ["delays", "couplings", "backtest"].map((name) => new Chart(element(`${name}-chart`), hint));
  const showCouplings = () => drawCouplings(couplings, shown.sketch, element("scale").selectedIndex);
  const showBacktest = () => drawBacktest(backtest, element("backtest-legend"), shown, element("grouping").value);

  function showSeries(station, steps) {
    element("series").scrollIntoView({ behavior: "smooth" });
    return network.pick(station, steps);
  }

  function showGap(x, y) {
    const [row, column] = gapAt(gaps, shown.gaps, x, y), { times } = data;
    if (column === null) return showSeries(data.stations[row]);
    // A column may hold several gaps, of which the longest shows most.
    const [from, until] = shown.gaps.edges.slice(column);
    const inside = shown.series[row].gaps.filter(([start, length]) => times[start] < until && times[start + length - 1] >= from);
    if (inside.length) showSeries(data.stations[row], inside[least(inside, ([, length]) => -length)]);
  }

  async function showSections() {
    const { sketch, backtest } = shown = network.variable, hasPairs = sketch?.stations.length > 1;
    delete document.body.dataset.ready;
    for (const part of document.querySelectorAll("[data-variable]")) {
      part.hidden = Number(part.dataset.variable) !== hosts.variable.selectedIndex;
    }
    element("delays-body").hidden = !sketch?.delays.length;
    element("couplings-body").hidden = !hasPairs;
    element("backtest-body").hidden = !backtest;
    if (hasPairs) offer(element("scale"), sketch.couplings.map(([scale]) => scale));
    if (backtest) offer(element("grouping"), [...new Set(backtest.map((each) => each.by))]);
    await Promise.all([
      drawGaps(gaps, data, shown),
      sketch?.delays.length && drawDelays(delays, sketch),
      hasPairs && showCouplings(),
      backtest && showBacktest(),
    ]);
    document.body.dataset.ready = "";
  }

  element("scale").onchange = showCouplings;
  element("grouping").onchange = showBacktest;
  for (const link of document.querySelectorAll("button[data-row]")) {
    link.onclick = () => showSeries(data.stations[link.dataset.row], JSON.parse(link.dataset.steps ?? "null"));
  }
  await network.update(data);
  await showSections();
}

openReport();
