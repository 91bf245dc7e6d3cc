import XMLBuilder from 'fast-xml-builder';
import { XMLParser } from 'fast-xml-parser';
import { asList, isObject, type JsonObject } from '../schemas/json.ts';
import { LIMITS } from '../schemas/limits.ts';

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

function decodeEntities(text: string): string {
  return text.replace(/&(?:#(x[0-9a-f]{1,5}|\d{1,6})|(\w+));/gi, (whole, code?: string, name?: string) =>
    code ? String.fromCodePoint(Number(code.replace(/^x/i, '0x'))) : (ENTITIES[name ?? ''] ?? whole),
  );
}

// Values stay text, with their spaces: "007" and "logs " are prefixes like any other.
const parser = new XMLParser({
  parseTagValue: false,
  trimValues: false,
  ignoreDeclaration: true,
  removeNSPrefix: true,
  processEntities: false,
  maxNestedTags: LIMITS.nesting,
  tagValueProcessor: (_name, value) => decodeEntities(value),
});

/** The content of the document's root, if it is XML and its root has one of these names. */
export function parseXml(text: string, ...roots: string[]): JsonObject | undefined {
  if (!/^\s*</.test(text) || /<!DOCTYPE/i.test(text) || !/(<\/[\w:]+\s*>|\/>|-->)$/.test(text.slice(-256).trimEnd()))
    return undefined;
  try {
    const document = parser.parse(text) as JsonObject;
    const content = roots.map((root) => document[root]).find((found) => found !== undefined);
    return typeof content === 'string' ? { '#text': content } : isObject(content) ? content : undefined;
  } catch {
    return undefined;
  }
}

export function element(parent: unknown, name: string): JsonObject {
  return elements(parent, name)[0] ?? {};
}

export function elements(parent: unknown, name: string): JsonObject[] {
  return isObject(parent) ? asList(parent[name]).filter(isObject) : [];
}

export function textOf(parent: JsonObject, name: string): string {
  return typeof parent[name] === 'string' ? parent[name] : '';
}

// A carriage return is escaped too, or the server's parser would turn it into a line feed.
const builder = new XMLBuilder({
  processEntities: false,
  tagValueProcessor: (_name, value) =>
    String(value).replace(/[&<>\r]/g, (character) => `&#${character.charCodeAt(0)};`),
});

/** Lists repeat their element, and undefined leaves it out. */
export const toXml = (root: string, content: unknown): string => builder.build({ [root]: content });
