// What a plain S3 destination lacks shows only by trying it.
import { without } from '../backends/contract/capabilities.ts';
import { keysCondition } from '../engine/keys/isolation.ts';
import type { Side } from './sides.ts';
import type { MigrationState } from './state/folder.ts';

export const NOT_TRIED =
  'What the destination does not implement, for keys too, shows only in a real run, which tries that in a bucket of its own, and stops at any loss. Later dry runs know it.';

/** The destination, without the features that it turns out to lack. The trial runs once, and is kept in `state`. */
export async function withoutLacks(to: Side, state: MigrationState, mayWrite: boolean): Promise<Side> {
  const { backend } = to;
  const { endpoint } = backend;
  if (state.lacks?.endpoint !== endpoint || !backend.findLacks || (mayWrite && state.lacks.backslashes === undefined)) {
    state.lacks = mayWrite && backend.findLacks ? { ...(await backend.findLacks()), endpoint } : undefined;
    state.keyTrial = mayWrite ? await keysCondition(backend, []) : undefined;
  }
  return state.lacks
    ? { ...to, backend: { ...backend, capabilities: without(backend.capabilities, state.lacks) } }
    : to;
}
