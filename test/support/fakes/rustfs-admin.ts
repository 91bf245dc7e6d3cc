import { RUSTFS_POLICIES } from '../../../backends/rustfs/policies.ts';
import { fail, json, ok } from './replies.ts';
import { identityRoutes, noSuchUser } from './rustfs-identities.ts';
import { FakeSignIn } from './rustfs-sign-in.ts';
import { targetRoutes } from './rustfs-targets.ts';
import { tierRoutes } from './rustfs-tiers.ts';
import { exportRoutes } from './rustfs-exports.ts';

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
  /** By `notify_<type>:<name>` or `audit_<type>:<name>`: `{ values }`. */
  eventTargets = new Map();
  signIn = new FakeSignIn();
  /** By bucket: what the other servers of several have loaded, which they do when anything but an event target changes in the configuration. */
  notificationsOnOthers = new Map();
  /** Undefined without a KMS. The default key is named, and not created. */
  kmsKeys = new Set();
  /** By endpoint: `{ secrets, buckets }`, where each bucket is `{ objects }`. */
  remotes = new Map();
  /** As the server lists them: `{ cmdline, decommissionInfo }`. A test ends a decommission itself. */
  pools = [];
  /** Whether objects get to a remote, and what becomes of them there. */
  moves = true;
  readBack = (text) => text;
  failedTransitions = 0;
  /** How many more calls find the last tier change unfinished. */
  busyFor = 0;

  constructor(server) {
    this.server = server;
  }

  #decommission(action, name) {
    const pool = this.pools.find(({ cmdline }) => cmdline === name) ?? fail(400, 'InvalidArgument', 'no such pool');
    const { failed, canceled, unresolvedEntries } = pool.decommissionInfo ?? {};
    if (action === 'clear' && unresolvedEntries)
      fail(400, 'InvalidArgument', 'unresolved listing entries must be reconciled by retrying decommission');
    if (action === 'decommission' && (failed || canceled) && !unresolvedEntries)
      fail(400, 'InvalidArgument', 'target pool decommission is blocked');
    const started = { startTime: new Date().toISOString() };
    pool.decommissionInfo = { decommission: started, cancel: { canceled: true }, clear: null }[action];
  }

  handle({ method, query, body }, [route, tier, keyId, last]) {
    const [name, accessKey] = [query.get('name'), query.get('accessKey') ?? query.get('userOrGroup')];
    const describe = ({ status, policies, groups }) => ({
      status,
      policyName: policies.join() || undefined,
      memberOf: groups,
    });
    const routes = {
      ...targetRoutes(this, { query, body }, route === 'audit' ? [keyId, last] : [tier, keyId]),
      ...this.signIn.routes(body, [tier, keyId]),
      ...exportRoutes(this),
      'GET datausageinfo': () =>
        json({
          buckets_usage: {},
          tier_stats: {
            tiers: { STANDARD: { total_size: 1, num_objects: 1 }, COLD: { total_size: 7, num_objects: 1 } },
          },
        }),
      ...tierRoutes(this, { query, body }, tier),
      'GET pools': () => json(this.pools),
      'POST pools': () => this.#decommission(tier, query.get('pool')),
      'GET info': () =>
        json({
          info: {
            deploymentID: this.server.id,
            servers: Array(this.server.count ?? 1).fill({ version: this.server.version, uptime: this.signIn.uptime }),
          },
        }),
      'GET tier-stats': () =>
        json(
          this.isBefore1
            ? { COLD: { total_size: 3 } }
            : {
                contractVersion: 2,
                tiers: [
                  { name: 'COLD', inventory: { totalSize: 7, numObjects: 1 } },
                  { name: 'STANDARD', inventory: { totalSize: 1, numObjects: 1 } },
                ],
              },
        ),
      'GET scanner': () => json({ metrics: { lifecycle_transition: { failed: this.failedTransitions } } }),
      'GET info-canned-policy': () =>
        json({ policy: this.policies.get(name) ?? fail(404, 'NoSuchResource', 'policy does not exist') }),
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
      'GET user-info': () => json(describe(this.users.get(accessKey) ?? noSuchUser(accessKey))),
      'PUT add-user': () =>
        this.users.set(accessKey, { policies: [], ...this.users.get(accessKey), ...JSON.parse(body) }),
      'PUT set-user-status': () => void (this.#user(accessKey).status = query.get('status')),
      ...identityRoutes(this, query, body),
      'DELETE remove-user': () => this.users.delete(accessKey) || noSuchUser(accessKey),
      'PUT set-policy': () => {
        const holder =
          (query.get('isGroup') === 'true' ? this.groups : this.users).get(accessKey) ??
          fail(400, 'InvalidArgument', 'user not found');
        const policies = query.get('policyName').split(',').filter(Boolean);
        if (!policies.every((policy) => this.policies.has(policy))) fail(500, 'InternalError', 'policy does not exist');
        holder.policies = policies;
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

  get isBefore1() {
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
}
