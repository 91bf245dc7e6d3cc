import { RUSTFS_POLICIES } from '../../backends/rustfs/policies.ts';
import { fail, json, ok } from './fake-replies.ts';
import { identityRoutes } from './fake-rustfs-identities.ts';
import { targetRoutes } from './fake-rustfs-targets.ts';

const FIELDS = ['name', 'endpoint', 'accessKey', 'secretKey', 'bucket', 'prefix', 'region'];
const TIER_FIELDS = {
  ...Object.fromEntries(['minio', 'wasabi', 'r2', 'aliyun', 'tencent', 'huaweicloud'].map((type) => [type, FIELDS])),
  ...Object.fromEntries(['s3', 'rustfs', 'azure'].map((type) => [type, [...FIELDS, 'storageClass']])),
  gcs: ['name', 'endpoint', 'creds', 'bucket', 'prefix', 'region', 'storageClass'],
};
const UNPARSED_LISTING = 'Tier Perm Err.missing field `prefix`';

/** The admin API of the fake RustFS. */
export class FakeAdmin {
  /** By access key: `{ secretKey, status, policies, groups, serviceAccounts }`. */
  users = new Map();
  /** By name: `{ status, policies }`. */
  groups = new Map();
  /** Service accounts, by access key: `{ secretKey, status, policy }`. */
  accounts = new Map();
  policies = new Map(RUSTFS_POLICIES);
  tiers = new Map();
  /** By `notify_<type>:<name>`: `{ values }`. */
  eventTargets = new Map();
  /** Undefined without a KMS. The default key is named, and not created. */
  kmsKeys = new Set();
  /** By endpoint: `{ secrets, buckets }`, where each bucket is `{ objects }`. */
  remotes = new Map();
  /** As the server lists them: `{ cmdline, decommissionInfo }`. A test ends a decommission itself. */
  pools = [];
  /** Whether objects get to a remote, and what becomes of them there. */
  moves = true;
  readBack = (text) => text;
  /** How many more calls find the last tier change unfinished. */
  #busyFor = 0;

  constructor(server) {
    this.server = server;
  }

