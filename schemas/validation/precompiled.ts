// Takes the place of compiler.ts in the bundle of the commands, whose files are CommonJS.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import type { TSchema } from '@sinclair/typebox';
import type { ValidateFunction } from 'ajv';
import { brokenRules } from './broken-rules.ts';
import type * as Compiler from './compiler.ts';

interface ValidatorChunk {
  /** Rules are functions, which generated code cannot hold, so it is given the schema that has them. */
  validatorOf: (schema: TSchema, findBroken: typeof brokenRules) => ValidateFunction;
}

// eslint-disable-next-line @typescript-eslint/no-require-imports -- A check cannot wait for an import.
const load = (chunk: string): unknown => require(`./${chunk}.cjs`);

/** Named after the schema's content, so that no schema can get another's validator. */
export function chunkOf(schema: TSchema, allErrors: boolean): string {
  const digest = createHash('sha256').update(JSON.stringify(schema)).digest('hex');
  return `validator-${digest.slice(0, 20)}-${allErrors ? 'all' : 'first'}`;
}

export function validatorFor(schema: TSchema, allErrors: boolean): ValidateFunction {
  const chunk = chunkOf(schema, allErrors);
  if (existsSync(`${import.meta.dirname}/${chunk}.cjs`))
    return (load(chunk) as ValidatorChunk).validatorOf(schema, brokenRules);
  // A schema that the build does not list works too, and only starts more slowly.
  return (load('compiler') as typeof Compiler).validatorFor(schema, allErrors);
}
