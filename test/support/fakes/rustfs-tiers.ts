import { fail, json } from './replies.ts';

const FIELDS = ['name', 'endpoint', 'accessKey', 'secretKey', 'bucket', 'prefix', 'region'];
const TIER_FIELDS = {
  ...Object.fromEntries(['minio', 'wasabi', 'r2', 'aliyun', 'tencent', 'huaweicloud'].map((type) => [type, FIELDS])),
  ...Object.fromEntries(['s3', 'rustfs', 'azure'].map((type) => [type, [...FIELDS, 'storageClass']])),
  gcs: ['name', 'endpoint', 'creds', 'bucket', 'prefix', 'region', 'storageClass'],
};
const WRONG_KEY = 'Invalid remote tier credentials';
const UNCERTAIN = 'Remote tier probe outcome is uncertain; cleanup is incomplete';
const NOT_ALLOWED =
  "Unable to setup remote tier, check tier configuration: tier endpoint is not allowed: outbound URL host '127.0.0.1' is not allowed: loopback address";

const inUse = () => fail(409, 'XMinioAdminTierBackendInUse', 'Specified remote tier is already in use');

function redacted({ type, [type]: block }) {
  return { type, [type]: { ...block, [type === 'gcs' ? 'creds' : 'secretKey']: 'REDACTED' } };
}

/** The tiers of the fake RustFS. Like the real one, it tries the remote at every add, edit and verify. */
export function tierRoutes(admin, { query, body }, name) {
  const { tiers, remotes } = admin;
  const force = query.get('force') === 'true';
  const isBusy = () => admin.busyFor-- > 0;
  const changed = () => void (admin.busyFor = admin.slow ? 1 : 0);
  const remoteOf = ({ endpoint }) => remotes.get(new URL(endpoint || 'https://wasabi.example.com').origin);

  function whyUnusable(block) {
    const remote = remoteOf(block);
    if (remote && !remote.secrets.includes(block.creds ?? block.secretKey)) return WRONG_KEY;
    return remote?.buckets.has(block.bucket) ? undefined : UNCERTAIN;
  }

  function holdsData(block) {
    const { objects } = remoteOf(block).buckets.get(block.bucket);
    return [...objects.keys()].some((key) => key.startsWith(block.prefix.replace(/\/$/, '')));
  }

  function add(tier) {
    if (isBusy()) inUse();
    const block = tier[tier.type];
    if (Object.keys(block).sort().join() !== TIER_FIELDS[tier.type].toSorted().join())
      fail(400, 'InvalidRequest', 'invalid JSON');
    if (block.name !== block.name.toUpperCase()) fail(500, 'TierNameNotUppercase');
    if (tiers.has(block.name)) fail(500, 'TierNameAlreadyExist');
    if (/\/\/(127\.|localhost)/.test(block.endpoint)) fail(400, 'InvalidArgument', NOT_ALLOWED);
    const problem = whyUnusable(block);
    if (problem === WRONG_KEY) fail(400, 'XRustFSAdminTierInvalidCredentials', problem);
    if (problem) fail(500, 'TierAddFailed', `tier add failed. ${problem}`);
    if (!force && holdsData(block)) inUse();
    tiers.set(block.name, tier);
    changed();
  }

  function gcsKeyIn({ accessKey, creds }) {
    if (admin.isBefore1) return { creds: accessKey ?? fail(500, 'TierMissingCredentials') };
    return { creds: accessKey ? fail(500, 'TierEditFailed', 'static keys are not for gcs') : atob(creds) };
  }

  function edit(keys) {
    if (isBusy()) fail(500, 'TierEditFailed', 'tier edit failed. Remote tier mutation recovery must finish');
    const tier = tiers.get(name) ?? fail(500, 'TierNotFound');
    const block = { ...tier[tier.type], ...(tier.type === 'gcs' ? gcsKeyIn(keys) : keys) };
    const problem = whyUnusable(block);
    if (problem) fail(500, 'TierEditFailed', `tier edit failed. ${problem}`);
    tier[tier.type] = block;
    changed();
  }

  function verify() {
    const tier = tiers.get(name) ?? fail(500, 'TierNotFound', 'tier not found!');
    const problem = isBusy() ? 'Remote tier configuration is being replaced' : whyUnusable(tier[tier.type]);
    if (problem) fail(500, 'TierVerificationFailed', `tier verification failed. ${problem}`);
  }

  function remove() {
    if (isBusy()) inUse();
    const block = tiers.get(name)?.[tiers.get(name).type];
    if (block && !force) {
      const problem = whyUnusable(block);
      if (problem) fail(500, 'TierRemoveFailed', `tier remove failed. ${problem}`);
      if (holdsData(block)) fail(400, 'XMinioAdminTierBackendNotEmpty', 'Specified remote backend is not empty');
    }
    tiers.delete(name);
    changed();
  }

  return {
    'GET tier': () => (name ? verify() : json([...tiers.values()].map(redacted))),
    'PUT tier': () => add(JSON.parse(body)),
    'POST tier': () => edit(JSON.parse(body)),
    'DELETE tier': remove,
  };
}
