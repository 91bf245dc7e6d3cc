import { SaxesParser } from 'saxes';
import type { JsonObject } from '../schemas/values/json.ts';
import { LIMITS } from '../schemas/validation/limits.ts';

/** Its message never quotes the document. */
export class XmlError extends Error {}

interface OpenElement {
  name: string;
  text: string;
  children?: JsonObject;
}

/** Servers write control characters, which XML does not allow, as they are or as references. */
const FORGIVEN = /^(disallowed character|malformed character entity)\.$/;

function addChild(parent: OpenElement, name: string, value: unknown): void {
  const children = (parent.children ??= {});
  const earlier = Object.hasOwn(children, name) ? children[name] : undefined;
  if (Array.isArray(earlier)) earlier.push(value);
  else children[name] = earlier === undefined ? value : [earlier, value];
}

/**
 * Reads a document piece by piece. An element is its children by name, a list where a name repeats, or else its text.
 * Text stays text, with its spaces: "007" and "logs " are prefixes like any other.
 */
export class XmlReader {
  readonly #parser = new SaxesParser();
  readonly #roots: string[];
  readonly #open: OpenElement[] = [];
  #elements = 0;
  #content: JsonObject = {};

  /** `roots`: the names that its outermost element may have. */
  constructor(roots: string[]) {
    this.#roots = roots;
    const addText = (text: string): void => {
      const open = this.#open.at(-1);
      if (open && !open.children) open.text += text;
    };
    this.#parser.on('text', addText);
    this.#parser.on('cdata', addText);
    this.#parser.on('opentagstart', ({ name }) => this.#enter(name.slice(name.indexOf(':') + 1)));
    this.#parser.on('closetag', () => this.#leave());
    this.#parser.on('attribute', () => this.#count());
    this.#parser.on('doctype', () => this.#refuseKind());
    this.#parser.on('error', ({ message }) => this.#refuseSyntax(message.replace(/^\d+:\d+: /, '')));
  }

  write(text: string): this {
    this.#parser.write(text);
    return this;
  }

  /** The content of the root. */
  end(): JsonObject {
    this.#parser.close();
    return this.#content;
  }

  #count(): void {
    if (++this.#elements > LIMITS.values)
      throw new XmlError(`has more than the limit of ${LIMITS.values.toLocaleString('en')} elements`);
  }

  #enter(name: string): void {
    this.#count();
    const isUnexpected = name === '__proto__' || (this.#open.length === 0 && !this.#roots.includes(name));
    if (isUnexpected || this.#open.push({ name, text: '' }) > LIMITS.nesting) this.#refuseKind();
  }

  #leave(): void {
    const { name, text, children } = this.#open.pop() as OpenElement;
    const parent = this.#open.at(-1);
    if (parent) addChild(parent, name, children ?? text);
    else this.#content = children ?? { '#text': text };
  }

  #refuseKind(): never {
    throw new XmlError(`must be a <${this.#roots[0]}> with no DOCTYPE, within the limit of ${LIMITS.nesting} levels`);
  }

  #refuseSyntax(why: string): void {
    if (FORGIVEN.test(why)) return;
    const { line, column } = this.#parser;
    throw new XmlError(`is not valid XML at line ${line}, column ${column}: ${why.replace(/(:.*|\.)$/s, '')}`);
  }
}
