import type { TSchema } from '@sinclair/typebox';
import type { ErrorObject } from 'ajv';
import type { Path, Problem } from './builders.ts';
import { explain } from './explain.ts';
import { DNS_LABEL, DNS_NAME } from '../fields.ts';
import { KINDS, type Kind } from '../kinds/definitions.ts';
import { describeBytes, LIMITS } from './limits.ts';
import type { KubeObject } from '../resource.ts';
import type { TenantSpec } from '../tenant/tenant.ts';
import { checkShard } from '../kinds/object-store/shards.ts';
import { schemaErrors } from './schema-errors.ts';

const MOST_PROBLEMS = 5000;

function pathOf({ instancePath }: ErrorObject): Path {
  const steps = instancePath.split('/').slice(1);
  return steps.map((step) => (/^\d+$/.test(step) ? Number(step) : step.replaceAll('~1', '/').replaceAll('~0', '~')));
}

/** Every problem in `value`, with one message for each mistake. */
export function validate(schema: TSchema, value: unknown, root: Path = []): Problem[] {
  const errors = schemaErrors(schema, value);
  const misshapen = new Set<string>();
  for (const { keyword, instancePath } of errors) {
    if (keyword !== 'rules') misshapen.add(instancePath);
    if (keyword === 'enum') misshapen.add(instancePath.slice(0, instancePath.lastIndexOf('/')));
  }
  const problems = new Map<string, Problem>();
  for (const error of errors.slice(0, MOST_PROBLEMS)) {
    // A rule that fails on a misshapen value repeats that mistake in other words.
    if (error.keyword === 'rules' && misshapen.has(error.instancePath)) continue;
    const found = explain(error);
    if (!found) continue;
    const path = [...root, ...pathOf(error), ...found.path];
    const problem =
      error.keyword === 'rules' ? { path, message: found.message, breaksRule: true as const } : { ...found, path };
    if (!problems.has(formatPath(path))) problems.set(formatPath(path), problem);
  }
  const [first] = errors;
  // The error that explains this one may be among those that were not looked for.
  if (first && problems.size === 0)
    return [{ path: [...root, ...pathOf(first)], message: first.message ?? 'is not valid' }];
  return [...problems.values()];
}

// A StatefulSet's pods get a label of its name and 11 more characters, and a label has at most 63.
const LONGEST_STATEFUL_SET_NAME = 52;

function checkName(kind: Kind, { metadata: { name }, spec }: KubeObject): Problem[] {
  const wrong = (message: string): Problem[] => [{ path: ['metadata', 'name'], message }];
  if (kind !== 'Tenant') return DNS_NAME.test(name) ? [] : wrong('use lower-case letters, digits, "-" and "."');
  if (!DNS_LABEL.test(name) || name.length > 63) return wrong('use at most 63 lower-case letters, digits and "-"');
  const pools = (spec as TenantSpec | undefined)?.pools;
  if (!Array.isArray(pools)) return [];
  if (!/^[a-z]/.test(name)) return wrong('Services are named after it: start with a letter');
  const index = pools.findIndex(
    (pool) => typeof pool?.name === 'string' && `${name}-${pool.name}`.length > LONGEST_STATEFUL_SET_NAME,
  );
  const message = `<tenant>-<pool> may have at most ${LONGEST_STATEFUL_SET_NAME} characters: shorten one`;
  return index < 0 ? [] : [{ path: ['spec', 'pools', index, 'name'], message }];
}

function whatIsExcessive(spec: unknown): string | undefined {
  try {
    if (Buffer.byteLength(JSON.stringify(spec)) <= LIMITS.specBytes) return undefined;
  } catch {
    return `nests deeper than the limit of ${LIMITS.nesting} levels`;
  }
  const fix = 'move documents into ConfigMaps, or items into resources of their own';
  return `is larger than the limit of ${describeBytes(LIMITS.specBytes)}: ${fix}`;
}

export function validateResource(kind: Kind, resource: KubeObject): Problem[] {
  if (resource.spec === undefined) return [{ path: ['spec'], message: 'is required: add it' }];
  // First, because the work of finding every other problem grows with the size.
  const excess = whatIsExcessive(resource.spec);
  if (excess) return [{ path: ['spec'], message: excess }];
  const isStore = kind === 'Tenant' || kind === 'ObjectStore';
  return [
    ...checkName(kind, resource),
    ...(isStore ? checkShard(resource) : []),
    ...validate(KINDS[kind].spec, resource.spec, ['spec']),
  ];
}

export function formatPath(path: Path): string {
  return path.map((step, index) => (typeof step === 'number' ? `[${step}]` : index ? `.${step}` : step)).join('');
}

export function formatProblems(problems: Problem[]): string {
  const shown = problems.slice(0, 5).map(({ path, message }) => `${formatPath(path)}: ${message}`);
  return shown.join('; ') + (problems.length > shown.length ? `; and ${problems.length - shown.length} more` : '');
}
