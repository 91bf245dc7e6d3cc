#!/usr/bin/env node
import type * as Commands from '../run.ts';
import { Chunks } from './chunks.ts';

await (new Chunks(import.meta.dirname).load('run.cjs') as typeof Commands).run();
