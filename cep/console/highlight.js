// Colours for rules and for JSON. It goes by tokens alone, so a field that is spelt like a keyword looks like one.
/** @import {Content} from "./dom.js" */
import { h } from "./dom.js";

/** @typedef {{text: string, kind?: string}} Token */

const HIGHLIGHTED_CHARACTERS_MAX = 100000;
const KEYWORDS = `rule param table from filter key match within forever skip unless on timeout window when for resolve suppress
  expect keys severity alert field disabled quiet then next any not all of greedy consecutive combinations where until gap
  and or in contains startswith endswith matches set add remove to enable disable after`.split(/\s+/);

const STRING = String.raw`"(?:[^"\\\n]|\\.)*"?`;
const RULE_TOKENS = new RegExp(
  [
    String.raw`(?<comment>#.*)`,
    String.raw`(?<string>${STRING}|'[^'\n]*'?|(?<=(?:matches|,)\s{0,8})/(?:[^/\\\n]|\\.)+/[imsx]*)`,
    String.raw`(?<variable>\$\w+)`,
    String.raw`(?<constant>\b\d[\w.]*|\b(?:true|false|null)\b)`,
    String.raw`(?<keyword>(?<!\.)\b(?:${KEYWORDS.join("|")})\b(?![.(])|(?<![.\w])now(?=\(\)))`,
  ].join("|"),
  "g",
);
const JSON_TOKENS = new RegExp(
  String.raw`(?<member>(?<=^ *)"(?:[^"\\\n]|\\.)*"(?=:))|(?<string>${STRING})|(?<constant>[-\w.+]+)`,
  "gm",
);

/** @param {string} text @param {RegExp} pattern Its groups are named for the kinds. @returns {Token[]} */
function split(text, pattern) {
  if (text.length > HIGHLIGHTED_CHARACTERS_MAX) return [{ text }];
  const tokens = [];
  let end = 0;
  for (const { 0: found, index, groups = {} } of text.matchAll(pattern)) {
    tokens.push({ text: text.slice(end, index) }, { text: found, kind: Object.keys(groups).find((kind) => groups[kind]) });
    end = index + found.length;
  }
  return [...tokens, { text: text.slice(end) }];
}

/** @param {Token} token @returns {Content} */
function paint({ text, kind }) {
  return kind && text ? h("span", { class: kind }, text) : text;
}

/** @param {unknown} value */
export function highlightJson(value) {
  return split(JSON.stringify(value, null, 2), JSON_TOKENS).map(paint);
}

/** A rule's text, or the part of it between two offsets. @param {string} text */
export function highlightRule(text, from = 0, to = text.length) {
  let end = 0;
  return split(text, RULE_TOKENS).map((token) => {
    const start = end;
    end += token.text.length;
    return paint({ ...token, text: token.text.slice(Math.max(from - start, 0), Math.max(to - start, 0)) });
  });
}
