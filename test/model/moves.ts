import { bucketKeyName } from '../../backends/contract/keyring.ts';
import { allow, MARKER, secret } from '../support/manifests.ts';
import { HAND_POLICY, keysOfAccessKey } from './access.ts';
import { ENDPOINTS, REMOTE } from './simulation.ts';
import { restoresOf } from './restores.ts';

const SETTINGS = {
  anonymous: ['Private', 'Download', 'Public'],
  versioning: [true, false],
  encryption: [{ type: 'SSE-S3' }],
  quota: [{ size: 1000 }, { size: 2000 }],
  lifecycle: [
    { rules: [{ id: 'rule', expiration: { days: 7 } }] },
    { rules: [{ id: 'rule', expiration: { days: 365 } }] },
    { rules: [{ id: 'rule', transitions: [{ days: 1, storageClass: 'COLD' }] }] },
  ],
  cors: [[{ allowedOrigins: ['*'], allowedMethods: ['GET'] }]],
  notifications: [[], [{ target: 'hook', events: ['s3:ObjectCreated:*'] }]],
  connectionSecret: [{ name: 's3' }, { name: 'other' }],
};
const NOTIFYING = { allow: ['notifications', 'policy'], eventTargets: ['hook'] };
export const SHARED = { namespaces: ['team'], allowAnonymous: true, ...NOTIFYING };
const SHARING = [
  SHARED,
  SHARED,
  { ...SHARED, eventTargets: [] },
  { namespaces: ['team'], ...NOTIFYING },
  { ...SHARED, limits: { totalQuota: 1500, accessKeys: 1 } },
  { namespaces: ['team'] },
  undefined,
];
const THEMES = ['own buckets', 'sharing', 'users', 'tiers', 'keys'];
const LEVELS = [['Read'], ['Write'], ['ReadWrite'], ['Read', 'Write']];
const CONSENTS = [undefined, ...LEVELS.map((levels) => levels.map((access) => ({ namespace: 'team', access })))];

function teamPolicy(principal) {
  const statement = { Sid: 'OfTheTeam', ...allow(['s3:GetObject']).Statement[0], Principal: { AWS: [principal] } };
  return { anonymous: undefined, policy: { inline: { Version: '2012-10-17', Statement: [statement] } } };
}

const USER_KEYS = ['key-1', 'key-2'];

/** All that people do to the cluster and the servers. */
export class Moves {
  userName = 'user';
  /** By `secretKey`, the access keys that the User has had since the cluster last lost track of them. */
  issued = new Map();
  /** The groups that the user was put in since then. */
  groups = new Set();
  #serial = 0;

  constructor(random, world, foreign) {
    Object.assign(this, { random, world, foreign, theme: random.pick(THEMES) });
    this.restores = restoresOf(world);
    for (const name of ['cold', 'user', 'thief']) this.rotate(name, true);
    world.editStore({ sharing: SHARED });
  }

