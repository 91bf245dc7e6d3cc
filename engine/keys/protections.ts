// keepVersions and lockObjects: what they need of the bucket, the server and the store's limits.
import type { Backend } from '../../backends/contract/backend.ts';
import { unsupported, type Capabilities } from '../../backends/contract/capabilities.ts';
import type { KeyGrant, KeyGrants, LockRight } from '../../backends/contract/keyring.ts';
import { asFailure, Failure, permanent } from '../../failures/failure.ts';
import { removesOldVersions } from '../../s3-documents/expiry.ts';
import { asList, defined } from '../../schemas/values/json.ts';
import type { Protections } from '../../schemas/keys/keys.ts';
import type { Context } from '../loop/context.ts';
import type { Advisory } from '../loop/action.ts';
import { unkeptBy } from '../../backends/grant-sets.ts';
import { copyAcrossBuckets, forcedDelete, shortenedLock, unlessAccepted, writeThatDeletes } from './loopholes.ts';
import { noKeys } from './keyrings.ts';
import { hasWithdrawnKeys } from '../../schemas/kinds/object-store/object-store.ts';
import { sentenceOf } from '../../schemas/values/lists.ts';

export interface Protected {
  /** As much of it as can be given. */
  grant?: KeyGrant;
  obstacle?: Failure;
  advisory?: Advisory;
  /** The bucket could not be read, so a key keeps this only if it has it. */
  isInDoubt?: boolean;
}

const HOUR_MS = 3_600_000;
/**
 * A policy can name only a date, and no period. So the latest date that a key may lock until moves on in steps, ahead of
 * need.
 */
const STEP_MS = 12 * HOUR_MS;
const LEAD_MS = 6 * HOUR_MS;

function lockRightOf({ permission, store }: Context): LockRight {
  if (permission === 'own') return {};
  const { maxRetentionDays, allowCompliance } = store.spec.sharing?.limits ?? {};
  const start = Math.ceil((Date.now() + LEAD_MS) / STEP_MS) * STEP_MS;
  const latest =
    maxRetentionDays === undefined ? undefined : new Date(start + Math.min(maxRetentionDays, 365_000) * 24 * HOUR_MS);
  return defined({
    until: latest?.toISOString().replace('.000', ''),
    governanceOnly: !allowCompliance || undefined,
  });
}

function whyUnsupported({ keepVersions, lockObjects }: Protections, capabilities: Capabilities): Failure | undefined {
  if (keepVersions && !capabilities.supports.includes('versioning')) return unsupported(capabilities, 'keepVersions');
  return lockObjects && !capabilities.supports.includes('object lock')
    ? unsupported(capabilities, 'lockObjects')
    : undefined;
}

/** Only the store's owner is told how keys get past their policy. */
async function whyNotEnforced(
  { prefix, keepVersions, lock }: KeyGrant,
  backend: Backend,
): Promise<Failure | undefined> {
  const field = (prefix && 'prefix') || (keepVersions && 'keepVersions') || (lock && 'lockObjects');
  if (!field || !(await backend.keyTrial?.run())) return undefined;
  return permanent(
    'Unsupported',
    `in a trial, the server did not hold a key to all of its policy, so it cannot promise ${field}: remove it, or have the server upgraded`,
  );
}

async function whyNotKept(
  { bucket, bucketId, prefix = '' }: KeyGrant,
  { settings }: Backend,
): Promise<Failure | undefined> {
  const exclusions = bucketId === undefined ? undefined : await settings.versioning?.read(bucket);
  if (!exclusions)
    return permanent('NoVersioning', `keepVersions needs versioning on bucket ${bucket}: set versioning: true`);
  const excluded = exclusions.prefixes?.find((pattern) => {
    const [start = ''] = pattern.split(/[*?]/);
    return start.startsWith(prefix) || prefix.startsWith(start);
  });
  if (excluded === undefined) return undefined;
  return permanent(
    'NoVersioning',
    `bucket ${bucket} keeps no versions under ${excluded}: remove that exclusion, or keepVersions`,
  );
}

function whyNoLock(
  { bucket }: KeyGrant,
  hasObjectLock: boolean,
  lock: LockRight,
  capabilities: Capabilities,
): Failure | undefined {
  if (Object.keys(lock).length > 0 && !capabilities.supports.includes("limits on a key's locks"))
    return permanent(
      'Unsupported',
      `${capabilities.title} cannot limit a key's locks, so lockObjects needs a store with allowCompliance and no maxRetentionDays: remove it, and give the bucket a default retention`,
    );
  return hasObjectLock
    ? undefined
    : permanent(
        'NoObjectLock',
        `lockObjects needs object lock, which bucket ${bucket} lacks: use one made with objectLock: true`,
      );
}

/** Backup tools extend their locks, which some releases refuse to a key whose locks have a latest date. */
async function whyLocksCannotGrow({ until }: LockRight, backend: Backend): Promise<Failure | undefined> {
  const { capabilities } = backend;
  if (until === undefined || !capabilities.cannotExtendLimitedLocks) return undefined;
  if (!capabilities.cannotExtendLimitedLocks((await backend.versions?.()) ?? [])) return undefined;
  return permanent(
    'Unsupported',
    `this release of ${capabilities.title} lets no key under maxRetentionDays extend a lock: have the server upgraded, or remove lockObjects`,
  );
}

