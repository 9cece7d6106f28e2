// All rules, with what each is doing.
/** @import {Page, View} from "./main.js" */
/** @import {Rule} from "./types.js" */
import { request } from "./api.js";
import { h } from "./dom.js";
import { brief, count, counted, percent } from "./format.js";
import { Rates } from "./rates.js";
import { badge, empty, heading, ruleLink, searchBox, table } from "./widgets.js";

const PAGE_SIZE = 100;

/** @param {Rule} rule */
function state(rule) {
  if (!rule.enabled) return badge("neutral", "off");
  if (rule.unseen_fields.length) return badge("warn", "unseen field");
  return rule.events ? badge("good", "on") : badge("warn", "no events");
}

/** @param {Page} page @returns {View} */
export function rulesView({ redraw }) {
  const rates = new Rates();
  /** @type {Rule[] | null} */
  let rules = null;
  let [search, order, limit] = ["", "Rule", PAGE_SIZE];

  /** @type {Record<string, [(rule: Rule) => number | null, (value: number | null) => string]>} */
  const measures = {
    "Events/s": [(rule) => rates.current(`events ${rule.name}`), brief],
    Events: [(rule) => rule.events, count],
    Keys: [(rule) => rule.keys, count],
    "Partial matches": [(rule) => rule.partial_matches, count],
    Alerts: [(rule) => rule.alerts, count],
    CPU: [(rule) => rates.current(`cost ${rule.name}`), percent],
  };

  /** @param {string} name @param {string} direction */
  function sortable(name, direction) {
    const title = h("button.sort", { onclick: () => ((order = name), redraw()) }, name);
    return { title, sorted: order === name ? direction : undefined };
  }

  /** The API has them by name. @param {Rule[]} found */
  function sorted(found) {
    if (!measures[order]) return found;
    const measured = found.map((rule) => ({ rule, value: measures[order][0](rule) ?? 0 }));
    return measured.sort((a, b) => b.value - a.value).map(({ rule }) => rule);
  }

  /** @param {Rule[]} found */
  function list(found) {
    if (!found.length) return empty(search ? "No rule has that in its name or severity." : "There are no rules.");
    const rows = table(sorted(found).slice(0, limit), (rule) => rule.name, [
      { ...sortable("Rule", "ascending"), cell: (rule) => ruleLink(rule.name) },
      { title: "State", cell: state },
      { title: "Severity", cell: (rule) => badge(rule.severity) },
      ...Object.entries(measures).map(([name, [measure, format]]) => ({
        ...sortable(name, "descending"),
        numeric: true,
        cell: (/** @type {Rule} */ rule) => format(measure(rule)),
      })),
    ]);
    const more = h("button", { onclick: () => ((limit += PAGE_SIZE), redraw()) }, "Show more");
    return [h("div.even", {}, rows), found.length > limit && empty(`${count(limit)} of ${count(found.length)} `, more)];
  }

  return {
    async load() {
      rules = /** @type {Rule[]} */ ((await request("rules")).rules);
      for (const rule of rules) {
        rates.record(`events ${rule.name}`, rule.events);
        rates.record(`cost ${rule.name}`, rule.cost_seconds);
      }
    },
    draw() {
      const found = rules?.filter(({ name, severity }) =>
        `${name} ${severity}`.toLowerCase().includes(search.trim().toLowerCase()),
      );
      const about = rules && found && `${search ? `${count(found.length)} of ` : ""}${counted(rules.length, "rule")}`;
      const actions = [
        searchBox("Search rules", search, (text) => ((search = text), redraw())),
        h("a.button.primary", { href: "#/editor" }, "New rule"),
      ];
      return [heading("Rules", h("span.muted", {}, about), actions), h("div.card", {}, found ? list(found) : empty("Loading…"))];
    },
  };
}
