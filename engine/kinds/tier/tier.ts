import type { Backend, Keys } from '../../../backends/contract/backend.ts';
import type { RegisteredTier } from '../../../backends/contract/tiers.ts';
import { unsupported } from '../../../backends/contract/capabilities.ts';
import { asFailure, permanent } from '../../../failures/failure.ts';
import { asList, isObject, parseJson } from '../../../schemas/values/json.ts';
import { PROVE_ANNOTATION, type KubeObject } from '../../../schemas/resource.ts';
import { condition } from '../../../schemas/status.ts';
import {
  registeredTarget,
  remoteBucketOf,
  targetOf,
  type Tier,
  type TierSpec,
  type TierStatus,
} from '../../../schemas/kinds/tier/tier.ts';
import type { Inputs } from '../../loop/inputs.ts';
import type { Reconciler } from '../../loop/reconciler.ts';
import type { Context } from '../../loop/context.ts';
import { theirs } from '../../store/survey.ts';
import { failingCondition, observeFailures } from './failures.ts';
import { afterChange, hasKeys, planTier, type DesiredTier, type ObservedTier } from './plan.ts';
import { planRemoval } from './removal.ts';
import { isTrusted, isUnderWay, observeProof, transitioning } from './proof.ts';
import { difference, tiersOf } from './target.ts';
import type { KeyPairReference } from '../../../schemas/keys/key-pair.ts';
import { INDEX_TERMS } from '../../relations/index-terms.ts';

const SECRET_FIELD = ['spec', 'credsSecret'];
const GCS_ENDPOINT = 'https://storage.googleapis.com/';
const PROOF_TIMEOUT_SECONDS = 60;

