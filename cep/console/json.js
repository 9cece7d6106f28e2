// JSON in which users' numbers keep their digits: `JSON.stringify` writes them back as they came.

/** The members of an answer under which all is a user's, and is only shown. */
const SHOWN_AS_SENT = new Set(["alert", "event", "fields"]);

/** A number whose spelling a double would change, such as 1.10 or 9007199254740993. */
class Spelt {
  /** @param {number} value @param {string} source */
  constructor(value, source) {
    [this.value, this.source] = [value, source];
  }
}

/** weir's own figures stay numbers, to be calculated with. @param {any} item @param {boolean} isShown @returns {any} */
function settle(item, isShown) {
  if (item instanceof Spelt) {
    const isLongInteger = Number.isInteger(item.value) && !Number.isSafeInteger(item.value);
    return isShown || isLongInteger ? /** @type {any} */ (JSON).rawJSON(item.source) : item.value;
  }
  if (typeof item !== "object" || !item) return item;
  for (const name of Object.keys(item)) item[name] = settle(item[name], isShown || SHOWN_AS_SENT.has(name));
  return item;
}

/** @param {string} text @returns {any} */
export function parse(text) {
  /** @type {(name: string, value: unknown, context?: {source: string}) => unknown} */
  const keepDigits = (_, value, context) =>
    typeof value === "number" && context && context.source !== String(value) ? new Spelt(value, context.source) : value;
  return settle(JSON.parse(text, keepDigits), false);
}

/** Text as it is, and anything else as JSON. @param {unknown} value */
export function plain(value) {
  return typeof value === "string" ? value : JSON.stringify(value);
}
