import { asList, isObject, parseJson } from '../../../schemas/json.ts';
import { condition } from '../../../schemas/status.ts';
import {
  folderOf,
  remoteBucketOf,
  targetOf,
  targetsOverlap,
  type TierSpec,
  type TierStatus,
  type TierTarget,
} from '../../../schemas/tier.ts';
import type { Backend, Keys, RegisteredTier, TierApi } from '../../../backends/backend.ts';
import { unsupported } from '../../../backends/capabilities.ts';
import { tiersNamedBy } from '../../../s3-documents/lifecycle.ts';
import { asFailure, permanent, type Failure } from '../../../failures/failure.ts';
import type { Inputs } from '../../inputs.ts';
import { alreadyExists, refuse, type Action, type Context, type Plan, type Reconciler } from '../../reconciler.ts';
import type { KubeObject } from '../../../schemas/resource.ts';

interface Desired {
  tier: RegisteredTier;
  keys: Keys;
  /** The status that says the server has these keys. */
  sent: Pick<TierStatus, 'observedSecretUid' | 'observedSecretResourceVersion' | 'observedSecretKeys'>;
  adopt: boolean;
  stateless: Context['stateless'];
}

interface Observed {
  tiers: RegisteredTier[];
  /** Why the server cannot use the tier, if it cannot. */
  fault?: Failure;
}

const SECRET_FIELD = ['spec', 'credsSecret'];
const GCS_ENDPOINT = 'https://storage.googleapis.com/';

function tiersOf({ tiers, capabilities }: Backend): TierApi {
  if (!tiers) throw unsupported(capabilities, 'tiers');
  return tiers;
}

function keysIn(secret: KubeObject, { type, credsSecret }: TierSpec, inputs: Inputs): Keys {
  if (type !== 'gcs') return inputs.keyPair(secret, credsSecret, SECRET_FIELD);
  const file = credsSecret.secretKeyKey ?? 'credentials.json';
  const secretKey = inputs.secret(secret, file, SECRET_FIELD);
  const fields = parseJson(secretKey);
  if (!isObject(fields))
    throw permanent(
      'InvalidSecret',
      `${file} in Secret ${secret.metadata.name} is not a JSON object: store the whole key file`,
      SECRET_FIELD,
    );
  inputs.secrets.push(...asList(fields.private_key).map(String));
  return { accessKey: '', secretKey };
}

const originOf = (endpoint: string): string => (URL.canParse(endpoint) ? new URL(endpoint).origin : endpoint);

/** How `actual` differs from `wanted`, in words. Optional fields that `wanted` leaves out do not count. */
function difference(wanted: TierTarget, actual: TierTarget): string | undefined {
  const pairs = [
    ['type', wanted.type, actual.type],
    ['endpoint', originOf(wanted.endpoint || actual.endpoint), originOf(actual.endpoint)],
    ['bucket', wanted.bucket, actual.bucket],
    ['prefix', folderOf(wanted), folderOf(actual)],
    ['region', wanted.region || actual.region, actual.region],
    ['storageClass', wanted.storageClass || actual.storageClass, actual.storageClass],
  ];
  return (
    pairs
      .filter(([, a, b]) => a !== b)
      .map(([field, a, b]) => `${field} "${b}", not "${a}"`)
      .join('; ') || undefined
  );
}

function hasKeys({ sent, stateless }: Desired, status: TierStatus): boolean {
  if (stateless && !stateless.rotateTierKeys) return true;
  return (
    status.observedSecretUid === sent.observedSecretUid &&
    status.observedSecretResourceVersion === sent.observedSecretResourceVersion &&
    status.observedSecretKeys === sent.observedSecretKeys
  );
}

function targetChanged(name: string, how: string): Failure {
  const advice =
    'Objects already moved depend on it, so it is never replaced: restore the target, or add a tier with a new name';
  return permanent('TargetChanged', `tier ${name} was registered with ${how}. ${advice}`);
}

function planMissing(
  { tier, keys, sent, adopt }: Desired,
  tiers: RegisteredTier[],
  status: TierStatus,
): Plan<TierStatus> {
  const facts = { registered: false };
  const moved = status.target && difference(tier, status.target);
  if (moved) return refuse(targetChanged(tier.name, moved), facts);
  const neighbour = tiers.find((other) => targetsOverlap(tier, other));
  if (neighbour)
    return refuse(
      permanent(
        'PrefixOverlap',
        `the prefix overlaps that of tier ${neighbour.name}: give each tier a prefix of its own`,
      ),
      facts,
    );

  const { name: _name, ...target } = tier;
  const add: Action<TierStatus> = {
    verb: 'create',
    field: 'tier',
    after: Object.fromEntries(Object.entries(target).filter(([, value]) => value)),
    intent: { owned: true },
    async run({ backend }) {
      try {
        // A tier that we have seen registered here filled the prefix itself. Mere intent proves nothing.
        await tiersOf(backend).add(tier, keys, adopt || status.target !== undefined);
      } catch (error) {
        // RustFS can report an error for an add that happened.
        const added =
          asFailure(error).severity !== 'stale' &&
          (await tiersOf(backend).list(true)).find(({ name }) => name === tier.name);
        if (!added || difference(tier, added)) throw error;
      }
      return sent;
    },
  };
  return { actions: [add], facts };
}

