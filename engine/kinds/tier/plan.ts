import type { Backend, Keys } from '../../../backends/contract/backend.ts';
import type { RegisteredTier } from '../../../backends/contract/tiers.ts';
import { asFailure, isSurelyStale, permanent, transient, type Failure } from '../../../failures/failure.ts';
import { targetsOverlap, type FailedTransitions, type TierStatus } from '../../../schemas/kinds/tier/tier.ts';
import { bareAddress } from '../../../schemas/values/url-secrets.ts';
import { alreadyExists, notOnServer } from '../../loop/refusals.ts';
import { refuse, type Action, type Plan } from '../../loop/action.ts';
import { withFailures } from './failures.ts';
import { isTrusted, outdated, planProof, type DesiredProof, type ObservedProof } from './proof.ts';
import { difference, targetChanged, tiersOf } from './target.ts';

export interface DesiredTier {
  tier: RegisteredTier;
  /** Without them it must exist, and keeps the key that it has. */
  keys: Keys | undefined;
  /** The status that says the server has these keys. */
  sent: Pick<TierStatus, 'accessKeyId' | 'observedSecretUid' | 'observedSecretResourceVersion' | 'observedSecretKeys'>;
  /** A tier of this name is ours. */
  adopt: boolean;
  /** Data under the remote prefix is ours too. */
  adoptsData: boolean;
  proof: DesiredProof;
}

export interface ObservedTier {
  tiers: RegisteredTier[];
  /** Why the server cannot use the tier, if it cannot. */
  fault?: Failure;
  /** The key that the server has still works, and changing it now would do harm. */
  mustRest?: boolean;
  /** For a change that is made now: when the next one can be. */
  nextChangeAt?: string;
  /** Only for a tier that is registered with the declared key. */
  proof?: ObservedProof;
  failures?: FailedTransitions;
}

export function hasKeys({ sent, keys }: DesiredTier, status: TierStatus): boolean {
  return (
    !keys ||
    (status.observedSecretUid === sent.observedSecretUid &&
      status.observedSecretResourceVersion === sent.observedSecretResourceVersion &&
      status.observedSecretKeys === sent.observedSecretKeys)
  );
}

export async function afterChange(backend: Backend): Promise<TierStatus> {
  const restMs = await tiersOf(backend).restMs();
  return { nextChangeAt: restMs > 0 ? new Date(Date.now() + restMs).toISOString() : undefined };
}

function adding({ tier, sent, adoptsData }: DesiredTier, keys: Keys, status: TierStatus): Action<TierStatus> {
  const { name: _name, ...target } = tier;
  return {
    verb: 'create',
    id: 'tier',
    after: Object.fromEntries(Object.entries(target).filter(([, value]) => value)),
    category: status.target ? 'restoring' : undefined,
    intent: { owned: true, proof: outdated(status.proof) },
    async run({ backend }) {
      try {
        // A tier that we have seen registered here filled the prefix itself. Mere intent proves nothing.
        await tiersOf(backend).add(tier, keys, adoptsData || status.target !== undefined);
      } catch (error) {
        // RustFS can report an error for an add that happened.
        const wasThereAlready = isSurelyStale(asFailure(error));
        const added = !wasThereAlready && (await tiersOf(backend).list(true)).find(({ name }) => name === tier.name);
        if (!added || difference(tier, added)) throw error;
      }
      return { ...sent, ...(await afterChange(backend)) };
    },
  };
}

function sendingKeys(
  { sent }: DesiredTier,
  keys: Keys,
  actual: RegisteredTier,
  status: TierStatus,
  verifies: boolean,
): Action<TierStatus> {
  return {
    verb: 'update',
    id: 'key',
    async run({ backend }) {
      await tiersOf(backend).setKeys(actual, keys);
      if (verifies) await tiersOf(backend).verify(actual.name);
      return { ...sent, ...(await afterChange(backend)), proof: outdated(status.proof) };
    },
  };
}

function whyNotAdded({ tier }: DesiredTier, { tiers, fault }: ObservedTier, status: TierStatus): Failure | undefined {
  const moved = status.target && difference(tier, status.target);
  if (moved) return targetChanged(tier.name, moved);
  const neighbour = tiers.find((other) => targetsOverlap(tier, other));
  if (!neighbour) return fault;
  return permanent(
    'PrefixOverlap',
    `the prefix overlaps that of tier ${neighbour.name}: give each tier a prefix of its own`,
  );
}

export function planTier(desired: DesiredTier, observed: ObservedTier, status: TierStatus): Plan<TierStatus> {
  const { tier, keys } = desired;
  const { tiers, fault, nextChangeAt } = observed;
  const actual = tiers.find(({ name }) => name === tier.name);
  if (!actual) {
    if (!keys) return refuse(notOnServer(`tier ${tier.name}`, 'name'), { registered: false });
    const obstacle = whyNotAdded(desired, observed, status);
    const add = { ...adding(desired, keys, status), outcome: { ...desired.sent, nextChangeAt } };
    return { actions: obstacle ? [] : [add], obstacle, facts: { registered: false } };
  }
  const differs = difference(tier, actual);
  if (differs) {
    const isOurs = status.target !== undefined || desired.adopt;
    const obstacle = isOurs ? targetChanged(tier.name, differs) : alreadyExists(`tier ${tier.name}`, `with ${differs}`);
    return refuse(obstacle, { registered: false });
  }

  // An adopted tier's endpoint can have a password or a signature in it.
  const { name: _name, ...target } = { ...actual, endpoint: bareAddress(actual.endpoint) };
  // An outage says nothing of the tier, which is tried again afterwards.
  const proof = fault && !isTrusted(status.proof) ? outdated(status.proof) : status.proof;
  const accessKeyId = keys && hasKeys(desired, status) ? desired.sent.accessKeyId : status.accessKeyId;
  const facts: TierStatus = { owned: true, registered: true, accessKeyId, target, proof };
  if (observed.mustRest) {
    const message = `the new key is sent at ${status.nextChangeAt}, because a second change so soon would make the tier unusable: keep the old one working until then`;
    const recheckAt = Date.parse(status.nextChangeAt ?? '');
    return { actions: [], facts, obstacle: transient('TiersBusy', message), recheckAt };
  }
  // A key that stopped working may have been replaced by hand, so ours is sent again.
  const isRejected = fault?.reason === 'RemoteRejected';
  if (keys && (!hasKeys(desired, status) || isRejected))
    return {
      actions: [
        { ...sendingKeys(desired, keys, actual, status, isRejected), outcome: { nextChangeAt, observedSecretUid: '' } },
      ],
      facts,
    };
  if (!observed.proof) return { actions: [], facts, obstacle: fault };
  const proving = planProof(tier.name, desired.proof, observed.proof, status.proof);
  return withFailures({ ...proving, facts: { ...facts, ...proving.facts } }, observed.failures);
}
