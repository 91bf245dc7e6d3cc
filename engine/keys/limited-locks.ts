import type { Backend } from '../../backends/contract/backend.ts';
import type { LockRight } from '../../backends/contract/keyring.ts';
import { permanent, type Failure } from '../../failures/failure.ts';

/** Backup tools extend their locks, which some releases refuse to a key whose locks have a latest date. */
export async function whyLocksCannotGrow({ until }: LockRight, backend: Backend): Promise<Failure | undefined> {
  const { capabilities } = backend;
  if (until === undefined || !capabilities.cannotExtendLimitedLocks) return undefined;
  if (!capabilities.cannotExtendLimitedLocks((await backend.versions?.()) ?? [])) return undefined;
  return permanent(
    'Unsupported',
    `this release of ${capabilities.title} lets no key under maxRetentionDays extend a lock: have the server upgraded, or remove lockObjects`,
  );
}
