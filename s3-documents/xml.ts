import XMLBuilder from 'fast-xml-builder';
import { asList, isObject, type JsonObject } from '../schemas/values/json.ts';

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