async function bucketThatNames(tier: string, { buckets, settings }: Backend): Promise<string | undefined> {
  for (const bucket of await buckets.list()) {
    if (tiersNamedBy(await settings.lifecycle?.read(bucket)).includes(tier)) return bucket;
  }
  return undefined;
}

export const tierReconciler: Reconciler<TierSpec, TierStatus, Desired, Observed> = {
  async resolve({ spec }, { backend, inputs, stateless }) {
    tiersOf(backend);
    if (!backend.capabilities.tierTypes.includes(spec.type))
      throw unsupported(backend.capabilities, `tiers of type ${spec.type}`, ['spec', 'type']);
    const secret = await inputs.read('Secret', spec.credsSecret.name, SECRET_FIELD);
    const tier = { name: spec.name, ...targetOf(spec) };
    if (spec.type === 'gcs') tier.endpoint ||= GCS_ENDPOINT;
    const { uid = '', resourceVersion = '' } = secret.metadata;
    const { accessKeyKey = '', secretKeyKey = '' } = spec.credsSecret;
    const observedSecretKeys = accessKeyKey || secretKeyKey ? `${accessKeyKey}/${secretKeyKey}` : undefined;
    const sent = { observedSecretUid: uid, observedSecretResourceVersion: resourceVersion, observedSecretKeys };
    return { tier, keys: keysIn(secret, spec, inputs), sent, adopt: spec.adopt ?? false, stateless };
  },

  claim: ({ tier }) => ({ name: tier.name, lock: remoteBucketOf(tier) }),
  namesOf: ({ spec }) => [spec.name],

  async observe(desired, status, { backend }) {
    const api = tiersOf(backend);
    const matches = (tier: RegisteredTier): boolean =>
      tier.name === desired.tier.name && !difference(desired.tier, tier);
    // A shared listing can only confirm that all is well. Anything that leads to a write is read afresh.
    const atRest = status.registered === true && hasKeys(desired, status);
    let tiers = await api.list(!atRest);
    if (atRest && !tiers.some(matches)) tiers = await api.list(true);
    // Verifying makes the server write a test object to the remote, which a preview must not do.
    if (desired.stateless || !tiers.some(matches) || !hasKeys(desired, status)) return { tiers };
    const fault = await api.verify(desired.tier.name).then(() => undefined, asFailure);
    if (fault?.severity !== 'stale') return { tiers, fault };
    return { tiers: await api.list(true), fault };
  },

  plan(desired, { tiers, fault }, status) {
    const { tier, keys, sent } = desired;
    const actual = tiers.find(({ name }) => name === tier.name);
    if (!actual) return planMissing(desired, tiers, status);
    const differs = difference(tier, actual);
    if (differs) {
      const ours = status.target !== undefined || desired.adopt || desired.stateless;
      return refuse(ours ? targetChanged(tier.name, differs) : alreadyExists(`tier ${tier.name}`, `with ${differs}`), {
        registered: false,
      });
    }
    const { name: _name, ...target } = actual;
    const facts = { owned: true, registered: true, target };
    // A key that stopped working may have been replaced by hand, so ours is sent again.
    if (hasKeys(desired, status) && fault?.reason !== 'RemoteRejected') return { actions: [], facts, obstacle: fault };
    const run = ({ backend }: Context): Promise<TierStatus> =>
      tiersOf(backend)
        .setKeys(actual, keys)
        .then(() => sent);
    return { actions: [{ verb: 'update', field: 'key', run }], facts, obstacle: fault };
  },

  describe(status, { phase, reason, message }) {
    const registered = status.registered ?? false;
    const keyIsAtFault = ['RemoteRejected', 'SecretNotFound', 'KeyNotFound', 'InvalidSecret'].includes(reason);
    const read = Object.values(status.inputs ?? {})[0] ?? status.observedSecretResourceVersion;
    const inSync = registered && !keyIsAtFault && read !== undefined && read === status.observedSecretResourceVersion;
    return {
      conditions: [
        condition('Registered', registered, registered ? 'Reconciled' : 'NotRegistered'),
        condition('CredentialsInSync', inSync, inSync ? 'Reconciled' : reason, inSync ? '' : message),
      ],
      fields: { lastError: phase === 'Ready' || reason === 'Progressing' ? undefined : message },
    };
  },

  inherit: ({ target }, ours) => ({ ...ours, owned: true, target }),
  toRemove: ({ spec }) => (spec.deletionPolicy === 'Delete' ? `tier ${spec.name}` : undefined),

  async planRemoval({ spec, status }, { backend }) {
    const actual = (await tiersOf(backend).list(true)).find(({ name }) => name === spec.name);
    if (!actual || difference(status?.target ?? targetOf(spec), actual)) return { actions: [] };
    // MinIO would remove it, and leave the rule pointing at nothing.
    const bucket = await bucketThatNames(spec.name, backend);
    if (bucket) return refuse(permanent('InUse', `a lifecycle rule of bucket ${bucket} still names it`));
    return { actions: [{ verb: 'delete', field: `tier ${spec.name}`, run: () => tiersOf(backend).remove(spec.name) }] };
  },
};
