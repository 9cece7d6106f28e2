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

/** @param {Recent[]} alerts @returns {Map<string | undefined, Recent>} By the id that each takes back. */
export function retractionsAmong(alerts) {
  return new Map(alerts.filter(({ alert }) => alert.retracts).map((each) => [each.alert.retracts, each]));
}

/** Every retraction is late, so it need not say so. @param {Alert} alert @param {boolean} isTakenBack */
export function alertBadges({ kind, severity, late }, isTakenBack) {
  if (kind === "retracted") return badge("good", kind);
  const first = kind === "resolved" ? badge("good", kind) : isTakenBack ? badge("neutral", "taken back") : badge(severity);
  return late ? h("span.badges", {}, first, badge("neutral", "late")) : first;
}

/** @param {Recent[]} alerts */
export function alertTable(alerts) {
  if (!alerts.length) return empty("There are no recent alerts.");
  const link = (/** @type {Recent} */ { alert }) =>
    h("a.message", { href: `#/alerts/${alert.id}`, title: alert.message }, alert.message || alert.rule);
  const retractions = retractionsAmong(alerts);
  return table(alerts, (each) => each.sequence, [
    { title: "Severity", cell: ({ alert }) => alertBadges(alert, retractions.has(alert.id)) },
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

/** A retraction and its alert are each shown with the other's events. @param {Alert} alert @param {Recent} [other] */
function counterpart({ retracts }, other) {
  if (!other) return retracts && empty("The alert that it takes back is no longer among the recent ones.");
  const title = retracts ? "The alert that it takes back" : "The late event that took it back";
  return h("section.counterpart", { "aria-label": title }, h("h3", {}, title), eventsOf(other));
}

/** @param {Recent} recent @param {Recent} [other] Its retraction, or the alert that it retracts. */
export function alertInFull(recent, other) {
  const { alert } = recent;
  const key = new URLSearchParams(Object.values(alert.key).map((part) => ["key", part]));
  const lookUp = h("a", { href: `#/${rulePath(alert.rule)}?${key}` }, "Look up");
  return h(
    "article.card.alert",
    { key: recent.sequence, "aria-label": "The chosen alert" },
    h("header", {}, h("h2", {}, alert.message), alertBadges(alert, Boolean(other))),
    facts([
      ["Rule", [ruleLink(alert.rule), alert.kind === "timeout" && " ran out of time"]],
      ["Reason", alert.reason ? [h("code", {}, alert.reason), " ", REASONS[alert.reason]] : null],
      ["Retracts", alert.retracts ? [h("code", {}, alert.retracts), " A late event has shown that it was wrong"] : null],
      ["Time", [moment(alert.time), alert.late && !alert.retracts && ". It was raised later, because events came late"]],
      ["Key", key.size ? [chips(alert.key), lookUp] : null],
      ["Fields", chips(alert.fields)],
      ["Suppressed", alert.suppressed ? `${counted(alert.suppressed, "alert")} before this one` : null],
    ]),
    eventsOf(recent),
    counterpart(alert, other),
    h("details.event.whole", {}, h("summary", {}, "The whole alert, as sinks get it"), h("pre.json", {}, highlightJson(alert))),
  );
}
