// How an alert is shown: as a row, or in full.
/** @import {Content} from "./dom.js" */
/** @import {Alert, Recent} from "./types.js" */
import { rulePath } from "./api.js";
import { h } from "./dom.js";
import { clock, counted, moment, secondsBetween } from "./format.js";
import { highlightJson } from "./highlight.js";
import { plain } from "./json.js";
import { timeline } from "./timeline.js";
import { badge, empty, facts, ruleLink, table } from "./widgets.js";

/** @type {Record<string, string>} */
const REASONS = {
  condition: "Its condition resolved it",
  no_data: "Its condition was unknown for longer than “resolve after”, or its key was dropped at a limit",
  disabled: "Its rule was disabled",
  deleted: "Its rule was deleted",
  changed: "Its rule was changed",
};

/** @param {Alert} alert */
export function alertBadge({ kind, severity }) {
  return kind === "resolved" ? badge("good", kind) : badge(severity);
}

/** @param {Recent[]} alerts */
export function alertTable(alerts) {
  if (!alerts.length) return empty("There are no recent alerts.");
  const link = (/** @type {Recent} */ { alert }) =>
    h("a.message", { href: `#/alerts/${alert.id}`, title: alert.message }, alert.message || alert.rule);
  return table(alerts, (each) => each.sequence, [
    { title: "Severity", cell: ({ alert }) => alertBadge(alert) },
    { title: "Message", cell: link },
    { title: "Time (UTC)", numeric: true, cell: ({ alert }) => h("span.time", { title: alert.time }, clock(alert.time)) },
  ]);
}

/** @param {Record<string, unknown>} members @returns {Content} */
function chips(members) {
  const pairs = Object.entries(members);
  return pairs.length ? pairs.map(([name, value]) => h("span.chip", {}, h("span.muted", {}, `${name} `), plain(value))) : null;
}

/** @param {Recent} recent */
function eventsOf({ alert, times }) {
  const taken = Object.entries(alert.events ?? {})
    .flatMap(([step, events]) => events.map((event) => ({ step, event })))
    .map((each, i) => ({ ...each, time: times[i] }));
  if (alert.truncated) return empty("Its events are too large for the console. The sinks got them.");
  if (!taken.length) return empty("It has no events.");
  const atDeadline = times.every((time) => (secondsBetween(time, alert.time) ?? 0) > 0);
  return timeline(taken, atDeadline ? alert.time : null, true);
}

/** @param {Recent} recent */
export function alertInFull(recent) {
  const { alert } = recent;
  const key = new URLSearchParams(Object.values(alert.key).map((part) => ["key", part]));
  const lookUp = h("a", { href: `#/${rulePath(alert.rule)}?${key}` }, "Look up");
  return h(
    "article.card.alert",
    { key: recent.sequence, "aria-label": "The chosen alert" },
    h("header", {}, h("h2", {}, alert.message), alertBadge(alert)),
    facts([
      ["Rule", [ruleLink(alert.rule), alert.kind === "timeout" && " ran out of time"]],
      ["Reason", alert.reason ? [h("code", {}, alert.reason), " ", REASONS[alert.reason]] : null],
      ["Time", moment(alert.time)],
      ["Key", key.size ? [chips(alert.key), lookUp] : null],
      ["Fields", chips(alert.fields)],
      ["Suppressed", alert.suppressed ? `${counted(alert.suppressed, "alert")} before this one` : null],
    ]),
    eventsOf(recent),
    h("details.event.whole", {}, h("summary", {}, "The whole alert, as sinks get it"), h("pre.json", {}, highlightJson(alert))),
  );
}