  specs() {
    const { pick, chance } = this.random;
    const settings = () => ({
      ...Object.fromEntries(
        Object.entries(SETTINGS).flatMap(([field, values]) => (chance(0.5) ? [[field, pick(values)]] : [])),
      ),
      // With a tag that no one else's bucket has, the spec never happens to match one.
      tags: pick([{ a: '1' }, { a: '2', b: '3' }]),
    });
    const tier = (name) => ({
      name: name.toUpperCase(),
      type: 'minio',
      minio: { endpoint: REMOTE, bucket: 'cold', prefix: `${name}/` },
      credsSecret: { name: 'cold' },
    });
    const policies = pick([[], ['readonly'], ['policy', 'readonly']]);
    const grants = [{ name: 'team' }, { name: 'exact', namespace: 'storage' }]
      .filter(() => chance(0.8))
      .flatMap((bucketRef) => pick(LEVELS).map((access) => ({ bucketRef, access })));
    const actions = [pick(['s3:GetObject', 's3:PutObject'])];
    const destination = { endpoint: REMOTE, bucket: pick(['replica', 'second']), credsSecret: { name: 'cold' } };
    const replicating = chance(0.4) && { versioning: true, replication: [{ destination, deletes: chance(0.5) }] };
    const webhook = { endpoint: pick(['https://a.example.com', 'https://b.example.com']) };
    return {
      hook: [
        'EventTarget',
        'storage',
        { adopt: true, webhook, credsSecret: pick([undefined, { name: 'cold', key: 'secretkey' }]) },
      ],
      cold: ['Tier', 'storage', tier('cold')],
      used: ['Tier', 'storage', tier('used')],
      policy: ['Policy', 'storage', { adopt: true, document: { inline: allow(actions) } }],
      'their-policy': ['Policy', 'storage', { document: { inline: allow(['s3:*']) } }],
      [this.userName]: ['User', 'storage', { adopt: true, credsSecret: { name: 'user' }, policies }],
      thief: ['User', 'storage', { policies: ['readwrite'] }],
      group: ['Group', 'storage', { adopt: true, members: pick([[], ['key-3']]), policies: pick([[], ['readonly']]) }],
      exact: ['Bucket', 'storage', { naming: 'Exact', ...settings(), ...replicating, sharedWith: pick(CONSENTS) }],
      team: ['Bucket', 'team', { ...settings(), ...(chance(0.3) && teamPolicy(pick(['ana', '**']))) }],
      // Its Secret never comes.
      'key-3': ['User', 'storage', { credsSecret: { name: 'missing' } }],
      key: ['AccessKey', 'team', { grants, deletionPolicy: undefined, disabled: pick([undefined, undefined, true]) }],
      theirs: ['Bucket', 'storage', { naming: 'Exact', adopt: true, ...settings() }],
    };
  }

