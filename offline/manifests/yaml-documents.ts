import yaml from 'js-yaml';
import type { Path } from '../../schemas/validation/builders.ts';
import { isObject } from '../../schemas/values/json.ts';
import { describeBytes, LIMITS } from '../../schemas/validation/limits.ts';
import { UserError } from '../../failures/user-error.ts';

const TRUE = /^(true|True|TRUE|yes|Yes|YES|on|On|ON)$/;
const FALSE = /^(false|False|FALSE|no|No|NO|off|Off|OFF)$/;

// As kubectl reads YAML: yes and no are booleans, dates stay text, and "<<" merges.
const schema = yaml.CORE_SCHEMA.extend({
  implicit: [
    new yaml.Type('tag:yaml.org,2002:bool', {
      kind: 'scalar',
      resolve: (text: string | null) => TRUE.test(text ?? '') || FALSE.test(text ?? ''),
      construct: (text: string) => TRUE.test(text),
    }),
    new yaml.Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text: string | null) => text === '<<' }),
  ],
});

/** Other kinds in the same stream, such as CRDs, nest deeper than ours may. */
const DEEPEST = 3 * LIMITS.nesting;

/** A file of 8 MiB has fewer maps and lists than this, unless they are empty. */
const MOST_BLOCKS = 800_000;

/** Stops the parser before what it builds fills memory. */
function countingBlocks(file: string): (event: string, state: yaml.State) => void {
  let [count, last]: [number, unknown] = [0, undefined];
  return (event, { result }: { result: unknown }) => {
    if (event === 'open' || typeof result !== 'object' || (result !== null && result === last)) return;
    last = result;
    if (++count > MOST_BLOCKS)
      throw new UserError(`${file}: has more than the limit of 800,000 maps, lists and empty values: split it`);
  };
}

interface Extent {
  bytes: number;
  depth: number;
}

/** Throws if the documents are too large once their aliases are expanded. What aliases share is measured once. */
function checkExtent(documents: unknown[], file: string): void {
  const known = new Map<object, Extent>();
  const measure = (value: unknown, level: number): Extent => {
    if (typeof value !== 'object' || value === null)
      return { bytes: typeof value === 'string' ? value.length + 8 : 16, depth: 0 };
    const extent = known.get(value) ?? measureContents(value, level);
    if (level + extent.depth > DEEPEST)
      throw new UserError(`${file}: nests deeper than the limit of ${DEEPEST} levels`);
    return extent;
  };
  const measureContents = (value: object, level: number): Extent => {
    const extent = { bytes: 32, depth: 0 };
    if (level > DEEPEST) return extent;
    const add = (keyBytes: number, field: unknown): void => {
      const { bytes, depth } = measure(field, level + 1);
      extent.bytes += keyBytes + bytes;
      extent.depth = Math.max(extent.depth, depth + 1);
      if (extent.bytes > LIMITS.expandedYamlBytes)
        throw new UserError(
          `${file}: its values and aliases expand past the limit of ${describeBytes(LIMITS.expandedYamlBytes)}: split it, or use fewer aliases`,
        );
    };
    if (Array.isArray(value)) for (const entry of value) add(0, entry);
    else for (const key in value) add(key.length, value[key as keyof object]);
    if (extent.depth > 0) known.set(value, extent);
    return extent;
  };
  measure(documents, -1);
}

/** A copy without null fields, which the API server drops too. */
function withoutNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutNulls);
  if (!isObject(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(fields.map(([key, field]) => [key, withoutNulls(field)]));
}

/** Pasting from a web page or a chat leaves things that an editor does not show as wrong. */
function likelyFix(text: string, wrongLine: number): string {
  const lines = text.split('\n');
  if (/[:,[] *\$\{\w/.test(lines[wrongLine] ?? ''))
    return 'the line has an unfilled variable: substitute first, or put it in quotes';
  const pasted = lines.findIndex((line) => /^ *(- )?(\w+:)?\u00a0/.test(line));
  if (pasted >= 0) return `replace the no-break space in line ${pasted + 1} with a plain one`;
  return lines.some((line) => line.startsWith('```'))
    ? 'remove the lines of the Markdown code fence'
    : 'check indentation, tabs and quotes';
}

export function parseDocuments(text: string, file: string): unknown[] {
  try {
    const documents = yaml.loadAll(text, null, { schema, listener: countingBlocks(file) });
    checkExtent(documents, file);
    return documents.map(withoutNulls);
  } catch (error) {
    if (error instanceof RangeError || (error instanceof yaml.YAMLException && error.reason.includes('maxDepth'))) {
      throw new UserError(`${file}: nests deeper than the limit of ${DEEPEST} levels`);
    }
    if (!(error instanceof yaml.YAMLException)) throw error;
    if (error.reason.includes('maxTotalMergeKeys'))
      throw new UserError(`${file}: merges more than the limit of 10,000 keys: split it`);
    // The library's message quotes the file, and its reason can quote a value that begins with "*" or "!".
    const reason = error.reason.replace(/\s*(["!<].*|: .*)$/s, '');
    const line = error.mark?.line ?? 0;
    throw new UserError(`${file}:${line + 1}: not valid YAML: ${reason}: ${likelyFix(text, line)}`);
  }
}

/** No valid list inside a resource is longer, and a much longer one would fill memory with positions. */
const MOST_LOCATED_ENTRIES = 20_000;

interface Node {
  value?: unknown;
  line: number;
  children: Node[];
  /** For a map, the index of each key in `children`. */
  positions?: Map<string, number>;
}

function positionOf(map: Node, key: string): number {
  map.positions ??= new Map(
    map.children.flatMap((child, at) =>
      at % 2 === 0 && typeof child.value !== 'object' ? [[`${child.value as string}`, at]] : [],
    ),
  );
  return map.positions.get(key) ?? -1;
}

/** Maps a path, which starts with the document's index, to the line of the nearest thing that is written. */
export function lineFinder(text: string): (path: Path) => number {
  const stack: Node[] = [{ line: 1, children: [] }];
  const listener = (event: string, state: yaml.State): void => {
    if (event === 'open') return void stack.push({ line: 0, children: [] });
    const node = stack.pop() as Node;
    const siblings = stack.at(-1)?.children ?? [];
    if (siblings.length >= MOST_LOCATED_ENTRIES && stack.length > 3) return;
    const [first] = node.children;
    // The parser tries each value as a key first, which wraps it in a node of its own.
    const isWrapper = node.children.length === 1 && first?.value === state.result;
    siblings.push(isWrapper && first ? first : { ...node, value: state.result, line: first?.line ?? state.line + 1 });
  };
  yaml.loadAll(text, null, { schema, listener });

  return (path) => {
    let node = stack[0];
    let line = 1;
    for (const step of path) {
      const children: Node[] = node?.children ?? [];
      const index = isObject(node?.value) ? positionOf(node, String(step)) : Number(step);
      line = children[index]?.line ?? line;
      node = index < 0 ? undefined : children[isObject(node?.value) ? index + 1 : index];
    }
    return line;
  };
}
