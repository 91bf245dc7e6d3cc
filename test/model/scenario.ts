import assert from 'node:assert/strict';
import { ownerMark } from '../../engine/kinds/bucket/naming.ts';
import { allow, MARKER, resource, secret } from '../support/manifests.ts';
import { seededRandom } from '../support/random.ts';
import { REMOTE, Simulation } from './simulation.ts';

const tagged = (key, value) =>
  `<Tagging><TagSet><Tag><Key>${key}</Key><Value>${value}</Value></Tag></TagSet></Tagging>`;
const SETTINGS = {
  anonymous: ['Private', 'Download', 'Public'],
  versioning: [true, false],
  quota: [{ size: 1000 }, { size: 2000 }],
  tags: [{ a: '1' }, { a: '2', b: '3' }],
  lifecycle: [
    { rules: [{ expiration: { days: 5 } }] },
    { rules: [{ transitions: [{ days: 1, storageClass: 'COLD' }] }] },
  ],
};

/** Random edits, hand changes and faults, with the invariants checked after every step. */
class Scenario {
  #serial = 0;
  /** Objects that were written and never deleted by hand: `[bucket, key]`. */
  #objects = [];
  #checkedWrites = 0;

  constructor(seed, reconcilers) {
    this.random = seededRandom(seed);
    this.world = new Simulation(this.random, reconcilers);
    const { server, remote } = this.world;
    server.createBucket('theirs').settings.tagging = tagged('tenantry.dev/owner', ownerMark('ns', 'theirs', 'other'));
    server.admin.users.set('their-user', { secretKey: 'their secret', status: 'enabled', policies: ['readonly'] });
    server.admin.policies.set('their-policy', allow(['s3:ListBucket']));
    remote.buckets.get('cold').objects.set('used/old', '');
    this.theirs = this.#foreignThings();
    for (const name of ['cold', 'user', 'thief']) this.#rotate(name, true);
  }