  /** Mostly from the scenario's theme: spread evenly, moves would rarely meet. */
  #pickFrom(byTheme) {
    const { chance, pick } = this.random;
    return pick(byTheme[chance(0.8) ? this.theme : pick(THEMES)]);
  }

  pickName() {
    return this.#pickFrom({
      'own buckets': ['exact', 'exact', 'exact', 'exact', 'theirs', 'hook'],
      sharing: ['team', 'team', 'team', 'team', 'hook'],
      users: [
        this.userName,
        this.userName,
        this.userName,
        this.userName,
        'policy',
        'policy',
        'thief',
        'their-policy',
        'group',
        'group',
        'key-3',
      ],
      tiers: ['cold', 'used'],
      keys: ['key', 'key', 'key', 'exact', 'team'],
    });
  }

  edit(name = this.pickName()) {
    const [kind, namespace, spec] = this.specs()[name];
    if (name === this.userName && !this.world.items.has(name)) this.loseTrackOfUser();
    const policies = ['Retain', 'Retain', 'Delete', 'Delete', ...(namespace === 'storage' ? ['Orphan'] : [])];
    this.world.apply(kind, namespace, name, { deletionPolicy: this.random.pick(policies), ...spec });
  }

  rotate(name, isValid = this.random.chance(0.7)) {
    const { pick } = this.random;
    const secretkey = name === 'cold' && isValid ? pick(this.world.remote.secrets) : `${MARKER}-${this.#serial}`;
    const accesskey = name === 'thief' ? 'their-user' : pick(USER_KEYS);
    const metadata = { name, uid: name, resourceVersion: String(++this.#serial) };
    this.world.secrets.set(name, { ...secret('storage', name, { accesskey, secretkey }), metadata });
  }

  loseTrackOfUser() {
    this.issued.clear();
    this.groups.clear();
  }

  #renameUser() {
    const { world } = this;
    const old = world.items.get(this.userName);
    if (!old || old.metadata.deletionTimestamp) return;
    // Orphan has no finalizer, so nothing is handed on.
    if (old.spec.deletionPolicy === 'Orphan' || !old.metadata.finalizers?.length) this.loseTrackOfUser();
    world.delete(this.userName);
    this.userName = `user-${++this.#serial}`;
    world.apply('User', 'storage', this.userName, { ...old.spec, name: this.userName });
  }

  #moveStore(change) {
    const before = this.world.server;
    change();
    if (this.world.server !== before) this.loseTrackOfUser();
  }

  changeCluster() {
    const { pick } = this.random;
    const { world } = this;
    const name = this.pickName();
    const loseResource = () => {
      world.items.delete(name);
      if (name === this.userName) this.loseTrackOfUser();
    };
    const deleteNamespace = () => {
      world.terminating.add('team');
      world.connectionSecrets.delete('team/s3');
      world.delete('team');
      world.delete('key');
    };
    const anyTheme = [
      () => this.#moveStore(() => world.editStore({ endpoint: pick(Object.values(ENDPOINTS)) })),
      () => this.#moveStore(() => world.network.servers.set(ENDPOINTS.alias, pick(world.servers))),
      () => world.delete(name),
      // The cluster is lost: the resource goes with its status, and no clean-up runs.
      loseResource,
    ];
    const share = () => world.editStore({ sharing: pick(SHARING) });
    const deleteSecret = () => world.connectionSecrets.delete(pick(['team/s3', 'team/key', 'storage/s3']));
    const askToRotate = () => {
      const { metadata = {} } = world.items.get(name) ?? {};
      metadata.annotations = { 'tenantry.dev/rotate': `${++this.#serial}` };
    };
    const rekey = () => this.rotate('user');
    this.#pickFrom({
      'own buckets': [...anyTheme, loseResource, deleteSecret, () => this.rotate('cold')],
      sharing: [...anyTheme, loseResource, share, share, deleteSecret, deleteNamespace],
      users: [...anyTheme, rekey, rekey, rekey, rekey, () => this.#renameUser()],
      tiers: [...anyTheme, () => this.rotate('cold')],
      keys: [...anyTheme, share, deleteSecret, askToRotate, askToRotate, ...this.restores.ofCluster],
    })();
  }

  #changeBucket() {
    const { pick } = this.random;
    const { foreign, world } = this;
    const { server } = world;
    const [name, bucket] =
      pick([...server.buckets].filter(([found, { isForeign }]) => !isForeign && !found.startsWith('tnt.'))) ?? [];
    if (!bucket) return;
    pick([
      () => foreign.addObject(server, name),
      () => foreign.addSettings(server, name),
      () => foreign.removeBucket(server, name),
      () => delete bucket.settings[pick(['policy', 'lifecycle'])],
      () => (bucket.settings.policy = HAND_POLICY(name)),
      () => server.admin.users.get(bucketKeyName(name))?.policies.push('readwrite'),
    ])();
  }

  #changeUser() {
    const { foreign, world } = this;
    const { status } = world.items.get(this.userName) ?? {};
    const accessKey = status?.serverId === world.server.id && status.accessKeyIds?.[0];
    const user = world.server.admin.users.get(accessKey);
    if (!user || status.phase !== 'Ready') return;
    const join = () => {
      user.groups = ['staff'];
      this.groups.add('staff');
    };
    const remove = () => {
      foreign.removeUser(world.server, accessKey);
      this.groups.clear();
    };
    this.random.pick([() => foreign.addServiceAccount(world.server, accessKey), join, join, remove])();
  }

  /** S3 gives a bucket no id but its name, so one that replaces ours between two looks counts as ours. */
  #takeOurName() {
    const { server, items } = this.world;
    if (server.buckets.get('exact')?.isForeign) this.foreign.removeBucket(server, 'exact');
    else if (!server.buckets.has('exact') && !items.get('exact')?.status?.bucketId)
      this.foreign.addBucket(server, 'exact');
  }

  changeServer() {
    const { admin } = this.world.server;
    const changeBucket = () => this.#changeBucket();
    const changeUser = () => this.#changeUser();
    const takeOurName = () => this.#takeOurName();
    // Without a KMS, encryption is refused.
    const switchKms = () => (admin.kmsKeys = admin.kmsKeys ? undefined : new Set());
    this.#pickFrom({
      'own buckets': [
        changeBucket,
        takeOurName,
        takeOurName,
        () => this.foreign.removeBucket(this.world.server, 'exact'),
        switchKms,
      ],
      sharing: [changeBucket, changeBucket, switchKms],
      users: [changeUser, changeUser, changeUser, () => admin.policies.set('policy', allow(['s3:*']))],
      tiers: [() => admin.tiers.delete('COLD')],
      keys: [changeBucket, () => keysOfAccessKey(admin)[0]?.[1].policies.push('readwrite'), ...this.restores.ofServer],
    })();
  }
}
