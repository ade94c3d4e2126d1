// Asks the service for its state every few seconds, and for new charts when the forecasts change.
// Whatever comes from the service is shown as text, and never as markup.
"use strict";
const POLL_MILLISECONDS = 2000;
const KINDS = { exceedance: "Likely exceedance", fault: "Faulty sensor", silent: "Silent sensor" };

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
};
const charts = new NetworkCharts(
  { variable: byId("variable"), series: byId("series"), map: byId("map") },
  { onChange: () => drawCharts().catch(showLoss) },
);
let drawnEdition = null, requests = 0;
const shown = new Map();

async function ask(path) {
  // A browser refuses to fetch an address that has a password in it, as the page's own may.
  const answer = await fetch(new URL(path, location.origin + location.pathname), { signal: AbortSignal.timeout(30000) });
  if (!answer.ok) throw new Error((await answer.json()).error);
  return answer.json();
}

// A list is rebuilt only when it changes, so that it keeps the focus and the reader's place.
function fill(id, items, build) {
  const text = JSON.stringify(items);
  if (shown.get(id) !== text) byId(id).replaceChildren(...items.map(build));
  shown.set(id, text);
}

async function drawCharts(station = charts.station) {
  const request = ++requests, data = await ask(`page/charts?station=${encodeURIComponent(station)}`);
  if (!data || request !== requests) return;
  byId("charts").hidden = false;
  await charts.update(data);
  byId("no-map").hidden = Boolean(charts.variable.map);
}

async function showSensor({ station, variable }) {
  if ([...byId("variable").options].some(({ value }) => value === variable)) byId("variable").value = variable;
  await charts.pick(station);
  await drawCharts(station);
  byId("series-section").scrollIntoView();
}

function alertRow(alert) {
  const button = make("button", { className: alert.kind }, make("b", {}, KINDS[alert.kind]), " ", alert.message);
  button.onclick = () => showSensor(alert).catch(showLoss);
  return make("li", {}, button);
}

function showState(state) {
  const status = state.origin ? `Forecasts start from ${state.origin}, in steps of ${state.step}.` : "Waiting for readings.";
  Object.assign(byId("status"), { textContent: status, className: state.status });
  document.title = `${state.open_alerts ? `(${count(state.open_alerts)}) ` : ""}fieldcast, live`;
  fill("problems", Object.values(state.problems), (problem) => make("li", {}, problem));
  const figures = [
    ["Stations", state.stations],
    ["Open alerts", state.open_alerts],
    ["Readings stored", state.readings_stored],
    ["Stored but left out", state.readings_left_out],
    ...state.messages_refused ? [["Messages refused", state.messages_refused]] : [],
  ];
  fill("figures", figures, ([name, number]) => make("div", {}, make("dt", {}, name), make("dd", {}, count(number))));

  byId("empty").hidden = Boolean(state.origin);
  byId("alerts").hidden = !state.origin;
  byId("alert-count").textContent = !state.open_alerts ? "None is open."
    : state.open_alerts > state.open.length ? `The latest ${state.open.length} of ${count(state.open_alerts)}. Pick one to see its readings.`
    : "Pick one to see its readings.";
  fill("open", state.open, alertRow);
  fill("cleared", state.cleared, alertRow);
  byId("history").hidden = !state.cleared.length;
  byId("log").hidden = !state.messages.length;
  fill("messages", state.messages, ({ time, text }) => make("li", {}, `${time}: ${text}`));
}

function showLoss() {
  const textContent = "The service does not answer, so what is shown here may be out of date.";
  Object.assign(byId("status"), { textContent, className: "failing" });
}

async function refresh() {
  try {
    const state = await ask("page/state");
    showState(state);
    if (state.edition !== drawnEdition && !state.problems.database) {
      await drawCharts();
      drawnEdition = state.edition;
    }
  } catch {
    showLoss();
  }
  document.body.dataset.ready = "";
  setTimeout(refresh, POLL_MILLISECONDS);
}

byId("example").textContent = `curl --data-binary @readings.csv ${location.origin}${location.pathname}readings`;
refresh();
