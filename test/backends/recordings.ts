import { readdirSync, readFileSync } from 'node:fs';

export const RECORDINGS = new URL('../fixtures/replies/', import.meta.url);

/** Each has `replies`: by refusal, what the server answered, in order. */
export function recordings() {
  return readdirSync(RECORDINGS).map((file) => {
    const [, kind, release] = /^([a-z]+)-(.+)\.json$/.exec(file);
    return { kind, release, replies: JSON.parse(readFileSync(new URL(file, RECORDINGS), 'utf8')) };
  });
}
