// V8 compiles a function when it is first called. So this runs the command that it is given, and saves the bytecode.
import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { Chunks } from '../../cli/bundle/chunks.ts';
import type * as Commands from '../../cli/run.ts';

const folder = resolve('dist/cli');
const chunks = new Chunks(folder);
await (chunks.load('run.cjs') as typeof Commands).run();
// The other commands gain what runs while they load.
for (const name of readdirSync(folder)) if (name.endsWith('.cjs') && !name.startsWith('validator-')) chunks.load(name);
chunks.saveBytecode();
