// Loading the source takes longer than most unit files do, so they share one process.
import { readdirSync } from 'node:fs';
import { describe } from 'node:test';

for (const name of readdirSync(import.meta.dirname, { recursive: true }).filter((file) => file.endsWith('.test.ts')))
  await new Promise((resolve) => describe(name, () => import(`./${name}`).finally(resolve)));
