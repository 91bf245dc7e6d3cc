import { InvalidArgumentError, Option } from 'commander';
import { DNS_NAME } from '../schemas/fields.ts';
import { CLUSTER_ID_RULE, isClusterId } from '../schemas/values/cluster-id.ts';
import { UserError } from '../failures/user-error.ts';
import { parseDuration } from '../schemas/values/duration.ts';
import { parseBytes } from '../schemas/values/quantity.ts';

const variableOf = (option: Option): string => (option.long ?? '').slice(2).replaceAll('-', '_').toUpperCase();

/** A flag with a value. Its variable has the same name, and counts as unset when empty. */
export function flag<T>(flags: string, description: string, parse?: (text: string) => T, fallback?: string): Option {
  const option = new Option(flags, description);
  if (parse) option.argParser(parse);
  if (fallback !== undefined) option.default(parse ? parse(fallback) : fallback, fallback);
  if (process.env[variableOf(option)] === '') delete process.env[variableOf(option)];
  return option.env(variableOf(option));
}

export function choice(flags: string, description: string, values: readonly string[], fallback?: string): Option {
  return flag(flags, description, undefined, fallback).choices(values);
}

/** A flag with no value. Commander would take `DRIVER=false` for on. */
export function toggle(flags: string, description: string): Option {
  const variable = variableOf(new Option(flags));
  const option = new Option(flags, `${description} (env: ${variable})`);
  const value = (process.env[variable] ?? '').toLowerCase();
  if (['true', '1'].includes(value)) return option.default(true);
  return ['', 'false', '0'].includes(value)
    ? option
    : option.default(new UserError(`${variable} must be true or false`), 'invalid');
}

const LONGEST_DURATION_MS = 7 * 24 * 3_600_000;

export function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms >= 1 && ms <= LONGEST_DURATION_MS) return ms;
  throw new InvalidArgumentError('Write a duration with its unit, such as 30s or 5m, of at most 168h.');
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Write a whole number from ${least} to ${most}.`);
  };
}

export function dnsName(text: string): string {
  const name = text.replace(/\.$/, '');
  if (DNS_NAME.test(name)) return name;
  throw new InvalidArgumentError('Use lower-case letters, digits, "-" and ".".');
}

const wordsIn = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

export const names = (text: string): string[] => [...new Set(wordsIn(text).map(dnsName))];

/** For a flag that may be given several times. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function clusterId(text: string): string {
  if (isClusterId(text)) return text;
  throw new InvalidArgumentError(`The rule: ${CLUSTER_ID_RULE}.`);
}

export function url(text: string): string {
  if (/^https?:\/\/[^/?#@\s]+\/?$/.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError('Write a URL with a scheme and no path, such as https://s3.example.com.');
}

export function someOf<T extends string>(values: readonly T[]): (text: string) => T[] {
  return (text) => {
    const words = wordsIn(text) as T[];
    if (words.every((word) => values.includes(word))) return words;
    throw new InvalidArgumentError(`Use some of ${values.join(', ')}, with commas between.`);
  };
}

export function bandwidth(text: string): string {
  if (/^\d+(\.\d+)?[KMG]$/i.test(text)) return text;
  throw new InvalidArgumentError('Write bytes a second with K, M or G, such as 50M.');
}

export function byteCount(text: string): number {
  if (/^\d+(\.\d+)?[KMGT]$/i.test(text)) return parseBytes(`${text.toUpperCase()}i`);
  throw new InvalidArgumentError('Write a size with K, M, G or T, such as 500G.');
}

export function age(text: string): number {
  const ms = parseDuration(text);
  if (ms >= 1) return ms;
  throw new InvalidArgumentError('Write an age with its unit, such as 90d or 12h.');
}

export function bucketName(text: string): string {
  if (/^[a-z0-9][-.a-z0-9]{2,63}$/i.test(text)) return text;
  throw new InvalidArgumentError("Write a bucket's name, with no scheme and no path.");
}
