// Alerts as they come, beside the chosen one.
/** @import {Shape} from "./dom.js" */
/** @import {Page, View} from "./main.js" */
/** @import {Recent} from "./types.js" */
import { alertBadges, alertInFull, retractionsAmong } from "./alert.js";
import { request } from "./api.js";
import { h } from "./dom.js";
import { clock, count, counted } from "./format.js";
import { empty, heading, notice, ruleLink, searchBox } from "./widgets.js";

const KEPT = 1000;
const LISTED = 200;
const FETCHED_AT_REFRESH = 200;

/** @param {Recent} recent @param {string} search */
function fits({ alert }, search) {
  const words = [alert.rule, alert.severity, alert.kind, alert.reason, alert.late && "late", alert.message];
  return [...words, ...Object.values(alert.key)].join("\n").toLowerCase().includes(search.toLowerCase());
}

/** The list is one stop for Tab, and the arrows move within it. @param {KeyboardEvent} event */
function moveByArrow(event) {
  const item = /** @type {Element} */ (event.target).closest("li");
  const next = { ArrowDown: item?.nextElementSibling, ArrowUp: item?.previousElementSibling }[event.key]?.querySelector("button");
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
}

/**
 * @param {Recent} recent @param {boolean} isTakenBack @param {boolean} isChosen @param {boolean} isTabStop
 * @param {() => void} onclick
 */
function item({ sequence, alert }, isTakenBack, isChosen, isTabStop, onclick) {
  const button = h(
    "button",
    { onclick, "aria-current": isChosen && "true", tabindex: isTabStop ? 0 : -1 },
    h("span.name", {}, alert.rule),
    alertBadges(alert, isTakenBack),
    h("span.time", { title: alert.time }, clock(alert.time)),
    h("span.message", {}, alert.message),
  );
  return h("li", { key: sequence }, button);
}

/** @param {Page} page @returns {View} */
export function alertsView({ subject, query, redraw }) {
  const rule = query.get("rule");
  /** @type {Recent[] | null} */
  let alerts = null;
  /** It stays, even once the list has moved on. @type {{recent: Recent, other?: Recent, shape: Shape} | null} */
  let chosen = null;
  let [latest, search, isPaused, startedAt] = [0, "", false, ""];
  /** The sequence before which the log may have more, or 0. */
  let nextBefore = 0;
  let failure = "";

  /** @param {Recent | undefined} recent */
  function choose(recent) {
    if (!recent) return;
    const { id, retracts } = recent.alert;
    const other = alerts?.find(({ alert }) => alert.id === retracts || alert.retracts === id);
    if (recent !== chosen?.recent || (other && !chosen.other)) chosen = { recent, other, shape: alertInFull(recent, other) };
  }

  async function load() {
    if (isPaused) return;
    const after = latest;
    const asked = { after: String(after), limit: String(after ? FETCHED_AT_REFRESH : KEPT), ...(rule && { rule }) };
    const answer = await request(`alerts?${new URLSearchParams(asked)}`);
    if (isPaused || after !== latest) return;
    if (answer.latest < after) return void (latest = 0); // A crash has set the log back.
    alerts = [...answer.alerts, ...((after && alerts) || [])].slice(0, KEPT);
    if (!after || alerts.length === KEPT) nextBefore = after ? alerts[KEPT - 1].sequence : (answer.next_before ?? 0);
    latest = answer.latest;
    choose(chosen?.recent ?? (subject ? alerts.find(({ alert }) => alert.id === subject) : alerts[0]));
  }

  /** Pauses, and shows a page of the log in place of the latest alerts. @param {number} before */
  async function showOlder(before) {
    [isPaused, latest, failure] = [true, 0, ""];
    const contains = JSON.stringify(search).slice(1, -1);
    const asked = { before: String(before), limit: String(LISTED), contains, ...(rule && { rule }) };
    try {
      const answer = await request(`alerts?${new URLSearchParams(asked)}`);
      if (isPaused) [alerts, nextBefore] = [answer.alerts, answer.next_before ?? 0];
    } catch (error) {
      failure = /** @type {Error} */ (error).message;
    }
    redraw();
  }

  /** @param {number} before */
  function olderButton(before) {
    const button = h("button", { onclick: () => showOlder(before) }, search ? "Search older alerts" : "Older alerts");
    return before > 0 && h("p.empty", {}, button, failure && ` ${failure}`);
  }

  function list() {
    if (!alerts) return empty("Loading…");
    const found = alerts.filter((each) => fits(each, search));
    const listed = found.slice(0, LISTED);
    const older = olderButton(found.length > LISTED ? listed[LISTED - 1].sequence : nextBefore);
    if (!listed.length) return [empty(search ? "None of these alerts has that text." : "There are no alerts."), older];
    const tabStop = listed.find((each) => each === chosen?.recent) ?? listed[0];
    const retractions = retractionsAmong(alerts);
    const items = listed.map((each) =>
      item(each, retractions.has(each.alert.id), each === chosen?.recent, each === tabStop, () => (choose(each), redraw())),
    );
    return [
      h("ol.feed", { onkeydown: moveByArrow, "aria-label": "Alerts, newest first" }, items),
      found.length > LISTED && empty(`The newest ${LISTED} of ${count(found.length)}. Search to find the others.`),
      older,
    ];
  }

  return {
    load,
    draw(status) {
      if (startedAt && startedAt !== status.started_at) latest = 0; // A restart may have set the log back.
      startedAt = status.started_at;
      const about = rule ? ["of ", ruleLink(rule)] : `${counted(status.totals.alerts, "alert")} since the start`;
      const pause = h("button", { onclick: () => ((isPaused = !isPaused), redraw()) }, isPaused ? "Resume" : "Pause");
      const isGone = subject && alerts && !chosen;
      return [
        heading("Alerts", h("span.muted", {}, about), [
          searchBox("Search alerts", search, (text) => ((search = text), redraw())),
          pause,
        ]),
        h(
          "div.split.wide-right",
          {},
          h("div.card", {}, list()),
          chosen?.shape,
          isGone && notice("neutral", "That alert is no longer among the recent ones."),
        ),
      ];
    },
  };
}
