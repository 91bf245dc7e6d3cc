import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TSchema } from '@sinclair/typebox';
import { _, type Ajv } from 'ajv';
import standalone from 'ajv/dist/standalone/index.js';
import { build, type Metafile } from 'esbuild';
import { LifecycleDocument } from '../../schemas/kinds/bucket/lifecycle.ts';
import { KINDS } from '../../schemas/kinds/definitions.ts';
import { ITEMS } from '../../schemas/kinds/items.ts';
import { newCompiler } from '../../schemas/validation/compiler.ts';
import { fileOf } from '../../schemas/validation/precompiled.ts';
import { partsOf } from '../../schemas/validation/schema-errors.ts';
import { COMMON } from './options.ts';

export const PRECOMPILED: TSchema[] = [
  ...Object.values(KINDS).map(({ spec }) => spec),
  ...Object.values(ITEMS).map(({ entries }) => entries.items),
  LifecycleDocument,
];

/** The text of a `ValidatorFile`. */
function sourceOf(ajv: Ajv, schema: TSchema): string {
  // Ajv would write the schema out as JSON, which loses its rules. This makes it use the parameter.
  ajv.scope.value('schema', { ref: schema, code: _`schema` });
  const code = standalone.default(ajv, ajv.compile(schema));
  return `module.exports = (schema, brokenRules) => { const module = {}; ${code}; return module.exports; };`;
}

/** Writes a file for each validator, and the compiler for any other schema. */
export async function buildValidators(folder: string): Promise<Metafile> {
  mkdirSync(folder, { recursive: true });
  const paths = new Set<string>();
  for (const allErrors of [true, false]) {
    const ajv = newCompiler(allErrors, true);
    for (const schema of PRECOMPILED.flatMap(partsOf)) {
      const path = join(folder, fileOf(schema, allErrors));
      if (!paths.has(path)) writeFileSync(path, sourceOf(ajv, schema));
      paths.add(path);
    }
  }
  // The generated code requires a few of Ajv's helpers, which bundling puts into it.
  const { metafile } = await build({
    ...COMMON,
    entryPoints: [...paths, 'schemas/validation/compiler.ts'],
    entryNames: '[name]',
    outdir: folder,
    outExtension: { '.js': '.cjs' },
    format: 'cjs',
    minifyIdentifiers: true,
    allowOverwrite: true,
  });
  return metafile;
}
