// Says why a rule is quiet, from its counts and from how far time has come.
/** @import {RuleDetails, UnseenField} from "./types.js" */
import { counted, duration } from "./format.js";
import { unmetSteps } from "./states.js";

/** @typedef {{tone: string, title: string, detail: string}} Hint */

const HELD_BACK_SECONDS = 60;
const IDLE_SECONDS = 30;

/** @param {string} tone @param {string} title @param {...string} sentences @returns {Hint} */
function hint(tone, title, ...sentences) {
  return { tone, title, detail: sentences.join(" ") };
}

/** @param {RuleDetails} rule @param {number} idleSeconds @returns {Hint} */
function aboutMatching(rule, idleSeconds) {
  const unmet = unmetSteps(rule).map((name) => `“${name}”`);
  if (!rule.events)
    return hint(
      "warn",
      "No event has reached this rule",
      "Since weir started, no event of its streams has had a key, passed its filter and fitted a step.",
      "Check those, and the fields’ names.",
    );
  if (unmet.length)
    return hint(
      "warn",
      `No event has met the step ${unmet.join(" or ")}`,
      "Nothing has fitted the condition since this version began to run, so no match gets past it.",
      "Compare it with a real event.",
    );
  if (rule.quiet)
    return hint("neutral", "This rule is declared quiet", "It runs its actions and feeds other rules, but sends no alert.");
  if (idleSeconds >= IDLE_SECONDS)
    return hint(
      "neutral",
      `No event has reached this rule for at least ${duration(Math.floor(idleSeconds))}`,
      `It had ${counted(rule.events, "event")} before that.`,
      "The overview shows whether its streams still flow.",
    );
  if (rule.alerts)
    return hint(
      "good",
      "This rule is at work",
      `It has raised ${counted(rule.alerts, "alert")} from ${counted(rule.events, "event")} since weir started.`,
    );
  if (!rule.automaton)
    return hint(
      "neutral",
      "Its condition has not held",
      "Events reach it, but “when” has not been true for long enough for any key.",
      "While a value that it compares is missing, it is unknown, and changes nothing.",
    );
  return hint(
    "neutral",
    "No match is complete yet",
    "Events reach its steps, but no key has had them in order, in time, and with every condition true.",
    "Look up a key to see what it waits for.",
  );
}

/** @param {UnseenField} unseen */
function aboutField({ field, nearest }) {
  const advice = nearest ? `Did you mean “${nearest}”?` : "Compare its name with a real event.";
  return hint("warn", `No event has had the field “${field}”`, "It has been null in every event of this rule’s streams.", advice);
}

/** @param {RuleDetails} rule */
function aboutUnplaced({ unplaced }) {
  if (!unplaced) return [];
  const title = `This rule could not place ${counted(unplaced, "late event")}`;
  const cause = "Each came after a later event of its key, so an alert may be missing.";
  return [hint("warn", title, cause, "The log and the dead letters name the “lateness” that would have taken it.")];
}

/** @param {RuleDetails} rule @param {number} idleSeconds For how long it has been seen to get no event. */
export function hintsFor(rule, idleSeconds) {
  const { time } = rule;
  if (!rule.enabled) return [hint("warn", "This rule is off", "It sees no events until it is enabled.")];
  const holder = time.held_by ? `It waits for ${time.waits_for.join(", ")}, and the slowest is ${time.held_by.name}.` : "";
  if (!time.matched_until)
    return [hint("warn", "Time has not started", "It sees no event until every partition of its streams has a watermark.", holder)];
  const matching = [...rule.unseen_fields.map(aboutField), ...aboutUnplaced(rule), aboutMatching(rule, idleSeconds)];
  const behind = time.behind_seconds ?? 0;
  if (behind < HELD_BACK_SECONDS) return matching;
  if (behind < time.delay_seconds + HELD_BACK_SECONDS)
    return [...matching, hint("neutral", `Matching is ${duration(behind)} behind the clock`, "The sources’ settings allow for that.")];
  const title = `Time is held back by ${duration(time.behind_seconds)}`;
  return [hint("warn", title, "Newer events and deadlines wait until every partition of its streams has come as far.", holder), ...matching];
}
