// Rewrites the files that are derived from the schemas and the chart.
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fromChart, fromSchemas } from './generated-files.ts';

// The chart reads what the schemas give, so those are written first.
for (const generate of [fromSchemas, fromChart]) {
  for (const [path, text] of Object.entries(generate())) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}
