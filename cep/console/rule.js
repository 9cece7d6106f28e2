// One rule: whether it alerts and why not, its automaton at work, its text and its past.
/** @import {Page, View} from "./main.js" */
/** @import {Change, Recent, RuleDetails} from "./types.js" */
import { alertTable } from "./alert.js";
import { ApiError, request, rulePath } from "./api.js";
import { drawStates, drawSteps } from "./automaton.js";
import { h } from "./dom.js";
import { ago, brief, count, counted, duration, percent } from "./format.js";
import { hintsFor } from "./hints.js";
import { historyCard } from "./history.js";
import { listing } from "./listing.js";
import { keyLookup } from "./lookup.js";
import { Rates } from "./rates.js";
import { unmetSteps } from "./states.js";
import { confirmed, update } from "./updates.js";
import { badge, card, empty, heading, notice, tile } from "./widgets.js";

const ALERTS_SHOWN = 5;
const TREND_MS = 120000;

/** Null if weir has no such thing. @param {string} path */
async function find(path) {
  try {
    return await request(path);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  }
}

/** @param {RuleDetails} rule @param {Page["reload"]} reload */
function actions({ name, enabled, partial_matches: partials }, reload) {
  const loss = `This drops its ${counted(partials, "partial match", "partial matches")}, and resolves its open incidents.`;
  const toggle = async () => {
    if (enabled && !(await confirmed(`Disable ${name}?`, loss, "Disable"))) return;
    await update({ op: enabled ? "disable" : "enable", rule: name }, `${name} is ${enabled ? "off" : "on"}`);
    await reload();
  };
  return [
    h("button", { onclick: toggle }, enabled ? "Disable" : "Enable"),
    h("a.button.primary", { href: `#/editor/${name}` }, "Edit"),
  ];
}

/** @param {RuleDetails} rule @param {Rates} rates @param {string} lastAlert */
function tiles(rule, rates, lastAlert) {
  return h(
    "div.tiles",
    {},
    tile("Events a second", brief(rates.current("events")), `${count(rule.events)} since the start`, rates.trend("events")),
    tile("Partial matches", brief(rule.partial_matches), `in ${counted(rule.keys, "key")}`),
    tile("Alerts", brief(rule.alerts), lastAlert),
    tile("CPU", percent(rates.current("cost")), `of a core; ${duration(rule.cost_seconds)} in all`),
  );
}

/** @param {RuleDetails} rule */
function textCard({ source, version, finishing }) {
  const older =
    finishing.length > 0 &&
    empty(`${counted(finishing.length, "older version")} still finishing matches: ${finishing.join(", ")}`);
  return card("Text", ["version ", h("code", {}, version)], listing(source), older);
}

/** @param {Page} page @returns {View} */
export function ruleView(page) {
  const { subject: name, redraw, reload } = page;
  const rates = new Rates(TREND_MS);
  const lookup = keyLookup(page);
  /** Null if there is none of this name. @type {RuleDetails | null | undefined} */
  let rule;
  /** @type {Change[]} */
  let history = [];
  /** @type {Recent[]} */
  let alerts = [];
  let showsStates = false;

  async function load() {
    const answers = await Promise.all([
      find(rulePath(name)),
      find(`${rulePath(name)}/history`),
      request(`alerts?rule=${encodeURIComponent(name)}&limit=${ALERTS_SHOWN}`),
    ]);
    [rule, history, alerts] = [answers[0], answers[1]?.history ?? [], answers[2].alerts];
    if (!rule) return;
    rates.record("events", rule.events);
    rates.record("cost", rule.cost_seconds);
    for (const step of rule.steps ?? []) rates.record(`step ${step.name}`, step.events);
    await lookup.load(rule);
  }

  /** @param {RuleDetails} rule */
  function automatonCard(rule) {
    const { automaton, steps } = rule;
    if (!automaton) return card("Automaton", null, empty("There is none: this rule watches a condition, and has no pattern."));
    const choice = (/** @type {string} */ text, /** @type {boolean} */ states) =>
      h(
        "button.small",
        { "aria-pressed": String(showsStates === states), onclick: () => ((showsStates = states), redraw()) },
        text,
      );
    const choices = h(
      "div.choices",
      {},
      choice(counted(automaton.steps.length, "step"), false),
      choice(counted(automaton.state_count, "state"), true),
    );
    const live = {
      counts: steps ?? [],
      rateOf: (/** @type {string} */ step) => rates.current(`step ${step}`),
      unmet: rule.enabled ? unmetSteps(rule) : [],
    };
    const drawing = showsStates ? drawStates(automaton) : drawSteps(automaton, live);
    return card("Automaton", choices, drawing, !steps && empty("There are no counts, as the match tasks are held up."));
  }

  return {
    load,
    draw(status) {
      if (rule === undefined) return [heading(name), empty("Loading…")];
      const past = historyCard(name, history, rule?.source, reload);
      if (!rule)
        return [
          heading(name),
          notice("neutral", history.length ? "This rule has been deleted" : "There is no such rule"),
          history.length > 0 && past,
        ];
      const lastAlert = alerts.length ? `the last ${ago(alerts[0].alert.time, status.now)}` : "since the start";
      const recent = card("Latest alerts", h("a", { href: `#/alerts?rule=${name}` }, "All of this rule"), alertTable(alerts));
      return [
        heading(
          name,
          [rule.enabled ? badge("good", "on") : badge("neutral", "off"), badge(rule.severity)],
          actions(rule, reload),
        ),
        h(
          "div.stack.hints",
          {},
          hintsFor(rule, rates.stillSeconds("events")).map(({ tone, title, detail }) =>
            notice(tone, title, h("p", {}, detail)),
          ),
        ),
        tiles(rule, rates, lastAlert),
        h(
          "div.split",
          {},
          h("div.stack", {}, automatonCard(rule), lookup.draw(rule)),
          h("div.stack", {}, textCard(rule), recent, past),
        ),
      ];
    },
  };
}
