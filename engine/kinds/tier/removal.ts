import type { TierApi, RegisteredTier } from '../../../backends/contract/tiers.ts';
import { asFailure, permanent, type Failure } from '../../../failures/failure.ts';
import { folderOf, registeredTarget, type Tier, type TierStatus } from '../../../schemas/kinds/tier/tier.ts';
import { counted } from '../../../schemas/values/counted.ts';
import { deletion, refuse, type Plan } from '../../loop/action.ts';
import type { Context } from '../../loop/context.ts';
import { clearing } from './proof.ts';
import { bucketsThatName, difference, tiersOf } from './target.ts';

/** The server's count can be old either way, so only a drain says that nothing depends on the remote. */
async function whatItWaitsFor(tier: RegisteredTier, api: TierApi, refusal: Failure): Promise<Failure> {
  const sizes = await api.sizes().catch(() => []);
  const { objects = 0, bytes = 0 } = sizes.find(({ name }) => name === tier.name) ?? {};
  const [remote, drain] = [`${tier.bucket}/${folderOf(tier)}`, `tenantry tier drain ${tier.name}`];
  const waits = `the server waits for ${remote} on the remote to be empty`;
  if (objects + bytes > 0)
    return refusal.with(
      {},
      `${waits}, and its last scan counted ${counted(objects, 'object')} (${bytes} bytes) there: run ${drain}, after which that count falls`,
    );
  const rest =
    'what stays there are copies of rewritten versions, which the server never deletes: delete them yourself';
  return refusal.with({}, `${waits}, though its last scan counted no object there. Once ${drain} exits 0, ${rest}`);
}

async function remove(tier: RegisteredTier, api: TierApi): Promise<void> {
  try {
    await api.remove(tier.name);
  } catch (error) {
    const failure = asFailure(error);
    throw failure.reason === 'InUse' ? await whatItWaitsFor(tier, api, failure) : error;
  }
}

export async function planRemoval({ spec, status }: Tier, { backend }: Context): Promise<Plan<TierStatus>> {
  const { name, deletionPolicy } = spec;
  const api = tiersOf(backend);
  if (status?.proof?.startedAt && (await api.trials.find(name))) return { actions: [clearing(name)] };
  const actual = deletionPolicy === 'Delete' && (await api.list(true)).find((tier) => tier.name === name);
  if (!actual || difference(registeredTarget({ spec, status }), actual)) return { actions: [] };
  // MinIO would remove it, and leave the rule pointing at nothing.
  const { value: bucket } = await bucketsThatName(name, backend).next();
  if (bucket) return refuse(permanent('InUse', `a lifecycle rule of bucket ${bucket} still names it`));
  return { actions: [deletion(`tier ${name}`, () => remove(actual, api))] };
}
