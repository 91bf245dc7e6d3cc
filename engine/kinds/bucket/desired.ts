import type { Setting } from '../../../backends/contract/backend.ts';
import { demand } from '../../../backends/contract/capabilities.ts';
import { asFailure, together, type Failure } from '../../../failures/failure.ts';
import { type Bucket, type BucketSpec, START_EMPTY_ANNOTATION } from '../../../schemas/kinds/bucket/bucket.ts';
import { isClaimed } from '../../../schemas/claims/claim.ts';
import { isPaused, namespaceOf } from '../../../schemas/resource.ts';
import type { Permission } from '../../tenancy/sharing.ts';
import type { Context } from '../../loop/context.ts';
import { allowedSpec, mayNameExactly, restrictedIn } from './permission.ts';
import { markStem, suffixedName } from './naming.ts';
import { SETTINGS } from './settings/all.ts';
import { scheduleOf, type DesiredKey } from '../../keys/desired.ts';
import type { Sharing } from '../../../schemas/kinds/object-store/sharing.ts';
import type { BucketSetting } from './settings/setting.ts';
import type { Protections } from '../../../schemas/keys/keys.ts';
import { secretMetadataIn } from '../../../schemas/keys/secret-metadata.ts';
import { noKeys } from '../../keys/keyrings.ts';
import { harmToTiers, sparesTiers } from './tier-remote.ts';
import type { TierInUse } from '../tier/remotes.ts';
import type { LifecycleRule } from '../../../schemas/kinds/bucket/lifecycle.ts';

export interface BucketIdentity {
  /** The name that a new bucket would get. */
  name: string;
  /** What the names of its earlier buckets begin with. */
  stem: string;
  exact: boolean;
  /** It may have its name only if no bucket has, since whoever asks for it could be asking for anyone's. */
  mustBeNew?: boolean;
  markStem: string;
  mark: string | undefined;
  /** It does not wait for a bucket that is on another server. */
  startsEmpty?: boolean;
  /** A bucket that a killed run of `apply` meant to create is ours, even if apps have filled it since. */
  trustsIntent?: boolean;
}

/** With a failure it cannot be applied. It has a value all the same if it could be read. */
export interface Declaration {
  value?: unknown;
  failure?: Failure;
}

export interface DesiredBucket extends BucketIdentity {
  permission: Permission;
  sharing?: Sharing;
  settings: Map<Setting, Declaration>;
  /** The settings that are ours whole, whoever set them. */
  pinned?: BucketSetting[];
  /** The restricted settings that the spec asks for, whether or not it may. */
  asked?: BucketSetting[];
  adopt?: boolean;
  region?: string;
  objectLock?: boolean;
  /** A new bucket is made with object lock, though the spec is silent on that. */
  impliesObjectLock?: boolean;
  /** `versioning` is ours, though the spec is silent on it and it may not be written yet. */
  impliesVersioning?: boolean;
  /** As the spec has it, since object lock depends on it. */
  versioning?: boolean;
  connection?: Pick<DesiredKey, 'secret' | 'schedule' | 'onlyNarrows'> & { protections: Protections };
  /** The tiers whose remote it is. */
  tiers?: TierInUse[];
  /** Why some of the declared lifecycle rules are left out of `settings`. */
  withheld?: Failure;
  /** Some key is kept from erasing its versions. */
  keepsVersions?: boolean;
  /** Set when the spec cannot be applied: nothing is done but to take away what this no longer allows. */
  only?: 'the permission' | 'the permission and the spec';
  keepsKey?: boolean;
}

async function declarationsIn(spec: BucketSpec, context: Context): Promise<Map<Setting, Declaration>> {
  const declarations = new Map<Setting, Declaration>();
  for (const setting of SETTINGS) {
    let value: unknown;
    try {
      value = await setting.fromSpec(spec, context);
      if (value === undefined) continue;
      setting.check(value, context.backend.capabilities);
      declarations.set(setting.name, { value });
    } catch (error) {
      declarations.set(setting.name, { value, failure: asFailure(error).with({ holdsUp: setting.fields[0] }) });
    }
  }
  return declarations;
}

/** Takes the rules that would harm a tier out of `settings`, so that they also come off the server. */
function withholdRules(settings: Map<Setting, Declaration>, tiers: TierInUse[]): Failure | undefined {
  const declared = settings.get('lifecycle');
  const rules = declared?.value as LifecycleRule[] | undefined;
  if (!rules || tiers.length === 0) return undefined;
  settings.set('lifecycle', { ...declared, value: rules.filter((rule) => sparesTiers(rule, tiers)) });
  return harmToTiers(rules, tiers, 'it is not applied. Remove it, or give it another prefix');
}

export function failuresIn({ settings }: Pick<DesiredBucket, 'settings'>): Failure | undefined {
  return together([...settings.values()].map(({ failure }) => failure));
}

export function identityOf(bucket: Bucket, context: Context): BucketIdentity {
  const { cluster, permission, store, mode } = context;
  const { spec, metadata } = bucket;
  const exact = spec.naming === 'Exact' && mayNameExactly(permission, store.spec.sharing);
  const stem = markStem(namespaceOf(bucket), metadata.name);
  const name = exact ? spec.name : suffixedName(spec.name, metadata.uid ?? '');
  const startsEmpty = [metadata.annotations, store.metadata.annotations].some(
    (all) => all?.[START_EMPTY_ANNOTATION] === 'true',
  );
  const mark = cluster.id && stem + cluster.id;
  const mustBeNew = exact && (permission !== 'own' || isClaimed(bucket));
  return { name, stem: spec.name, exact, mustBeNew, markStem: stem, mark, startsEmpty, trustsIntent: mode.isOneRun };
}

