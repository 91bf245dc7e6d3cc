import { inspect } from 'node:util';
import { Failure } from '../failures/failure.ts';
import { program } from './program.ts';
import { UserError } from '../failures/user-error.ts';
import { withSourceNames } from './bundle/source-names.ts';

const traceOf = (error: unknown): string => withSourceNames(typeof error === 'string' ? error : inspect(error));

/** Runs the command that the process was started with. */
export async function run(): Promise<void> {
  // A reader that stops early, such as `head`, is no error.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : 1));
  // Node's own report would name the bundle's files, and print a whole line of one.
  process.on('uncaughtException', (error) => {
    console.error(traceOf(error));
    process.exit(1);
  });

  try {
    await program().parseAsync();
  } catch (error) {
    if (error instanceof Failure) console.error(error.toVerdict([]).message);
    else console.error(error instanceof UserError ? error.message : traceOf(error));
    process.exitCode = 1;
  }
}
