import { LIMITS } from './limits.ts';

const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');

/** JSON of this size fits in memory whatever is in it. */
export const HARMLESS_BYTES = 1024 * 1024;
// `toLocaleString` would load the locale data at every start.
const grouped = (count: number): string => String(count).replace(/\B(?=(\d{3})+$)/g, ',');

export const TOO_MANY_VALUES = `holds more than the limit of ${grouped(LIMITS.values)} values`;
const TOO_DEEP = `nests deeper than the limit of ${grouped(LIMITS.wireNesting)} levels`;

/** The limit that JSON exceeds, in words. It is not parsed, since in memory `{}` takes twenty times its bytes. */
export function excessInJson(json: Buffer): string | undefined {
  if (json.length <= HARMLESS_BYTES) return undefined;
  let [values, depth] = [0, 0];
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) {
      for (at++; at < json.length && json[at] !== QUOTE; at++) if (json[at] === BACKSLASH) at++;
    } else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth = Math.max(0, depth - 1);
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT || byte === COMMA) {
      if (++values > LIMITS.values) return TOO_MANY_VALUES;
      if (byte !== COMMA && ++depth > LIMITS.wireNesting) return TOO_DEEP;
    }
  }
  return undefined;
}
