// Is weir healthy? Problems first, then what flows, then the parts that can hold it up.
/** @import {Page, View} from "./main.js" */
/** @import {Cluster, Incident, Recent, Status} from "./types.js" */
import { alertTable } from "./alert.js";
import { request } from "./api.js";
import { h } from "./dom.js";
import { ago, brief, bytes, count, counted, duration, moment, secondsBetween } from "./format.js";
import { badge, card, empty, facts, notice, prose, ruleLink, table, tile } from "./widgets.js";

const ALERTS_SHOWN = 6;
const FIELDS_SHOWN = 10;
const INCIDENTS_SHOWN = 50;
const PARTITIONS_SHOWN = 100;

/** @param {Status} status */
function verdict(status) {
  const { problems } = status;
  const about = `Version ${status.version}, up for ${duration(Math.floor(secondsBetween(status.started_at, status.now) ?? 0))}`;
  if (problems.length)
    return notice(
      "bad",
      `weir has ${counted(problems.length, "problem")}`,
      h(
        "ul",
        {},
        problems.map((text) => h("li", {}, prose(text))),
      ),
    );
  if (!status.ready) return notice("warn", "weir is starting or stopping", h("p", {}, `${about}.`));
  return notice("good", "weir is healthy", h("p", {}, `${about}, with ${counted(status.totals.rules, "rule")}.`));
}

/** @param {Status} status */
function unseenFields({ unseen_fields: fields }) {
  const items = fields.slice(0, FIELDS_SHOWN).map(({ field, nearest, rules = [] }) => {
    const readers = rules.length > 1 ? ` and ${counted(rules.length - 1, "other rule")}` : "";
    const advice = nearest && [". Did you mean ", h("code", {}, nearest), "?"];
    return h("li", {}, h("code", {}, field), ", read by ", ruleLink(rules[0]), readers, advice);
  });
  const title = `Rules read ${counted(fields.length, "field")} that no event has had`;
  const more = fields.length > FIELDS_SHOWN && h("p", {}, "The rules’ pages have the others.");
  return h("div.fields", {}, notice("warn", title, h("ul", {}, items), more));
}

/** @param {Status} status @param {Page["rates"]} rates */
function tiles({ totals, time }, rates) {
  return h(
    "div.tiles",
    {},
    tile("Events a second", brief(rates.current("events")), `${count(totals.events)} since the start`, rates.trend("events")),
    tile("Alerts", brief(totals.alerts), "since the start", rates.trend("alerts")),
    tile("Partial matches", brief(totals.partial_matches), "in progress"),
    tile("Behind the clock", duration(time.behind_seconds), time.matched_until ? "in event time" : "time has not started"),
  );
}

/** @param {Status} status */
function timeCard({ time, totals, partitions }) {
  const lags = partitions.flatMap(({ lag }) => lag ?? []);
  const rows = facts([
    ["Matched until", time.matched_until ? moment(time.matched_until) : "not started"],
    ["Held back by", time.held_by && h("span.name", {}, time.held_by.name)],
    [
      "Still to read",
      lags.length
        ? counted(
            lags.reduce((sum, lag) => sum + lag),
            "record",
          )
        : null,
    ],
    ["Late", h("span", { class: totals.late && "warn" }, counted(totals.late, "event"))],
    ["Rejected", h("span", { class: totals.rejected && "warn" }, counted(totals.rejected, "event"))],
  ]);
  return card("Time", null, rows);
}

/** @param {Status} status */
function sinksCard({ sinks }) {
  /** @param {string} title @param {"parked" | "dropped"} member */
  function columnIfAny(title, member) {
    const cell = (/** @type {Status["sinks"][0]} */ sink) => h("span", { class: sink[member] && "warn" }, brief(sink[member]));
    return sinks.some((sink) => sink[member]) ? [{ title, numeric: true, cell }] : [];
  }
  const rows = table(sinks, (sink) => sink.name, [
    { title: "Sink", cell: (sink) => [h("span.name", {}, sink.name), " ", sink.up ? badge("good", "up") : badge("bad", "down")] },
    { title: "Sent", numeric: true, cell: (sink) => brief(sink.delivered) },
    {
      title: "Waiting",
      numeric: true,
      cell: (sink) => h("span", { title: bytes(sink.undelivered_bytes) }, brief(sink.undelivered)),
    },
    { title: "Failures", numeric: true, cell: (sink) => brief(sink.failures) },
    ...columnIfAny("Parked", "parked"),
    ...columnIfAny("Dropped", "dropped"),
  ]);
  return card("Sinks", null, sinks.length ? rows : empty("No sink reports its deliveries."));
}

