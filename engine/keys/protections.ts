// keepVersions and lockObjects: what they need of the bucket, the server and the store's limits.
import type { Backend } from '../../backends/backend.ts';
import { unsupported, type Capabilities } from '../../backends/capabilities.ts';
import type { KeyGrant, KeyGrants, LockRight } from '../../backends/keyring.ts';
import { asFailure, permanent, type Failure } from '../../failures/failure.ts';
import { removesOldVersions } from '../../s3-documents/expiry.ts';
import { defined } from '../../schemas/json.ts';
import type { Protections } from '../../schemas/keys.ts';
import type { Context, Remark } from '../reconciler.ts';
import { unkeptBy } from '../../backends/grant-sets.ts';

export interface Protected {
  /** As much of it as can be given. */
  grant?: KeyGrant;
  obstacle?: Failure;
  remark?: Remark;
  /** The bucket could not be read, so a key keeps this only if it has it. */
  isInDoubt?: boolean;
}

const HOUR_MS = 3_600_000;
/** A policy can only name a date, so the latest one moves on in steps, ahead of need. */
const STEP_MS = 12 * HOUR_MS;
const LEAD_MS = 6 * HOUR_MS;

function lockRightOf({ permission, sharing }: Context): LockRight {
  const { maxRetentionDays, allowCompliance } = (permission !== 'own' && sharing?.limits) || {};
  const start = Math.ceil((Date.now() + LEAD_MS) / STEP_MS) * STEP_MS;
  const latest =
    maxRetentionDays === undefined ? undefined : new Date(start + Math.min(maxRetentionDays, 365_000) * 24 * HOUR_MS);
  return defined({
    until: latest?.toISOString().replace('.000', ''),
    governanceOnly: allowCompliance === false || undefined,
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
      `${capabilities.title} cannot hold lockObjects to the store's maxRetentionDays and allowCompliance: remove it, and give the bucket a default retention`,
    );
  return hasObjectLock
    ? undefined
    : permanent(
        'NoObjectLock',
        `lockObjects needs object lock, which bucket ${bucket} lacks: use one made with objectLock: true`,
      );
}

/** How the key could still destroy a version, on a server that has a way around its policy. */
function loopholeOf(
  { bucket, keepVersions, lock }: KeyGrant,
  hasObjectLock: boolean,
  capabilities: Capabilities,
): string | undefined {
  const { title, forceDeletes, shortensGovernance } = capabilities;
  if (keepVersions && !hasObjectLock && forceDeletes)
    return `on ${title}, a forced delete erases versions whatever the key's policy says: only a bucket made with objectLock: true refuses it, and ${bucket} was not`;
  if (lock && !keepVersions && shortensGovernance)
    return `on ${title}, the key can shorten a Governance lock in ${bucket} and then delete the version: add keepVersions, or lock as Compliance`;
  return undefined;
}

/** What cannot be protected as asked is withheld. `mayDelete`: by this grant or another of the key's. */
export async function withProtections(
  plain: KeyGrant,
  asked: Protections,
  context: Context,
  mayDelete = true,
): Promise<Protected> {
  const { backend } = context;
  const { capabilities } = backend;
  const refusal = whyUnsupported(asked, capabilities);
  if (refusal) return { obstacle: refusal };
  const isProtected = plain.access !== 'Read' && Boolean(asked.keepVersions || asked.lockObjects);
  const lock = isProtected && asked.lockObjects ? lockRightOf(context) : undefined;
  const grant = isProtected ? defined({ ...plain, keepVersions: asked.keepVersions || undefined, lock }) : plain;
  try {
    const unenforced = await whyNotEnforced(grant, backend);
    if (unenforced) return { obstacle: unenforced };
    if (!isProtected) return { grant };
    const notKept = grant.keepVersions && (await whyNotKept(grant, backend));
    if (notKept)
      return { obstacle: notKept, grant: plain.access === 'ReadWrite' ? { ...plain, access: 'Read' } : undefined };
    const hasObjectLock = plain.bucketId !== undefined && (await backend.buckets.hasObjectLock(plain.bucket));
    const obstacle = lock && whyNoLock(grant, hasObjectLock, lock, capabilities);
    const given = obstacle ? defined({ ...grant, lock: undefined }) : grant;
    const message = mayDelete && loopholeOf(given, hasObjectLock, capabilities);
    return { grant: given, obstacle, remark: message ? { reason: 'PartlyProtected', message } : undefined };
  } catch (error) {
    return { grant, obstacle: asFailure(error), isInDoubt: true };
  }
}

/** What a reviewer should know of a change of grants. It reads nothing at rest, and a failed read holds up nothing. */
export async function riskOfGrants(
  had: KeyGrants,
  wanted: KeyGrants,
  { settings }: Backend,
): Promise<string | undefined> {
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
  ];
  for (const { bucket } of isNew(({ keepVersions }) => keepVersions)) {
    const rules = (await settings.lifecycle?.read(bucket).catch(() => undefined)) ?? [];
    const ids = rules
      .filter(removesOldVersions)
      .map(({ id }) => id)
      .join(', ');
    if (ids)
      risks.push(`bucket ${bucket} expires old versions (rule ${ids}), so what the key deletes is kept only that long`);
  }
  return risks.join('; ') || undefined;
}
