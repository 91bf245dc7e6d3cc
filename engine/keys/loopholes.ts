// The ways past a key's policy that some servers have. A grant with a loophole is given only if the store accepts its risk.
import type { Capabilities } from '../../backends/contract/capabilities.ts';
import type { KeyGrant } from '../../backends/contract/keyring.ts';
import type { Failure } from '../../failures/failure.ts';
import type { Risk } from '../../schemas/kinds/object-store/risks.ts';
import type { Context } from '../loop/context.ts';
import { riskRefusal } from '../loop/refusals.ts';
import { acceptsRisk } from '../../schemas/kinds/object-store/object-store.ts';

export interface Loophole {
  risk: Risk;
  problem: string;
  safeWay: string;
}

export function writeThatDeletes({ access }: KeyGrant, { title, writeDeletes }: Capabilities): Loophole | undefined {
  if (access !== 'Write' || !writeDeletes) return undefined;
  return { risk: 'WriteDeletes', problem: `on ${title}, Write also deletes`, safeWay: 'use Read or ReadWrite' };
}

/** Only the store's owner is told how keys get past their policy. */
export async function copyAcrossBuckets({ permission, backend }: Context): Promise<Loophole | undefined> {
  if (permission === 'own' || !(await backend.keyTrial?.run())) return undefined;
  return {
    risk: 'CrossBucketCopy',
    problem: 'in a trial, the server did not keep keys apart, so other namespaces get none',
    safeWay: 'have the server upgraded',
  };
}

/** For a key that may delete. */
export function forcedDelete(
  { bucket, keepVersions }: KeyGrant,
  hasObjectLock: boolean,
  { title, forceDeletes }: Capabilities,
): Loophole | undefined {
  if (!keepVersions || hasObjectLock || !forceDeletes) return undefined;
  return {
    risk: 'ForceDelete',
    problem: `on ${title}, a forced delete erases the versions in ${bucket} in spite of keepVersions`,
    safeWay: 'use a bucket made with objectLock: true',
  };
}

/** For a key that may delete. */
export function shortenedLock(
  { bucket, keepVersions, lock }: KeyGrant,
  { title, shortensGovernance }: Capabilities,
): Loophole | undefined {
  if (!lock || keepVersions || !shortensGovernance) return undefined;
  return {
    risk: 'ShortenGovernance',
    problem: `on ${title}, the key can shorten a Governance lock in ${bucket} and then delete the version`,
    safeWay: 'add keepVersions',
  };
}

export function unlessAccepted(loophole: Loophole | undefined, context: Context): Failure | undefined {
  if (!loophole || acceptsRisk(context.store, loophole.risk)) return undefined;
  return riskRefusal(loophole.risk, loophole.problem, loophole.safeWay);
}
