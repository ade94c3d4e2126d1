// The series and the map, with their controls. The report and the service's live page share them.
class NetworkCharts {
  // `hosts` has the elements `series` and `map` to draw in, and `variable`, a <select> to fill.
  // `onChange` is called when the reader picks a station or a variable, and `onResize` after a resize.
  constructor(hosts, { onChange, onResize } = {}) {
    const change = () => (this.draw(), onChange?.(this));
    this.menu = Object.assign(hosts.variable, { onchange: change });
    this.series = new SeriesPanel(hosts.series, change);
    this.map = new MapPanel(hosts.map);
    // Maps keep their shape, so a turned phone needs them drawn again.
    let width = innerWidth, timer;
    addEventListener("resize", () => {
      clearTimeout(timer);
      if (innerWidth !== width) timer = setTimeout(() => (width = innerWidth, this.draw().then(onResize)), 300);
    });
  }

  get station() {
    return this.series.menu.value;
  }

  get variable() {
    return this.data?.variables[this.menu.selectedIndex];
  }

  // Shows new data. The reader's variable, station, zoom, map time and readouts stay.
  update(data) {
    const hadStation = data.stations.includes(this.station);
    this.data = data;
    offer(this.menu, data.variables.map(({ name }) => name));
    offer(this.series.menu, data.stations);
    if (!hadStation && data.first !== null) this.series.menu.value = data.first;
    return this.draw();
  }

  // Shows a station, and if `steps` is a first step and a length, that spell of it.
  pick(station, steps) {
    this.series.menu.value = station;
    return Promise.all([this.draw(), steps ? this.series.zoomToGap(steps) : this.series.zoom(null)]);
  }

  async draw() {
    const { data, variable } = this;
    if (!variable) return;
    // Variables need not be measured at the same stations.
    const isEmpty = (series) => series && !series.readings.length && !series.forecast, { menu } = this.series;
    if (variable.name !== this.drawnVariable && isEmpty(variable.series[menu.selectedIndex])) {
      menu.selectedIndex = Math.max(variable.series.findIndex((each) => !isEmpty(each)), 0);
    }
    this.drawnVariable = variable.name;
    await Promise.all([this.series.draw(data, variable), this.map.draw(data, variable)]);
  }
}