function connectionOf(written: NonNullable<BucketSpec['connectionSecret']>): NonNullable<DesiredBucket['connection']> {
  const { name, template } = written;
  return {
    secret: { name, template, metadata: secretMetadataIn(written), field: 'connectionSecret' },
    protections: written,
  };
}

function pinnedIn({ pinned = [], versioning }: BucketSpec): BucketSetting[] {
  // Pinning its exclusions says nothing of versioning itself.
  const named: string[] = pinned.filter((field) => field !== 'versioningExclusions' || versioning !== undefined);
  return SETTINGS.filter(({ fields }) => fields.some((field) => named.includes(field)));
}

function hasKeyThatKeepsVersions({ metadata, spec }: Bucket, context: Context): boolean {
  const grants = context.neighbours.followers().flatMap((key) => ('grants' in key.spec && key.spec.grants) || []);
  const onIt = grants.filter(({ bucket, bucketRef }) => bucket === spec.name || bucketRef?.name === metadata.name);
  return [spec.connectionSecret, ...(spec.sharedWith ?? []), ...onIt].some((asked) => asked?.keepVersions);
}

/** A new bucket gets the versioning that its own key's keepVersions needs, and keeps that for as long as the key asks. */
function withImpliedVersioning({ spec, status = {} }: Bucket, { backend }: Context): BucketSpec {
  const isOursToSet = status.bucketId === undefined || status.managed?.includes('versioning');
  const isNeeded = spec.connectionSecret?.keepVersions && backend.capabilities.supports.includes('versioning');
  return isNeeded && isOursToSet ? { versioning: true, ...spec } : spec;
}

/** On some servers, only object lock keeps a key from erasing versions. */
function impliesObjectLock(spec: BucketSpec, { backend }: Context): boolean {
  const isRuledOut = spec.objectLock === false || spec.versioning === false || spec.versioningExclusions !== undefined;
  return Boolean(spec.connectionSecret?.keepVersions && backend.capabilities.forceDeletes) && !isRuledOut;
}

export async function resolveBucket(bucket: Bucket, context: Context): Promise<DesiredBucket> {
  const { status } = bucket;
  const spec = withImpliedVersioning(bucket, context);
  const { permission, mode, backend } = context;
  const { region, objectLock, versioning, connectionSecret } = spec;
  if (objectLock) demand(backend.capabilities, 'object lock', ['spec', 'objectLock']);
  if (region) demand(backend.capabilities, 'a region for each bucket', ['spec', 'region']);

  if (connectionSecret && !backend.keyring && status?.bucketId === undefined)
    throw noKeys(['spec', 'connectionSecret']);

  const settings = await declarationsIn(spec, context);
  // A bucket is neither made nor taken for a spec that is known not to work.
  const unusable = status?.bucketId === undefined ? failuresIn({ settings }) : undefined;
  if (unusable) throw unusable;
  const adopt = Boolean(spec.adopt || mode.adopts);
  const identity = identityOf(bucket, context);
  const tiers = await context.tiers.in([status?.bucketName ?? identity.name, ...(spec.aliases ?? [])]);
  return {
    ...identity,
    tiers,
    withheld: withholdRules(settings, tiers),
    permission,
    sharing: context.store.spec.sharing,
    settings,
    pinned: pinnedIn(spec),
    adopt,
    region,
    objectLock,
    impliesObjectLock: impliesObjectLock(spec, context),
    impliesVersioning: versioning !== bucket.spec.versioning,
    versioning,
    keepsVersions: spec.lifecycle && hasKeyThatKeepsVersions(bucket, context),
    connection: connectionSecret && {
      ...connectionOf(connectionSecret),
      schedule: scheduleOf(bucket, connectionSecret.rotation),
    },
  };
}

export async function resolveClosing(bucket: Bucket, context: Context): Promise<DesiredBucket | undefined> {
  const { permission, cluster } = context;
  const { spec, status } = bucket;
  if (!cluster.id && !status?.owned) return undefined;
  const specCounts = permission !== 'none' && !isPaused(bucket);
  const mayKeepKey = permission !== 'none' && (!specCounts || spec.connectionSecret !== undefined);
  // A setting that the namespace may no longer have is undone, as if it had left the spec.
  const allowedPart = allowedSpec(spec, permission, context.store.spec.sharing);
  return {
    ...identityOf(bucket, context),
    permission,
    sharing: context.store.spec.sharing,
    settings: specCounts ? await declarationsIn(allowedPart, context) : new Map<Setting, Declaration>(),
    asked: restrictedIn(spec),
    only: specCounts ? 'the permission and the spec' : 'the permission',
    keepsKey: mayKeepKey && status?.owned && !spec.connectionSecret,
    // Without a status, a key is an earlier owner's unless the Secret has it.
    connection:
      mayKeepKey && spec.connectionSecret ? { ...connectionOf(spec.connectionSecret), onlyNarrows: true } : undefined,
  };
}
