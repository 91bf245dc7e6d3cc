import { createHash } from 'node:crypto';
import { stableJson } from '../schemas/json.ts';

/** Short enough for a status. Never give it a secret: a weak one could be guessed from it. */
export function digestOf(value: unknown): string {
  return createHash('sha256').update(stableJson(value)).digest('hex').slice(0, 16);
}
