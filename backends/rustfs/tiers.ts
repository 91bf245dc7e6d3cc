import { permanent, type Failure } from '../../failures/failure.ts';
import { whyNotSplit } from '../../s3-documents/smallest-objects.ts';
import { element, elements, textOf } from '../../s3-documents/xml.ts';
import { isObject, type JsonObject } from '../../schemas/values/json.ts';
import type { TierDialect } from '../admin-api/tiers.ts';
import type { Keys } from '../contract/backend.ts';
import type { RegisteredTier, RewriteRules, TierSize } from '../contract/tiers.ts';

/** A version is `<time of its commit>@<tag>`. This is the day of the newest version that is known to drop a remote's port. */
const DROPS_PORT_UNTIL = '2026-08-23';

function decode(entry: JsonObject): RegisteredTier {
  const type = textOf(entry, 'type');
  const field = (name: string): string => textOf(element(entry, type), name);
  return {
    type,
    name: field('name'),
    endpoint: field('endpoint'),
    bucket: field('bucket'),
    prefix: field('prefix'),
    region: field('region'),
    storageClass: field('storageClass'),
  };
}

function encode({ type, storageClass, ...location }: RegisteredTier, keys: Keys): object {
  const withClass = ['s3', 'rustfs', 'azure', 'gcs'].includes(type) ? { storageClass } : {};
  return { type, [type]: { ...location, ...withClass, ...(type === 'gcs' ? { creds: keys.secretKey } : keys) } };
}

function encodeKeys(type: string, keys: Keys): object[] {
  if (type !== 'gcs') return [keys];
  // Before 1.0 the file goes in accessKey, and secretKey only has to be there.
  return [
    { creds: Buffer.from(keys.secretKey).toString('base64') },
    { accessKey: keys.secretKey, secretKey: 'unused' },
  ];
}

function decodeSizes(reply: unknown): TierSize[] {
  return elements(reply, 'tiers').flatMap((tier) => {
    const { totalSize, numObjects } = element(tier, 'inventory');
    return totalSize === undefined
      ? []
      : { name: textOf(tier, 'name'), bytes: Number(totalSize), objects: Number(numObjects) };
  });
}

/** Before 1.0, `tier-stats` has only what one server moved in the last day, so the sizes come from the scanner's count. */
async function sizes(read: (route: string) => Promise<unknown>): Promise<TierSize[]> {
  const stats = await read('tier-stats');
  if (isObject(stats) && 'contractVersion' in stats) return decodeSizes(stats);
  const counted = element(element(await read('datausageinfo'), 'tier_stats'), 'tiers');
  return Object.keys(counted).map((name) => {
    const { total_size: bytes, num_objects: objects } = element(counted, name);
    return { name, bytes: Number(bytes), objects: Number(objects) };
  });
}

/** Where the port would be dropped, the add hangs, and holds up every other change to tiers meanwhile. */
function cannotWork({ type, endpoint }: RegisteredTier, versions: string[]): Failure | undefined {
  const day = versions.map((version) => /^\d{4}-\d\d-\d\d/.exec(version)?.[0]).at(-1);
  if (type !== 's3' || !new URL(endpoint).port || !day || day > DROPS_PORT_UNTIL) return undefined;
  return permanent(
    'Unsupported',
    'this version of RustFS ignores the port of a tier of type s3: reach the remote on port 443 or 80, or use type rustfs',
    ['spec', 's3', 'endpoint'],
  );
}

const UNSIGNED = 'Over http, RustFS sends the objects of an s3 tier unsigned: use https, or type rustfs';

const sendsUnsigned = ({ type, endpoint }: RegisteredTier): boolean => type === 's3' && endpoint.startsWith('http:');

/** The remote refuses the unsigned probe, and RustFS blames the key. */
function whyRefused(tier: RegisteredTier, { details }: Failure): Failure | undefined {
  if (!sendsUnsigned(tier) || details.code !== 'XRustFSAdminTierInvalidCredentials') return undefined;
  return permanent('Unsupported', UNSIGNED, ['spec', 's3', 'endpoint']).with(details);
}

function whyNotMoved(tier: RegisteredTier): string {
  if (sendsUnsigned(tier)) return UNSIGNED;
  return [
    'If the remote is MinIO, it refuses a header that RustFS sends with every object, and no setting changes that: use another remote',
    'If its bucket has versioning, with ids that are not UUIDs, set RUSTFS_TIER_REMOTE_VERSION_STATE_WRITE and RUSTFS_TIER_REMOTE_VERSION_STATE_FLEET_CONFIRMED to true on every server',
  ].join('. ');
}

/** The releases on which a drain has been run. Add one only after test/tiers has passed on it. */
const DRAINED_ON = /(^|[^\d.])1\.0\.1$/;
const NULL_ID = '0'.repeat(32);

function rewriteRules(versions: string[]): RewriteRules {
  const isTried = versions.length > 0 && versions.every((version) => DRAINED_ON.test(version));
  const found = versions.join(', ') || 'a release that the root key may not ask for (admin:ServerInfo)';
  return {
    whyNot: isTried
      ? undefined
      : `a drain is known to be safe on RustFS 1.0.1 alone, and this server runs ${found}: use that release, or a Tenantry that knows yours`,
    locksCopies: true,
    // A reader gets 503 after it has waited 5 s for the key's lock.
    mostCopyBytes: 32 * 2 ** 20,
    // When both ids of a copy are spelt alike, RustFS stores the bytes with no metadata, which destroys an encrypted
    // version. Without its dashes the id names the same version, and the copy is whole.
    sourceIdOf: (id) => (id === 'null' ? NULL_ID : id.replaceAll('-', '')),
    copyHeaders: () => ({}),
    copyDropsExpires: false,
    copyDropsEncryptedChecksums: false,
    readsEmptyEncrypted: false,
    randomEtagsUnder: [],
    needsLaterDate: false,
    remembersRules: true,
    countsTwice: true,
  };
}

export const RUSTFS_TIERS: TierDialect = {
  rewriteRules,
  decode,
  encode,
  encodeKeys,
  sizes,
  cannotWork,
  whyRefused,
  whyNotMoved,
  whyNotRule: whyNotSplit,
  // Servers replay each change to each other for 20 minutes, and block a tier whose replayed change is not its last.
  distributedRestMs: 21 * 60_000,
};