  #decommission(action, name) {
    const pool = this.pools.find(({ cmdline }) => cmdline === name) ?? fail(400, 'InvalidArgument', 'no such pool');
    const started = { startTime: new Date().toISOString() };
    pool.decommissionInfo = { decommission: started, cancel: { canceled: true }, clear: null }[action];
  }

  handle({ method, query, body }, [route, tier, keyId]) {
    const [name, accessKey] = [query.get('name'), query.get('accessKey') ?? query.get('userOrGroup')];
    const describe = ({ status, policies, groups }) => ({
      status,
      policyName: policies.join() || undefined,
      memberOf: groups,
    });
    const force = query.get('force') === 'true';
    const routes = {
      ...targetRoutes(this, { query, body }, [tier, keyId]),
      'GET datausageinfo': () =>
        json({
          buckets_usage: {},
          tier_stats: {
            tiers: { STANDARD: { total_size: 1, num_objects: 1 }, COLD: { total_size: 7, num_objects: 1 } },
          },
        }),
      'GET tier': () => (tier ? this.#verify(tier) : json([...this.tiers.values()].map(redacted))),
      'PUT tier': () => this.#add(JSON.parse(body), force),
      'POST tier': () => this.#edit(tier, JSON.parse(body)),
      'DELETE tier': () => this.#remove(tier, force),
      'GET pools': () => json(this.pools),
      'POST pools': () => this.#decommission(tier, query.get('pool')),
      'GET info': () => json({ info: { deploymentID: this.server.id, servers: [{ version: this.server.version }] } }),
      'GET tier-stats': () =>
        json(
          this.#isBefore1
            ? { COLD: { total_size: 3 } }
            : { contractVersion: 2, tiers: [{ name: 'COLD', inventory: { totalSize: 7, numObjects: 1 } }] },
        ),
      'GET info-canned-policy': () =>
        json({ policy: this.policies.get(name) ?? fail(500, 'InternalError', 'policy does not exist') }),
      'GET kms': () => {
        if (!this.kmsKeys) fail(500, 'InternalError', 'KMS service not initialized');
        return tier === 'status'
          ? json({ default_key_id: 'test-key' })
          : { ...json({}), status: this.kmsKeys.has(keyId) ? 200 : 404 };
      },
      'POST kms': () =>
        this.kmsKeys.has(JSON.parse(body).tags.name)
          ? { ...json({}), status: 500 }
          : this.kmsKeys.add(JSON.parse(body).tags.name),
      'GET list-canned-policies': () => json(Object.fromEntries(this.policies)),
      'PUT add-canned-policy': () =>
        /"Resource":\[?"\*"|"Numeric\w+":\{"[^"]+":\[/.test(body)
          ? fail(400, 'InvalidRequest', 'io error')
          : this.policies.set(name, JSON.parse(body)),
      'DELETE remove-canned-policy': () =>
        [...this.users.values(), ...this.groups.values()].some(({ policies }) => policies.includes(name))
          ? fail(500, 'InternalError', 'policy in use')
          : this.policies.delete(name),
      'GET list-users': () => json(Object.fromEntries([...this.users].map(([key, user]) => [key, describe(user)]))),
      'GET user-info': () =>
        json(describe(this.users.get(accessKey) ?? fail(404, 'NoSuchResource', 'user does not exist'))),
      'PUT add-user': () =>
        this.users.set(accessKey, { policies: [], ...this.users.get(accessKey), ...JSON.parse(body) }),
      'PUT set-user-status': () => void (this.#user(accessKey).status = query.get('status')),
      ...identityRoutes(this, query, body),
      'DELETE remove-user': () =>
        this.users.delete(accessKey) || fail(500, 'InternalError', 'failed to query temporary user state'),
      'PUT set-policy': () => {
        const policies = query.get('policyName').split(',').filter(Boolean);
        if (!policies.every((policy) => this.policies.has(policy))) fail(500, 'InternalError', 'policy does not exist');
        (query.get('isGroup') === 'true' ? this.groups.get(accessKey) : this.#user(accessKey)).policies = policies;
      },
      'GET get-bucket-quota': () =>
        json({
          quota: this.server.bucket(query.get('bucket')).quota,
          size: this.server.bucket(query.get('bucket')).quota,
        }),
      'PUT set-bucket-quota': () => void (this.server.bucket(query.get('bucket')).quota = JSON.parse(body).size),
    };
    const reply = (routes[`${method} ${route}`] ?? fail(501, 'NotImplemented'))();
    return reply?.body ? reply : ok();
  }

  get #isBefore1() {
    return this.server.version.includes('-rc.');
  }

  #blockOf(name) {
    const tier = this.tiers.get(name);
    return tier?.[tier.type];
  }

  remoteObjectsOf(name) {
    const block = this.#blockOf(name);
    return block && this.remotes.get(new URL(block.endpoint).origin)?.buckets.get(block.bucket)?.objects;
  }

  remoteKeyOf(name, key) {
    return `${this.#blockOf(name).prefix}${key}`;
  }

  #user(accessKey) {
    return this.users.get(accessKey) ?? fail(500, 'InternalError', 'user does not exist');
  }

  /** What listing the remote prefix comes to: undefined if it is empty. */
  #list({ type, [type]: block }) {
    const remote = this.remotes.get(new URL(block.endpoint || 'https://wasabi.example.com').origin);
    if (!remote) return 'Tier Perm Err.client error (Connect)';
    if (!remote.secrets.includes(block.creds ?? block.secretKey))
      return 'Tier Perm Err.remote tier request failed with status 403 Forbidden: SignatureDoesNotMatch';
    const objects = remote.buckets.get(block.bucket)?.objects;
    if (!objects) return 'Remote tier bucket not found';
    return [...objects.keys()].some((key) => key.startsWith(block.prefix.replace(/\/$/, '')))
      ? UNPARSED_LISTING
      : undefined;
  }

  #change(busyCode, message = 'tier backend is already in use') {
    if (this.#busyFor-- > 0) fail(500, busyCode, message);
  }

  #changed() {
    this.#busyFor = this.slow ? 1 : 0;
  }

  #add(tier, force) {
    this.#change('TierNameBackendInUse!');
    const block = tier[tier.type];
    if (Object.keys(block).sort().join() !== TIER_FIELDS[tier.type].toSorted().join())
      fail(400, 'InvalidRequest', 'invalid JSON');
    if (block.name !== block.name.toUpperCase()) fail(500, 'TierNameNotUppercase');
    if (this.tiers.has(block.name)) fail(500, 'TierNameAlreadyExist');
    if (tier.type === 's3' && /\/\/(127\.|localhost)/.test(block.endpoint)) {
      fail(
        500,
        'TierAddFailed',
        'tier add failed. Unable to setup remote tier, check tier configuration: tier endpoint is not allowed: loopback address',
      );
    }
    // With force, not even the key is checked.
    const problem = force ? undefined : this.#list(tier);
    if (problem) fail(500, 'TierAddFailed', `tier add failed. ${problem}`);
    this.tiers.set(block.name, tier);
    this.#changed();
  }

  /** Any key is taken, unchecked. */
  #edit(name, { accessKey, secretKey, creds }) {
    this.#change('TierEditFailed', 'tier edit failed. Remote tier mutation recovery must finish');
    const tier = this.tiers.get(name) ?? fail(500, 'TierNotFound');
    if (tier.type === 'gcs' && !this.#isBefore1) {
      tier.gcs.creds = accessKey ? fail(400, 'InvalidArgument', 'static keys are not for gcs') : atob(creds);
      return this.#changed();
    }
    if (!accessKey || !secretKey) fail(500, 'TierMissingCredentials');
    Object.assign(tier[tier.type], tier.type === 'gcs' ? { creds: accessKey } : { accessKey, secretKey });
    this.#changed();
  }

  #verify(name) {
    const problem = this.#list(this.tiers.get(name) ?? fail(500, 'TierNotFound', 'tier not found!'));
    if (this.#busyFor-- > 0)
      fail(500, 'TierVerificationFailed', 'tier verification failed. Remote tier configuration is being replaced');
    if (problem && problem !== UNPARSED_LISTING)
      fail(500, 'TierVerificationFailed', 'tier verification failed. Tier Perm Err');
  }

  #remove(name, force) {
    this.#change('TierNameBackendInUse');
    const problem = !force && this.tiers.has(name) && this.#list(this.tiers.get(name));
    if (problem) fail(500, 'TierRemoveFailed', `tier remove failed. ${problem}`);
    this.tiers.delete(name);
    this.#changed();
  }
}

function redacted({ type, [type]: block }) {
  return { type, [type]: { ...block, [type === 'gcs' ? 'creds' : 'secretKey']: 'REDACTED' } };
}
