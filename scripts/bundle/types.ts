// Gives the library's declarations their own copy of TypeBox's, so that the package needs no dependency.
import { cpSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { fileURLToPath } from 'node:url';

const TYPEBOX = '@sinclair/typebox';

const declarations = readdirSync('dist', { recursive: true, encoding: 'utf8' }).filter((path) =>
  path.endsWith('.d.ts'),
);
for (const path of declarations) {
  const copy = posix.relative(posix.dirname(path.replaceAll('\\', '/')), 'typebox/index.mjs');
  writeFileSync(join('dist', path), readFileSync(join('dist', path), 'utf8').replaceAll(TYPEBOX, copy));
}
cpSync(dirname(fileURLToPath(import.meta.resolve(TYPEBOX))), 'dist/typebox', {
  recursive: true,
  filter: (path) => path.endsWith('.d.mts') || statSync(path).isDirectory(),
});
