// Node's own support for source maps reads each of them at start-up. This reads one when a trace is printed.
import { readFileSync } from 'node:fs';
import type { SourceMap, SourceMapPayload } from 'node:module';
import { join, resolve } from 'node:path';

const PLACE_IN_CHUNK = /^([\w.-]+\.cjs):(\d+):(\d+)/;

const maps = new Map<string, SourceMap | undefined>();

function readMap(chunk: string): SourceMap | undefined {
  try {
    const packed = readFileSync(join(import.meta.dirname, `${chunk}.map.gz`));
    const [{ gunzipSync }, { SourceMap }] = [
      process.getBuiltinModule('node:zlib'),
      process.getBuiltinModule('node:module'),
    ];
    return new SourceMap(JSON.parse(gunzipSync(packed).toString()) as SourceMapPayload);
  } catch {
    // The trace is still worth printing.
    return undefined;
  }
}

function sourceOf(chunk: string, line: number, column: number): string | undefined {
  if (!maps.has(chunk)) maps.set(chunk, readMap(chunk));
  const origin = maps.get(chunk)?.findOrigin(line, column);
  if (!origin || !('fileName' in origin)) return undefined;
  return `${resolve(import.meta.dirname, origin.fileName)}:${origin.lineNumber}:${origin.columnNumber}`;
}

/** The text, with each place in the bundle replaced by its place in the source. */
export function withSourceNames(text: string): string {
  const folder = `${import.meta.dirname}/`;
  const [start = '', ...places] = text.split(folder);
  const named = places.map((rest) => {
    const [place = '', chunk, line, column] = PLACE_IN_CHUNK.exec(rest) ?? [];
    const source = chunk && sourceOf(chunk, Number(line), Number(column));
    return source ? source + rest.slice(place.length) : folder + rest;
  });
  return start + named.join('');
}
