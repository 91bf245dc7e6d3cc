import { colors, printable } from '../text/terminal.ts';
import type { Change } from './changes.ts';
import type { Result } from './results.ts';

const SIGNS = { create: '+', update: '~', delete: '-' };

function describe({ field, before, after }: Change): string {
  const values = [before, after].filter((value) => value !== undefined).map((value) => JSON.stringify(value));
  return printable(values.length > 0 ? `${field}: ${values.join(' -> ')}` : field);
}

export const risksIn = (changes: Change[]): string[] => [...new Set(changes.flatMap(({ risk }) => risk ?? []))];

/** An item's changes, risks and error, a line each. */
export function linesOf({ changes, error, note }: Result, paint = colors): string[] {
  const tints = { create: paint.green, update: paint.yellow, delete: paint.red };
  const alarm = (text: string): string => paint.bold(paint.red(printable(text)));
  return [
    ...changes.map((change) => tints[change.action](`${SIGNS[change.action]} ${describe(change)}`)),
    ...risksIn(changes).map((risk) => alarm(`! RISK: ${risk}`)),
    ...(note ? [printable(`i ${note.reason}: ${note.message}`)] : []),
    ...(error ? [alarm(`x ${error.reason}: ${error.message}`)] : []),
  ];
}

export function block(result: Result, showStore: boolean): string {
  const heading = colors.bold(printable(`${result.kind} ${result.name}`)) + (showStore ? ` on ${result.store}` : '');
  return [heading, ...linesOf(result).map((line) => `  ${line}`)].join('\n');
}