function keysIn(secret: KubeObject, type: TierSpec['type'], credsSecret: KeyPairReference, inputs: Inputs): Keys {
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

/** Tells when the key has changed, with nothing from which it could be guessed. */
function versionOfKeys(secret: KubeObject | undefined, reference: KeyPairReference | undefined): DesiredTier['sent'] {
  const { uid = '', resourceVersion = '' } = secret?.metadata ?? {};
  const { accessKeyKey = '', secretKeyKey = '' } = reference ?? {};
  const observedSecretKeys = accessKeyKey || secretKeyKey ? `${accessKeyKey}/${secretKeyKey}` : undefined;
  return { observedSecretUid: uid, observedSecretResourceVersion: resourceVersion, observedSecretKeys };
}

async function resolveTier({ spec, metadata }: Tier, { backend, inputs, mode }: Context): Promise<DesiredTier> {
  tiersOf(backend);
  if (!backend.capabilities.tierTypes.includes(spec.type))
    throw unsupported(backend.capabilities, `tiers of type ${spec.type}`, ['spec', 'type']);
  const { credsSecret } = spec;
  const secret = credsSecret && (await inputs.read('Secret', credsSecret.name, SECRET_FIELD));
  const tier = { name: spec.name, ...targetOf(spec) };
  if (spec.type === 'gcs') tier.endpoint ||= GCS_ENDPOINT;
  const { disabled = false, timeoutSeconds = PROOF_TIMEOUT_SECONDS } = spec.proof ?? {};
  const request = metadata.annotations?.[PROVE_ANNOTATION];
  const keys = secret && keysIn(secret, spec.type, credsSecret, inputs);
  return {
    tier,
    keys,
    sent: { accessKeyId: keys?.accessKey || undefined, ...versionOfKeys(secret, credsSecret) },
    adopt: Boolean(spec.adopt || mode.adopts),
    adoptsData: Boolean(spec.adopt),
    proof: { disabled, timeoutSeconds, request },
  };
}

/** A tier whose key no longer works has nothing to lose by a change. */
async function mustRest(name: string, { nextChangeAt = '' }: TierStatus, backend: Backend): Promise<boolean> {
  if (!(Date.parse(nextChangeAt) > Date.now())) return false;
  const fault = await tiersOf(backend)
    .verify(name)
    .then(() => undefined, asFailure);
  return fault?.reason !== 'RemoteRejected';
}

async function observeTier(
  desired: DesiredTier,
  status: TierStatus,
  { backend, mode }: Context,
): Promise<ObservedTier> {
  const api = tiersOf(backend);
  const { tier } = desired;
  const matches = (other: RegisteredTier): boolean => other.name === tier.name && !difference(tier, other);
  // A shared listing can only confirm that all is well. Anything that leads to a write is read afresh.
  const atRest = status.registered === true && hasKeys(desired, status);
  let tiers = await api.list(!atRest);
  if (atRest && !tiers.some(matches)) tiers = await api.list(true);
  if (!tiers.some(matches) || !hasKeys(desired, status)) {
    const { nextChangeAt } = mode.isOneRun ? await afterChange(backend) : {};
    return tiers.some(matches)
      ? { tiers, nextChangeAt, mustRest: await mustRest(tier.name, status, backend) }
      : { tiers, nextChangeAt, fault: await api.cannotWork(tier) };
  }

  const at = new Date();
  // Verifying makes the server write to the remote, which `apply` must not cause when nothing has changed.
  const verifies = !mode.isOneRun && !isUnderWay(status.proof, desired.proof, at);
  const fault = verifies ? await api.verify(tier.name).then(() => undefined, asFailure) : undefined;
  if (fault) return { tiers: fault.severity === 'stale' ? await api.list(true) : tiers, fault };
  const proof = await observeProof(tier, desired.proof, status.proof, backend, at);
  const failures = mode.isOneRun ? undefined : await observeFailures(tier.name, status, proof.subject, backend, at);
  return { tiers, proof, failures };
}

export const tierReconciler: Reconciler<Tier, TierStatus, DesiredTier, ObservedTier> = {
  forTeams: 'closed',
  resolve: resolveTier,
  observe: observeTier,
  plan: planTier,
  // A refused new key does not stop a registered tier from working.
  isUsable: ({ registered, proof }) => registered === true && isTrusted(proof),

  describe(status, { phase, reason, message }) {
    const registered = status.registered ?? false;
    const keyIsAtFault = ['RemoteRejected', 'SecretNotFound', 'KeyNotFound', 'InvalidSecret'].includes(reason);
    const read = Object.values(status.inputs ?? {})[0] ?? status.observedSecretResourceVersion;
    const inSync = registered && !keyIsAtFault && read === status.observedSecretResourceVersion;
    return {
      conditions: [
        condition('Registered', registered, registered ? 'Reconciled' : 'NotRegistered'),
        condition('CredentialsInSync', inSync, inSync ? 'Reconciled' : reason, inSync ? '' : message),
        failingCondition(status) ?? transitioning(status.proof),
      ],
      fields: { lastError: phase === 'Ready' || reason === 'Progressing' ? undefined : message },
    };
  },

  async survey(survey) {
    const tiers = (await survey.backend.tiers?.list(true)) ?? [];
    return theirs(tiers.map((tier) => [tier.name, tier])).flatMap(([, { name, type, ...target }]) => {
      const entry = { name, type, [type]: Object.fromEntries(Object.entries(target).filter(([, value]) => value)) };
      return survey.entryWithSecret('Tier', entry, undefined);
    });
  },

  ownership: {
    claim: ({ tier }) => ({ name: tier.name, lock: remoteBucketOf(tier) }),
    namesOf: ({ spec }) => [spec.name],
    indexTerms: (tier) => [INDEX_TERMS.remoteBucket(registeredTarget(tier).bucket)],
    inherit: ({ target, proof }, ours) => ({ ...ours, owned: true, target, proof }),
  },

  removal: {
    toRemove({ spec, status }) {
      if (spec.deletionPolicy === 'Delete') return `tier ${spec.name}`;
      return status?.proof?.startedAt && `the trial object of tier ${spec.name}`;
    },
    plan: planRemoval,
  },
};
