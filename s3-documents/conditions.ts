import ipaddr from 'ipaddr.js';
import { asList, isObject, stableJson, type JsonObject } from '../schemas/values/json.ts';
import { distinctSorted } from '../schemas/values/lists.ts';

/** MinIO and RustFS read a bare IPv6 address as a /32, so the prefix is always written out. */
function network(text: string): string {
  const cidr = text.includes('/') ? text : `${text}/${text.includes(':') ? 128 : 32}`;
  if (ipaddr.IPv4.isValidCIDRFourPartDecimal(cidr))
    return `${ipaddr.IPv4.networkAddressFromCIDR(cidr).toString()}/${ipaddr.IPv4.parseCIDR(cidr)[1]}`;
  if (!ipaddr.IPv6.isValidCIDR(cidr)) return text;
  const [address, bits] = [ipaddr.IPv6.networkAddressFromCIDR(cidr), ipaddr.IPv6.parseCIDR(cidr)[1]];
  return address.isIPv4MappedAddress()
    ? `${address.toIPv4Address().toString()}/${bits - 96}`
    : `${address.toRFC5952String()}/${bits}`;
}

/** In UTC and whole seconds, which is all that MinIO keeps. A time with no zone is left for the server to refuse. */
function moment(text: string): string {
  const isIso = /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.test(text);
  const time = new Date(/^\d{9,11}$/.test(text) ? Number(text) * 1000 : isIso ? text : NaN);
  const dayExists = !isIso || new Date(text.slice(0, 10)).getUTCDate() === Number(text.slice(8, 10));
  return Number.isNaN(time.getTime()) || !dayExists ? text : `${time.toISOString().slice(0, 19)}Z`;
}

function truth(text: string): string {
  if (/^(true|t|1)$/i.test(text)) return 'true';
  return /^(false|f|0)$/i.test(text) ? 'false' : text;
}

function wholeNumber(text: string): string {
  const digits = /^([+-]?\d+)(\.0*)?$/.exec(text)?.[1];
  return digits === undefined ? text : BigInt(digits).toString();
}

const SPELLINGS: [operator: RegExp, spell: (text: string) => string][] = [
  [/IpAddress/, network],
  [/Date/, moment],
  [/Bool|Null/, truth],
  [/Numeric/, wholeNumber],
];

function respell(
  condition: unknown,
  spellOperator: (operator: string) => string,
  spellValues: (operator: string, values: string[]) => unknown,
): unknown {
  if (!isObject(condition)) return condition;
  const result: JsonObject = {};
  for (const [operator, keys] of Object.entries(condition)) {
    const spell = SPELLINGS.find(([pattern]) => pattern.test(operator))?.[1] ?? String;
    const textsOf = (values: unknown): string[] =>
      asList(values).map((value) => spell(typeof value === 'string' ? value : stableJson(value)));
    const name = spellOperator(operator) in condition ? operator : spellOperator(operator);
    if (!isObject(keys)) result[name] = keys;
    else if (Object.keys(keys).length > 0)
      result[name] = Object.fromEntries(
        Object.entries(keys).map(([key, values]) => [key, spellValues(operator, textsOf(values))]),
      );
  }
  return result;
}

/** The same value for all spellings of a statement's Condition. */
export function canonicalCondition(condition: unknown): unknown {
  return respell(
    condition,
    // A request has one address, time or number, so "any of them" adds nothing, and MinIO drops it.
    (operator) => operator.replace(/^ForAnyValue:(?=IpAddress|Date|Numeric|Bool)/, ''),
    (operator, values) =>
      distinctSorted(/IgnoreCase/.test(operator) ? values.map((value) => value.toLowerCase()) : values),
  );
}

/** The spelling that every server takes: RustFS takes a number or a date only bare, not in a list. */
export function portableCondition(condition: unknown): unknown {
  return respell(condition, String, (_operator, values) =>
    distinctSorted(values).length === 1 ? values[0] : distinctSorted(values),
  );
}
