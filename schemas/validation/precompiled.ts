// Takes the place of compiler.ts in the bundle of the commands.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { TSchema } from '@sinclair/typebox';
import type { ValidateFunction } from 'ajv';
import { brokenRules } from './broken-rules.ts';
import type * as Compiler from './compiler.ts';

/** Rules are functions, which a file of generated code cannot hold, so it is given the schema that has them. */
type ValidatorFile = (schema: TSchema, findBroken: typeof brokenRules) => ValidateFunction;

/** Named after the schema's content, so that no schema can get another's validator. */
export function fileOf(schema: TSchema, allErrors: boolean): string {
  const digest = createHash('sha256').update(JSON.stringify(schema)).digest('hex');
  return `${digest.slice(0, 20)}-${allErrors ? 'all' : 'first'}.cjs`;
}

export function validatorFor(
  schema: TSchema,
  allErrors: boolean,
  folder: string = join(import.meta.dirname, 'validators'),
): ValidateFunction {
  const load = createRequire(import.meta.url);
  const path = join(folder, fileOf(schema, allErrors));
  if (existsSync(path)) return (load(path) as ValidatorFile)(schema, brokenRules);
  // A schema that the build does not list works too, and only starts more slowly.
  return (load(join(folder, 'compiler.cjs')) as typeof Compiler).validatorFor(schema, allErrors);
}
