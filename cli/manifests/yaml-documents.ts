import yaml from 'js-yaml';
import type { Path } from '../../schemas/builders.ts';
import { isObject } from '../../schemas/json.ts';
import { describeBytes, LIMITS } from '../../schemas/limits.ts';
import { UserError } from '../user-error.ts';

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

/** A copy without null fields, which the API server drops too. Counts what aliases expand to, and stops early. */
function expand(documents: unknown[], file: string): unknown[] {
  let budget = LIMITS.expandedYamlBytes;
  const copy = (value: unknown, depth: number): unknown => {
    budget -= typeof value === 'string' ? value.length + 8 : 16;
    if (budget < 0)
      throw new UserError(`${file}: its aliases expand past the limit of ${describeBytes(LIMITS.expandedYamlBytes)}`);
    if (depth > DEEPEST) throw new UserError(`${file}: nests deeper than the limit of ${DEEPEST} levels`);
    if (Array.isArray(value)) return value.map((entry) => copy(entry, depth + 1));
    if (!isObject(value)) return value;
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, field]) => (field === null ? [] : [[key, copy(field, depth + 1)]])),
    );
  };
  return documents.map((document) => copy(document, 0));
}

/** Pasting from a web page or a chat leaves things that an editor does not show as wrong. */
function likelyFix(text: string): string {
  const lines = text.split('\n');
  const pasted = lines.findIndex((line) => /^ *(- )?(\w+:)?\u00a0/.test(line));
  if (pasted >= 0) return `replace the no-break space in line ${pasted + 1} with a plain one`;
  return lines.some((line) => line.startsWith('```'))
    ? 'remove the lines of the Markdown code fence'
    : 'check indentation, tabs and quotes';
}

export function parseDocuments(text: string, file: string): unknown[] {
  try {
    return expand(yaml.loadAll(text, null, { schema }), file);
  } catch (error) {
    if (error instanceof RangeError || (error instanceof yaml.YAMLException && error.reason.includes('maxDepth'))) {
      throw new UserError(`${file}: nests deeper than the limit of ${DEEPEST} levels`);
    }
    if (!(error instanceof yaml.YAMLException)) throw error;
    if (error.reason.includes('maxTotalMergeKeys'))
      throw new UserError(`${file}: merges more than the limit of 10,000 keys: split it`);
    // The library's message quotes the file, and its reason can quote a value that begins with "*" or "!".
    const reason = error.reason.replace(/\s*(["!<].*|: .*)$/s, '');
    throw new UserError(`${file}:${(error.mark?.line ?? 0) + 1}: not valid YAML: ${reason}: ${likelyFix(text)}`);
  }
}

/** No valid list inside a resource is longer, and a much longer one would fill memory with positions. */
const MOST_LOCATED_ENTRIES = 20_000;

interface Node {
  value?: unknown;
  line: number;
  children: Node[];
}

/** Maps a path, which starts with the document's index, to the line of the nearest thing that is written. */
export function lineFinder(text: string): (path: Path) => number {
  const stack: Node[] = [{ line: 1, children: [] }];
  const listener = (event: string, state: yaml.State): void => {
    if (event === 'open') return void stack.push({ line: 0, children: [] });
    const node = stack.pop() as Node;
    if ((stack.at(-1)?.children.length ?? 0) >= MOST_LOCATED_ENTRIES && stack.length > 3) return;
    const [first] = node.children;
    // The parser tries each value as a key first, which wraps it in a node of its own.
    const isWrapper = node.children.length === 1 && first?.value === state.result;
    stack
      .at(-1)
      ?.children.push(
        isWrapper && first ? first : { ...node, value: state.result, line: first?.line ?? state.line + 1 },
      );
  };
  yaml.loadAll(text, null, { schema, listener });

  return (path) => {
    let node = stack[0];
    let line = 1;
    for (const step of path) {
      const children: Node[] = node?.children ?? [];
      const index = isObject(node?.value)
        ? children.findIndex((child, at) => at % 2 === 0 && String(child.value) === String(step))
        : Number(step);
      line = children[index]?.line ?? line;
      node = index < 0 ? undefined : children[isObject(node?.value) ? index + 1 : index];
    }
    return line;
  };
}
