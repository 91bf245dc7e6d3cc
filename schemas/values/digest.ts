import { createHash, createHmac } from 'node:crypto';
import { stableJson } from './json.ts';

/** Short enough for a status. Never give it a secret: a weak one could be guessed from it. */
export function digestOf(value: unknown): string {
  return createHash('sha256').update(stableJson(value)).digest('hex').slice(0, 16);
}

/** Tells nothing of the text to anyone who lacks the key. */
export const keyedDigest = (key: string, text: string): string => createHmac('sha256', key).update(text).digest('hex');
