import type { TSchema } from '@sinclair/typebox';
import { _, type Ajv } from 'ajv';
import standalone from 'ajv/dist/standalone/index.js';
import { LifecycleDocument } from '../../schemas/kinds/bucket/lifecycle.ts';
import { KINDS } from '../../schemas/kinds/definitions.ts';
import { ITEMS } from '../../schemas/kinds/items.ts';
import { newCompiler } from '../../schemas/validation/compiler.ts';
import { chunkOf } from '../../schemas/validation/precompiled.ts';
import { partsOf } from '../../schemas/validation/schema-errors.ts';

export const PRECOMPILED: TSchema[] = [
  ...Object.values(KINDS).map(({ spec }) => spec),
  ...Object.values(ITEMS).map(({ entries }) => entries.items),
  LifecycleDocument,
];

function sourceOf(ajv: Ajv, schema: TSchema): string {
  // Ajv would write the schema out as JSON, which loses its rules. This makes it use the parameter.
  ajv.scope.value('schema', { ref: schema, code: _`schema` });
  const code = standalone.default(ajv, ajv.compile(schema));
  return `export function validatorOf(schema, brokenRules) { const module = {}; ${code}; return module.exports; }`;
}

/** The source of each validator, by the name of its chunk. */
export function validatorSources(): Map<string, string> {
  const sources = new Map<string, string>();
  for (const allErrors of [true, false]) {
    const ajv = newCompiler(allErrors, true);
    for (const schema of PRECOMPILED.flatMap(partsOf)) {
      const chunk = chunkOf(schema, allErrors);
      if (!sources.has(chunk)) sources.set(chunk, sourceOf(ajv, schema));
    }
  }
  return sources;
}