/** @param {Status} status */
function checkpointCard({ checkpoint, now }) {
  if (!checkpoint) return card("Checkpoint", null, empty("None are kept, so a restart starts afresh."));
  const rows = facts([
    ["Last stored", checkpoint.stored_at ? ago(checkpoint.stored_at, now) : "not yet"],
    ["Took", duration(checkpoint.duration_seconds)],
    ["Size", bytes(checkpoint.bytes)],
    ["Stored", count(checkpoint.stored)],
    ["Failed", h("span", { class: checkpoint.failures && "warn" }, count(checkpoint.failures))],
  ]);
  return card("Checkpoint", null, rows);
}

/** @param {{total: number, incidents: Incident[]} | null} open @param {string} now */
function incidentsCard(open, now) {
  if (!open?.total) return card("Open incidents", null, empty(open ? "None are open." : "Not known yet."));
  const newestFirst = open.incidents.toSorted((a, b) => secondsBetween(a.opened_at, b.opened_at) ?? 0);
  const rows = table(newestFirst, (incident) => incident.incident, [
    { title: "Severity", cell: (incident) => badge(incident.severity) },
    {
      title: "Incident",
      cell: (incident) => [h("div.message", { title: incident.message }, incident.message), ruleLink(incident.rule)],
    },
    { title: "Opened", numeric: true, cell: (incident) => ago(incident.opened_at, now) },
  ]);
  const share = open.total > newestFirst.length ? `${newestFirst.length} of ` : "";
  return card("Open incidents", share + count(open.total), h("div.bounded", {}, rows));
}

/** The slowest come first only when some must be left out, as rows that swap places are hard to read. @param {Status} status */
function partitionsCard({ partitions, time, now }) {
  const slowest = () => partitions.toSorted((a, b) => (a.watermark ?? "").localeCompare(b.watermark ?? ""));
  const shown = partitions.length > PARTITIONS_SHOWN ? slowest().slice(0, PARTITIONS_SHOWN) : partitions;
  const keyOf = (/** @type {Status["partitions"][0]} */ each) => `${each.source} ${each.topic} ${each.partition}`;
  const holder = time.held_by && keyOf(time.held_by);
  const rows = table(shown, keyOf, [
    {
      title: "Partition",
      cell: (each) => [h("span.name", {}, each.name), " ", keyOf(each) === holder && badge("neutral", "slowest")],
    },
    { title: "Stream", cell: (each) => each.source },
    {
      title: "Watermark (UTC)",
      cell: (each) => h("span.time", {}, each.ended ? "ended" : moment(each.watermark).replace(" UTC", "")),
    },
    { title: "Behind", numeric: true, cell: (each) => duration(secondsBetween(each.watermark, now)) },
    { title: "Lag", numeric: true, cell: (each) => count(each.lag) },
    { title: "Events", numeric: true, cell: (each) => count(each.events) },
    { title: "Late", numeric: true, cell: (each) => count(each.late) },
    { title: "Rejected", numeric: true, cell: (each) => count(each.rejected) },
  ]);
  const share = shown === partitions ? "" : `the slowest ${shown.length} of `;
  return card(
    "Partitions",
    share + count(partitions.length),
    shown.length ? h("div.even", {}, rows) : empty("None are being read."),
  );
}

/** @param {Cluster} cluster */
function clusterCard({ name, nodes }) {
  const rows = table(nodes, (node) => node.address, [
    { title: "Node", cell: (node) => [h("span.name", {}, node.address), " ", node.leads && badge("neutral", "leader")] },
    { title: "Slots", numeric: true, cell: (node) => count(node.slots) },
  ]);
  return card(`Cluster ${name}`, counted(nodes.length, "node"), nodes.length ? rows : empty("This node has no job."));
}

/** @param {Page} page @returns {View} */
export function overviewView({ rates }) {
  /** @type {Recent[]} */
  let alerts = [];
  /** @type {{total: number, incidents: Incident[]} | null} */
  let open = null;
  return {
    async load() {
      alerts = (await request(`alerts?limit=${ALERTS_SHOWN}`)).alerts;
      open = await request(`incidents?limit=${INCIDENTS_SHOWN}`);
    },
    draw: (status) => [
      h("h1.unseen", {}, "Overview"),
      h("div.verdict", {}, verdict(status)),
      status.unseen_fields.length > 0 && unseenFields(status),
      tiles(status, rates),
      h("div.thirds", {}, timeCard(status), sinksCard(status), checkpointCard(status)),
      h(
        "div.split.wide-left",
        {},
        card("Latest alerts", h("a", { href: "#/alerts" }, "All alerts"), alertTable(alerts)),
        incidentsCard(open, status.now),
      ),
      ...(status.cluster ? [clusterCard(status.cluster)] : []),
      partitionsCard(status),
    ],
  };
}
