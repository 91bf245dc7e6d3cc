#!/usr/bin/env node
import { Failure } from '../failures/failure.ts';
import { program } from './program.ts';
import { UserError } from '../failures/user-error.ts';

// A reader that stops early, such as `head`, is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));

try {
  await program().parseAsync();
} catch (error) {
  if (error instanceof Failure) console.error(error.toVerdict([]).message);
  else console.error(error instanceof UserError ? error.message : error);
  process.exitCode = 1;
}