/** Why no part of the grant can be given on this server. */
async function whyWithheld(grant: KeyGrant, context: Context): Promise<Failure | undefined> {
  if (hasWithdrawnKeys(context.store)) return noKeys();
  return (
    (await whyNotEnforced(grant, context.backend)) ??
    unlessAccepted(await copyAcrossBuckets(context), context) ??
    unlessAccepted(writeThatDeletes(grant, context.backend.capabilities), context)
  );
}

/** A key that could not be kept from erasing versions may only read. */
function readOnly({ keepVersions: _keeps, lock: _lock, ...plain }: KeyGrant, obstacle: Failure): Protected {
  return { obstacle, grant: plain.access === 'ReadWrite' ? { ...plain, access: 'Read' } : undefined };
}

/** For a grant with keepVersions or a lock. */
async function asFarAsProtected(grant: KeyGrant, context: Context, mayDelete: boolean): Promise<Protected> {
  const { backend } = context;
  const { capabilities } = backend;
  const notKept = grant.keepVersions && (await whyNotKept(grant, backend));
  if (notKept) return readOnly(grant, notKept);

  const hasObjectLock = grant.bucketId !== undefined && (await backend.buckets.hasObjectLock(grant.bucket));
  const forcing = mayDelete ? forcedDelete(grant, hasObjectLock, capabilities) : undefined;
  const erasable = unlessAccepted(forcing, context);
  if (erasable) return readOnly(grant, erasable);

  const shortening = mayDelete ? shortenedLock(grant, capabilities) : undefined;
  const noLock =
    grant.lock &&
    (whyNoLock(grant, hasObjectLock, grant.lock, capabilities) ??
      (await whyLocksCannotGrow(grant.lock, backend)) ??
      unlessAccepted(shortening, context));
  const accepted = forcing ?? (noLock ? undefined : shortening);
  return {
    grant: noLock ? defined({ ...grant, lock: undefined }) : grant,
    obstacle: noLock,
    advisory: accepted && { reason: 'PartlyProtected', message: `${accepted.problem}: ${accepted.safeWay}` },
  };
}

/** What cannot be protected as asked is withheld. `mayDelete`: by this grant or another of the key's. */
export async function withProtections(
  plain: KeyGrant,
  asked: Protections,
  context: Context,
  mayDelete = true,
): Promise<Protected> {
  const refusal = whyUnsupported(asked, context.backend.capabilities);
  if (refusal) return { obstacle: refusal };
  const isProtected = plain.access !== 'Read' && Boolean(asked.keepVersions || asked.lockObjects);
  const lock = isProtected && asked.lockObjects ? lockRightOf(context) : undefined;
  const grant = isProtected ? defined({ ...plain, keepVersions: asked.keepVersions || undefined, lock }) : plain;
  try {
    const obstacle = await whyWithheld(grant, context);
    if (obstacle) return { obstacle };
    return isProtected ? await asFarAsProtected(grant, context, mayDelete) : { grant };
  } catch (error) {
    return { grant, obstacle: asFailure(error), isInDoubt: true };
  }
}

/** Undefined if no rule does. Rules that cannot be read may be any. */
async function expiryOfOldVersions(bucket: string, { settings }: Backend): Promise<string | undefined> {
  const rules = await settings.lifecycle?.read(bucket).catch(asFailure);
  if (rules instanceof Failure)
    return `the lifecycle rules of bucket ${bucket} could not be read, and may expire what the key deletes`;
  const ids = (rules ?? []).filter(removesOldVersions).map(({ id }) => id);
  if (ids.length === 0) return undefined;
  return `bucket ${bucket} expires old versions (rule ${ids.join(', ')}), so what the key deletes is kept only that long`;
}

/** What a reviewer should know of a change of grants. It reads nothing at rest, and a failed read holds up nothing. */
export async function riskOfGrants(had: KeyGrants, wanted: KeyGrants, backend: Backend): Promise<string | undefined> {
  const [before, after] = [had ?? [], wanted ?? []];
  const isNew = (has: (grant: KeyGrant) => unknown): KeyGrant[] =>
    after.filter((grant) => has(grant) && !before.some((old) => old.bucket === grant.bucket && has(old)));
  const unkept =
    wanted && !wanted[0]?.policy
      ? unkeptBy(after, before)
      : before.filter((old) => old.keepVersions).map(({ bucket }) => bucket);
  const risks = [
    ...unkept.map((bucket) => `keepVersions is removed: the key can erase old versions in bucket ${bucket}`),
    ...isNew(({ lock }) => lock && !lock.governanceOnly).map(
      ({ bucket }) => `the key can lock objects in bucket ${bucket} so that not even root can delete them`,
    ),
    ...isNew((grant) => writeThatDeletes(grant, backend.capabilities)).map(
      ({ bucket }) => `Write also deletes in bucket ${bucket}`,
    ),
  ];
  for (const { bucket } of isNew(({ keepVersions }) => keepVersions))
    risks.push(...asList(await expiryOfOldVersions(bucket, backend)));
  return sentenceOf(risks);
}
