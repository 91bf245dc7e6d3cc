import type { Bucket, BucketSpec } from '../../../schemas/bucket.ts';
import type { JsonObject } from '../../../schemas/json.ts';
import type { LifecycleRule } from '../../../schemas/lifecycle.ts';
import { parseBytes } from '../../../schemas/quantity.ts';
import { namespaceOf } from '../../../schemas/resource.ts';
import type { BucketSettings, Setting } from '../../../backends/backend.ts';
import type { AnonymousLevel } from '../../../s3-documents/anonymous.ts';
import { readLifecycle } from '../../../s3-documents/lifecycle-text.ts';
import { canonicalRules } from '../../../s3-documents/lifecycle.ts';
import { asFailure, permanent, stale, type Failure } from '../../../failures/failure.ts';
import type { Context, Grant } from '../../reconciler.ts';
import { markStem, suffixedName } from './naming.ts';
import { checkRules, checkSettings } from './support.ts';

/** A key that is present is declared. With the value undefined, it is declared to be off. */
export type DeclaredSettings = { [S in Exclude<Setting, 'policy'>]?: BucketSettings[S] } & {
  policy?: JsonObject | AnonymousLevel;
};

export interface DesiredBucket {
  /** The name that a new bucket would get. */
  name: string;
  exact: boolean;
  markStem: string;
  mark: string | undefined;
  adopt: boolean;
  region?: string;
  objectLock?: boolean;
  settings: DeclaredSettings;
  connectionSecret?: string;
  /** Set when the spec cannot be applied. Then access may still be taken away, and nothing else changes. */
  frozen?: { why: Failure; makePrivate: boolean; revokeKey: boolean };
}

const asksForAnonymous = (spec: BucketSpec): boolean => (spec.anonymous ?? 'Private') !== 'Private';

/** Whether the bucket has access that its store no longer grants. Nothing in the Bucket can delay taking that away. */
export function exceedsGrant({ status }: Bucket, grant: Grant): boolean {
  const has = (setting: string): boolean => status?.managed?.includes(setting) ?? false;
  return (grant === 'none' && has('connection')) || ((grant === 'none' || grant === 'shared') && has('policy'));
}

export function sharingRefusal(bucket: Bucket, grant: Grant): Failure | undefined {
  const { spec } = bucket;
  const store = `ObjectStore ${spec.storeRef.namespace}/${spec.storeRef.name}`;
  const refusal = (field: string, message: string): Failure => permanent('NotShared', message, ['spec', field]);
  if (grant === 'own') return undefined;
  if (grant === 'none')
    return refusal(
      'storeRef',
      `${store} is not shared with namespace ${namespaceOf(bucket)}: ask its owner to add it to sharing`,
    );
  if (spec.naming === 'Exact') return refusal('naming', "Exact is only for the store's own namespace: remove it");
  if (spec.adopt) return refusal('adopt', "only a Bucket in the store's own namespace may adopt: remove it");
  if (spec.policy)
    return refusal('policy', "only a Bucket in the store's own namespace may have its own policy: remove it");
  if (grant === 'shared' && asksForAnonymous(spec))
    return refusal('anonymous', `${store} does not set sharing.allowAnonymous: use Private, or ask its owner`);
  return undefined;
}

async function rulesOf({ lifecycle }: BucketSpec, { inputs, backend }: Context): Promise<LifecycleRule[] | undefined> {
  const reference = lifecycle?.configMapKeyRef;
  const written = reference
    ? await inputs.document(reference, ['spec', 'lifecycle', 'configMapKeyRef'], readLifecycle)
    : lifecycle?.rules;
  const rules = canonicalRules(written ?? []);
  checkRules(rules, backend.capabilities);
  return rules.length > 0 ? rules : undefined;
}

async function declaredSettings(spec: BucketSpec, context: Context): Promise<DeclaredSettings> {
  checkSettings(spec, context.backend.capabilities);
  const settings: DeclaredSettings = {};
  if (spec.policy) settings.policy = await context.inputs.policy(spec.policy, ['spec', 'policy']);
  else if (spec.anonymous) settings.policy = spec.anonymous === 'Private' ? undefined : spec.anonymous;
  if (spec.versioning !== undefined) settings.versioning = spec.versioning || undefined;
  if (spec.objectLockConfiguration) settings.retention = spec.objectLockConfiguration;
  if (spec.encryption) settings.encryption = spec.encryption;
  if (spec.quota) settings.quota = parseBytes(spec.quota.size);
  if (spec.tags) settings.tags = spec.tags;
  if (spec.lifecycle) settings.lifecycle = await rulesOf(spec, context);
  return settings;
}

export function identityOf(bucket: Bucket, clusterId: string | undefined): DesiredBucket {
  const { spec, metadata } = bucket;
  const exact = spec.naming === 'Exact';
  const stem = markStem(namespaceOf(bucket), metadata.name);
  const name = exact ? spec.name : suffixedName(spec.name, metadata.uid ?? '');
  return { name, exact, markStem: stem, mark: clusterId && stem + clusterId, adopt: false, settings: {} };
}

export async function resolveBucket(bucket: Bucket, context: Context): Promise<DesiredBucket> {
  const { spec, status } = bucket;
  const { grant, stateless } = context;
  const identity = identityOf(bucket, context.clusterId);
  if (stateless && !identity.exact)
    throw permanent('Unsupported', 'a Suffixed bucket needs a cluster: set naming: Exact', ['spec', 'naming']);
  if (stateless && spec.connectionSecret) {
    throw permanent('Unsupported', 'a connection Secret needs a cluster: remove it, and declare a user', [
      'spec',
      'connectionSecret',
    ]);
  }
  try {
    const refusal = sharingRefusal(bucket, grant);
    if (refusal) throw refusal;
    if (exceedsGrant(bucket, grant)) throw stale('anonymous access is being taken away');
    const settings = await declaredSettings(spec, context);
    const { region, objectLock, connectionSecret } = spec;
    return {
      ...identity,
      adopt: Boolean(spec.adopt || stateless),
      region,
      objectLock,
      settings,
      connectionSecret: connectionSecret?.name,
    };
  } catch (error) {
    const makePrivate = grant === 'none' || grant === 'shared' || !(spec.policy ?? asksForAnonymous(spec));
    const mayTighten = exceedsGrant(bucket, grant) || (makePrivate && status?.managed?.includes('policy'));
    if (!mayTighten) throw error;
    return { ...identity, frozen: { why: asFailure(error), makePrivate, revokeKey: grant === 'none' } };
  }
}