  #foreignThings() {
    const { buckets, admin } = this.world.server;
    return structuredClone([
      buckets.get('theirs'),
      admin.users.get('their-user'),
      admin.policies.get('their-policy'),
      admin.tiers.get('USED'),
    ]);
  }

  #rotate(name, valid = this.random.chance(0.7)) {
    const secretkey =
      name === 'cold' && valid ? this.random.pick(this.world.remote.secrets) : `${MARKER}-${this.#serial}`;
    const object = secret('ns', name, {
      accesskey: name === 'thief' ? 'their-user' : this.random.pick(['key-1', 'key-2']),
      secretkey,
    });
    this.world.secrets.set(name, { ...object, metadata: { name, uid: name, resourceVersion: String(++this.#serial) } });
  }

  #specs() {
    const { pick, chance } = this.random;
    const settings = () =>
      Object.fromEntries(
        Object.entries(SETTINGS).flatMap(([field, values]) => (chance(0.5) ? [[field, pick(values)]] : [])),
      );
    const tier = (name) => ({
      name: name.toUpperCase(),
      type: 'minio',
      minio: { endpoint: REMOTE, bucket: 'cold', prefix: `${name}/` },
      credsSecret: { name: 'cold' },
    });
    return {
      exact: ['Bucket', { naming: 'Exact', ...settings() }],
      team: ['Bucket', { ...settings(), connectionSecret: pick([undefined, { name: 's3' }, { name: 'other' }]) }],
      theirs: ['Bucket', { naming: 'Exact', adopt: true, ...settings() }],
      cold: ['Tier', tier('cold')],
      used: ['Tier', tier('used')],
      policy: ['Policy', { adopt: true, document: { inline: allow([pick(['s3:GetObject', 's3:PutObject'])]) } }],
      'their-policy': ['Policy', { document: { inline: allow(['s3:*']) } }],
      user: ['User', { adopt: true, policies: pick([[], ['readonly'], ['policy', 'readonly']]) }],
      thief: ['User', { policies: ['readwrite'] }],
    };
  }

  #edit(name = this.random.pick(Object.keys(this.#specs()))) {
    const [kind, spec] = this.#specs()[name];
    const old = this.world.items.get(name);
    if (old?.deleting) return;
    const item = resource(kind, 'ns', name, {
      name,
      storeRef: { name: 'prod' },
      deletionPolicy: this.random.pick(['Retain', 'Delete']),
      ...spec,
    });
    Object.assign(item.metadata, {
      uid: old?.metadata.uid ?? `uid-${++this.#serial}`,
      generation: (old?.metadata.generation ?? 0) + 1,
    });
    this.world.items.set(name, { ...JSON.parse(JSON.stringify(item)), status: old?.status });
  }

  #meddle() {
    const { pick } = this.random;
    const { server, items, connectionSecrets } = this.world;
    const name = pick([...server.buckets.keys()].filter((found) => found !== 'theirs'));
    const bucket = server.buckets.get(name);
    const item = pick([...items.values()]);
    pick([
      () =>
        bucket &&
        this.#objects.push([name, bucket.objects.set(`object-${++this.#serial}`, '') && `object-${this.#serial}`]),
      () => bucket && delete bucket.settings[pick(['policy', 'lifecycle'])],
      () => bucket?.objects.size === 0 && server.buckets.delete(name),
      () => bucket && (bucket.settings.encryption = 'set by hand') && (bucket.byHand = true),
      () => server.admin.tiers.delete('COLD'),
      () => server.admin.users.delete(pick(['key-1', 'key-2'])),
      () => server.admin.policies.set('policy', allow(['s3:*'])),
      () => connectionSecrets.delete('s3'),
      () => this.#rotate(pick(['cold', 'user'])),
      () => item && (item.deleting = true),
      // The cluster is lost: the resource goes with its status, and no clean-up runs.
      () => item && items.delete(item.metadata.name),
    ])();
  }

  #checkInvariants(tierWorked) {
    const { server, writes } = this.world;
    for (const [bucket, key] of this.#objects)
      assert.ok(server.buckets.get(bucket)?.objects.has(key), `${bucket}/${key} was lost`);
    assert.deepEqual(this.#foreignThings(), this.theirs, "someone else's thing changed");
    for (const bucket of server.buckets.values())
      assert.equal(bucket.settings.encryption, bucket.byHand && 'set by hand', 'an undeclared setting changed');
    assert.ok(this.#markedBuckets('team').length <= 1, 'two buckets bear one mark');
    if (tierWorked && server.admin.tiers.has('COLD')) assert.ok(this.#tierWorks(), 'a wrong key broke a working tier');
    for (const { line, item } of writes.slice(this.#checkedWrites)) {
      const removesAnItem = /^DELETE (\/[^/?]+$|.*\/tier\/(?!TNT\.)|.*remove-canned-policy\?name=(?!tnt\.))/.test(line);
      if (removesAnItem)
        assert.ok(
          item.deleting && item.spec.deletionPolicy === 'Delete' && !line.includes('force'),
          `${line} was not asked for`,
        );
    }
    this.#checkedWrites = writes.length;
  }

  #markedBuckets(name) {
    return [...this.world.server.buckets].filter(([, { settings }]) =>
      settings.tagging?.includes(ownerMark('ns', name, 'prod')),
    );
  }

  #tierWorks() {
    return this.world.remote.secrets.includes(this.world.server.admin.tiers.get('COLD')?.minio.secretKey);
  }

  async step() {
    const { chance, pick } = this.random;
    const tierWorked = this.#tierWorks();
    const item = pick([...this.world.items.values()]);
    if (item && chance(0.55)) await this.world.reconcile(item);
    else if (chance(0.55)) this.#edit();
    else this.#meddle();
    this.#checkInvariants(tierWorked);
  }

  #checkBucket({ metadata, spec, status }) {
    const [[name, { settings, quota }]] = this.#markedBuckets(metadata.name);
    assert.equal(name, status.bucketName);
    if (spec.anonymous)
      assert.deepEqual(
        [/GetObject/.test(settings.policy), /DeleteObject/.test(settings.policy)],
        [spec.anonymous !== 'Private', spec.anonymous === 'Public'],
      );
    if ('versioning' in spec) assert.equal(settings.versioning.includes('Enabled'), spec.versioning);
    if (spec.quota) assert.equal(quota, spec.quota.size);
    for (const [key, value] of Object.entries(spec.tags ?? {}))
      assert.ok(settings.tagging.includes(`<Key>${key}</Key><Value>${value}<`));
    if (spec.lifecycle) assert.equal(settings.lifecycle.includes('COLD'), 'transitions' in spec.lifecycle.rules[0]);
    const key = spec.connectionSecret && this.world.connectionSecrets.get(spec.connectionSecret.name).data;
    if (key)
      assert.equal(this.world.server.admin.users.get(key.AWS_ACCESS_KEY_ID).secretKey, key.AWS_SECRET_ACCESS_KEY);
  }

  /** With the faults over and everything declared, all must settle, match, and then stay quiet. */
  async settle() {
    const { world } = this;
    world.faultRate = 0;
    this.#rotate('cold', true);
    for (const item of world.items.values()) item.deleting = false;
    for (const name of Object.keys(this.#specs())) if (!world.items.has(name)) this.#edit(name);
    // Left without a status over a bucket that differs, it rightly asks for this.
    world.items.get('exact').spec.adopt = true;
    const round = async () => {
      const reasons = {};
      for (const [name, item] of world.items) reasons[name] = await world.reconcile(item);
      this.#checkInvariants();
      return reasons;
    };
    for (let rounds = 0; rounds < 2; rounds++) await round();
    const before = world.writes.length;
    const refused = {
      theirs: 'OwnedByAnother',
      used: 'RemoteNotEmpty',
      'their-policy': 'AlreadyExists',
      thief: 'AlreadyExists',
    };
    assert.deepEqual(await round(), {
      exact: 'Reconciled',
      team: 'Reconciled',
      cold: 'Reconciled',
      policy: 'Reconciled',
      user: 'Reconciled',
      ...refused,
    });
    assert.deepEqual(
      world.writes
        .slice(before)
        .filter(({ item }) => item.metadata.name !== 'used')
        .map(({ line }) => line),
      [],
    );

    for (const name of ['exact', 'team']) this.#checkBucket(world.items.get(name));
    const { spec, status } = world.items.get('user');
    assert.deepEqual(
      [world.server.admin.users.get(status.accessKeyIds[0]).policies, status.accessKeyIds.length, this.#tierWorks()],
      [spec.policies, 1, true],
    );
  }
}

export async function runScenario(seed, reconcilers, steps = 150) {
  const scenario = new Scenario(seed, reconcilers);
  scenario.world.faultRate = 0.08;
  try {
    for (let step = 0; step < steps; step++) await scenario.step();
    await scenario.settle();
  } catch (error) {
    throw Object.assign(error, { message: `seed ${seed}: ${error.message}` });
  }
  return scenario.world;
}
