// A plot with a readout above it. The mouse and touch are handled here and not by Bokeh's tools,
// whose tooltips leave a narrow screen, and whose zoom takes over a vertical swipe.
const SHORTEST_DRAG = 10;

class Chart {
  // `actions` may have `onTap(x, y)` and `onDrag(fromX, toX)`, both in the plot's own units.
  constructor(host, hint, actions = {}) {
    Object.assign(this, { hint, actions, drawn: Promise.resolve() });
    this.readout = make("p", { className: "readout" }, hint);
    this.marker = make("div", { className: "marker", hidden: true });
    this.selection = make("div", { className: "selection", hidden: true });
    this.stage = make("div", { className: "stage" }, this.marker, this.selection);
    host.classList.add("chart");
    host.append(this.readout, this.stage);
    host.chart = this;
    this.listen();
  }

  // `read(x, y)` gives the `x`, `y` and `text` of what is nearest, if anything is.
  show(plot, read) {
    return this.drawn = this.drawn.then(async () => {
      const holder = make("div"), earlier = this.view;
      this.stage.prepend(holder);
      const view = await Bokeh.Plotting.show(plot, holder);
      await view.ready;
      if (earlier) {
        // Bokeh keeps every document, which would add up on a page that stays open for weeks.
        Bokeh.documents.splice(Bokeh.documents.indexOf(earlier.model.document), 1);
        earlier.remove();
        this.holder.remove();
      }
      Object.assign(this, { plot, view, holder, read });
      this.point(this.pointed);
    });
  }

  // Reads out the place [x, y], or with none goes back to the hint.
  point(place) {
    this.pointed = place;
    const found = place && this.read?.(...place);
    this.readout.textContent = found?.text ?? this.hint;
    this.readout.classList.toggle("found", Boolean(found));
    const [left, top] = found ? this.toPixels(found.x, found.y) : [];
    this.marker.hidden = !found || !this.view.frame.bbox.contains(left, top);
    Object.assign(this.marker.style, { left: `${left}px`, top: `${top}px` });
  }

  toPixels(x, y) {
    return [this.view.frame.x_scale.compute(x), this.view.frame.y_scale.compute(y)];
  }

  pixelsApart(first, second) {
    const [[x0, y0], [x1, y1]] = [this.toPixels(...first), this.toPixels(...second)];
    return Math.hypot(x1 - x0, y1 - y0);
  }

  // A `read` for a list of points that each have `x`, `y` and `text`.
  nearestOf(points) {
    return (x, y) => points[least(points, (each) => this.pixelsApart([x, y], [each.x, each.y]))];
  }

  listen() {
    const { stage, selection, actions } = this;
    let start = null;
    const pixelsOf = ({ clientX, clientY }) => {
      const { left, top } = stage.getBoundingClientRect(), box = this.view.frame.bbox;
      return [clamp(clientX - left, box.left, box.right), clamp(clientY - top, box.top, box.bottom)];
    };
    const placeOf = ([x, y]) => [this.view.frame.x_scale.invert(x), this.view.frame.y_scale.invert(y)];
    const on = (name, act) => stage.addEventListener(name, (event) => this.view && act(pixelsOf(event), event));
    const isDrag = ([x]) => start && actions.onDrag && Math.abs(x - start[0]) >= SHORTEST_DRAG;
    const release = () => ([start, selection.hidden] = [null, true]);
    on("pointerdown", (at, event) => {
      if (event.button || !event.isPrimary) return release();
      start = at;
      stage.setPointerCapture(event.pointerId);
    });
    on("pointermove", (at, event) => {
      selection.hidden = !isDrag(at);
      if (isDrag(at)) {
        Object.assign(selection.style, { left: `${Math.min(at[0], start[0])}px`, width: `${Math.abs(at[0] - start[0])}px` });
      } else if (event.pointerType === "mouse") this.point(placeOf(at));
    });
    on("pointerup", (at) => {
      if (isDrag(at)) actions.onDrag(...[start, at].map((each) => placeOf(each)[0]).sort((a, b) => a - b));
      else if (start) this.point(placeOf(at)), actions.onTap?.(...placeOf(at));
      release();
    });
    // The browser cancels a touch once it turns out to be a scroll.
    on("pointercancel", release);
  }
}
