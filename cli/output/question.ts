import { once } from 'node:events';
import { openSync } from 'node:fs';
import { createInterface } from 'node:readline/promises';
import { ReadStream } from 'node:tty';

const isSet = (value = ''): boolean => !['', 'false', '0'].includes(value.toLowerCase());

/** Some CI systems give their jobs a terminal, and nobody is at it. */
export function isSomeoneWatching(): boolean {
  return !isSet(process.env.CI) && Boolean(process.stderr.isTTY || (process.stdin.isTTY && process.stdout.isTTY));
}

/** Resolves to whether the answer is yes. */
export async function ask(question: string): Promise<boolean> {
  const { stdin, stderr } = process;
  // Manifests may have come on standard input.
  const input = stdin.isTTY && !stdin.readableEnded ? stdin : new ReadStream(openSync('/dev/tty', 'r'));
  const lines = createInterface({ input, output: stderr, terminal: false });
  const answer = await Promise.race([lines.question(`${question} [y/N] `), once(lines, 'close').then(() => '')]);
  lines.close();
  if (input !== stdin) input.destroy();
  return /^y(es)?$/i.test(answer.trim());
}
