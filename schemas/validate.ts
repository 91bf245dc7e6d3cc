import type { TSchema } from '@sinclair/typebox';
import { Ajv, type ErrorObject, type ValidateFunction } from 'ajv';
import type { DataValidateFunction } from 'ajv/dist/types/index.js';
import type { Check, Path, Problem, Rule } from './builders.ts';
import { explain } from './explain.ts';
import { DNS_LABEL, DNS_NAME } from './fields.ts';
import { KINDS, type Kind } from './kinds.ts';
import { describeBytes, LIMITS } from './limits.ts';
import type { KubeObject } from './resource.ts';
import type { TenantSpec } from './tenant.ts';

const NONE: Problem[] = [];

function problemsFrom(rule: Rule<unknown> | Check<unknown>, value: unknown): Problem[] {
  try {
    if (typeof rule === 'function') return rule(value);
    return !rule.holds || rule.holds(value) ? NONE : [{ path: rule.field ? [rule.field] : [], message: rule.message }];
  } catch {
    // Rules assume the right shape. Where it is wrong, ajv has already said so.
    return NONE;
  }
}

const ajv = new Ajv({
  allErrors: true,
  verbose: true,
  strict: false,
  meta: false,
  validateSchema: false,
  code: { optimize: false },
});
ajv.addKeyword({
  keyword: 'rules',
  post: true,
  compile(rules: (Rule<unknown> | Check<unknown>)[]) {
    const run: DataValidateFunction = (value: unknown) => {
      let errors: Partial<ErrorObject>[] | undefined;
      for (const rule of rules) {
        for (const problem of problemsFrom(rule, value)) (errors ??= []).push({ keyword: 'rules', params: problem });
      }
      run.errors = errors;
      return !errors;
    };
    return run;
  },
});

const validators = new Map<TSchema, ValidateFunction>();

function pathOf({ instancePath }: ErrorObject): Path {
  const steps = instancePath.split('/').slice(1);
  return steps.map((step) => (/^\d+$/.test(step) ? Number(step) : step.replaceAll('~1', '/').replaceAll('~0', '~')));
}

/** Every problem in `value`, with one message for each mistake. */
export function validate(schema: TSchema, value: unknown, root: Path = []): Problem[] {
  let validator = validators.get(schema);
  if (!validator) validators.set(schema, (validator = ajv.compile(schema)));
  if (validator(value)) return [];

  const errors = validator.errors ?? [];
  const misshapen = new Set<string>();
  for (const { keyword, instancePath } of errors) {
    if (keyword !== 'rules') misshapen.add(instancePath);
    if (keyword === 'enum') misshapen.add(instancePath.slice(0, instancePath.lastIndexOf('/')));
  }
  const problems = new Map<string, Problem>();
  for (const error of errors) {
    // A rule that fails on a misshapen value repeats that mistake in other words.
    if (error.keyword === 'rules' && misshapen.has(error.instancePath)) continue;
    const found = explain(error);
    if (!found) continue;
    const path = [...root, ...pathOf(error), ...found.path];
    const problem = { path, message: found.message, ...(error.keyword === 'rules' && { breaksRule: true as const }) };
    if (!problems.has(formatPath(path))) problems.set(formatPath(path), problem);
  }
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
  const index = pools.findIndex((pool) => `${name}-${pool?.name}`.length > LONGEST_STATEFUL_SET_NAME);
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
  return [...checkName(kind, resource), ...validate(KINDS[kind].spec, resource.spec, ['spec'])];
}

export function formatPath(path: Path): string {
  return path.map((step, index) => (typeof step === 'number' ? `[${step}]` : index ? `.${step}` : step)).join('');
}

export function formatProblems(problems: Problem[]): string {
  const shown = problems.slice(0, 5).map(({ path, message }) => `${formatPath(path)}: ${message}`);
  return shown.join('; ') + (problems.length > shown.length ? `; and ${problems.length - shown.length} more` : '');
}
