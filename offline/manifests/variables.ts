// Files that were read before a tool such as Flux filled in their `${VAR}`.
import type { Path, Problem } from '../../schemas/validation/builders.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import { formatPath } from '../../schemas/validation/validate.ts';
import { isExempt } from '../../schemas/validation/substitution.ts';

/** Matches a variable with a default too, as in `${SIZE:=1Gi}`, but not a policy's, such as `${aws:username}`. */
const VARIABLE = /(?<!\$)\$\{([A-Za-z_]\w{0,99})(?:\}|:?[-=?+][^}]{0,300}\})/;
const FIX = 'substitute first, as flux build and flux envsubst do';

function* textsIn(value: unknown, path: Path): Generator<[string, Path]> {
  if (typeof value === 'string') yield [value, path];
  else if (Array.isArray(value)) for (const [index, entry] of value.entries()) yield* textsIn(entry, [...path, index]);
  else if (isObject(value)) for (const [key, field] of Object.entries(value)) yield* textsIn(field, [...path, key]);
}

/** A template's variables are ours, and annotations may hold a copy of it. */
const isOurOwn = (path: Path): boolean => path.at(-2) === 'template' || path[1] === 'annotations';

/** No message quotes a Secret's value, which may be a password that only looks like a variable. */
export function unfilledIn({ kind, metadata, spec, data, stringData }: JsonObject): Problem[] {
  const problems: Problem[] = [];
  if (isObject(metadata) && isExempt(metadata)) return problems;
  for (const [written, path] of textsIn({ metadata, spec, data, stringData }, [])) {
    const isEncoded = kind === 'Secret' && path[0] === 'data' && !written.includes('$');
    const [, name] = VARIABLE.exec(isEncoded ? Buffer.from(written, 'base64').toString() : written) ?? [];
    if (name === undefined || isOurOwn(path)) continue;
    const what = kind === 'Secret' ? 'an unfilled variable' : `the unfilled variable \${${name}}`;
    problems.push({ path, message: `has ${what}: ${FIX}` });
  }
  return problems;
}

/** Where a mistake is about an unfilled variable, that is its cause. The other variables are only warnings. */
export function withCauses(problems: Problem[], unfilled: Problem[]): { problems: Problem[]; warnings: Problem[] } {
  const causes = new Map(unfilled.map((problem) => [formatPath(problem.path), problem]));
  const mistaken = new Set(problems.map(({ path }) => formatPath(path)));
  return {
    problems: problems.map((problem) => causes.get(formatPath(problem.path)) ?? problem),
    warnings: unfilled.filter(({ path }) => !mistaken.has(formatPath(path))),
  };
}
